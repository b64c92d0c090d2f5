//! The one thread that investigates and writes bundles, so that no two of those ever run at once.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::watching::{Claim, Departed, Kept, ProcessSummary, Subject};
use monitor_engine::{Engine, Error, InvestigateOptions, Settings};
use monitor_model::{Reading, Window, bytes_text};

use serde_json::json;

use crate::Event;
use crate::alert_log::LoggedAlert;
use crate::dispatch::Dispatch;
use crate::event::Listener;

pub(crate) enum Task {
    Investigate { process: ProcessSummary, duration: Option<Duration> },
    RecordEnding(Box<Subject>),
    Stash,
}

impl Task {
    /// Its name in the alert history.
    pub(crate) fn action(&self) -> &'static str {
        match self {
            Self::Investigate { .. } => "investigate",
            Self::RecordEnding(_) | Self::Stash => "stash",
        }
    }
}

pub(crate) struct Job {
    pub(crate) task: Task,
    pub(crate) alert: Alert,
    pub(crate) logged: LoggedAlert,
    /// The readings of the alert's process, with times counted from `queued`.
    pub(crate) history: Vec<Reading>,
    pub(crate) queued: Instant,
    pub(crate) settings: Arc<Settings>,
}

pub(crate) struct Worker {
    pub(crate) engine: Engine,
    pub(crate) options: InvestigateOptions,
    pub(crate) run: Window,
    pub(crate) dispatch: Arc<Dispatch>,
    pub(crate) listener: Listener,
    /// Told at the end of each investigation whether it saw nothing wrong.
    pub(crate) finished: Sender<bool>,
}

impl Worker {
    pub(crate) fn work(&self, job: Job) {
        let is_investigation = matches!(job.task, Task::Investigate { .. });
        // An ending cannot be recorded later; the rest is not worth holding up the watcher's own end for.
        if !self.run.is_open() && !matches!(job.task, Task::RecordEnding(_)) {
            return;
        }
        let mut options = self.options.clone();
        let expected =
            self.dispatch.expect(options.run.fix_capture_id(), &job.alert, job.settings.webhook.as_ref());
        let outcome = self.perform(&job, options);
        if is_investigation {
            let _ = self.finished.send(outcome.as_ref().is_ok_and(|kept| !kept.finding.symptom.is_fault()));
        }
        let (Job { alert, logged, settings, .. }, action) = (&job, job.task.action());
        match outcome {
            Ok(kept) => {
                kept.issue.iter().for_each(|issue| logged.link(&issue.id));
                logged.note(action, kept.issue.is_some());
                self.dispatch.issue(json!(alert), &kept, settings.webhook.as_ref(), Some(logged));
                self.listener.tell(Event::Stash {
                    timestamp: Timestamp::now(),
                    alert: job.alert,
                    kept: kept.into(),
                });
            }
            Err(error) => {
                logged.note(action, false);
                self.listener.warn(format!("cannot {action} after the alert {:?}: {error}", alert.detail));
            }
        }
        expected.into_iter().for_each(Claim::delivered);
    }

    fn perform(&self, job: &Job, mut options: InvestigateOptions) -> Result<Kept, Error> {
        let (engine, cap) = (&self.engine, job.settings.retention.disk_cap);
        let no_room = match engine.make_room(cap) {
            Ok(true) => None,
            Ok(false) => Some(format!(
                "no bundle was written: the watcher's bundles fill retention.disk_cap ({}); raise it, or resolve issues",
                bytes_text(cap as f64)
            )),
            Err(error) => {
                Some(format!("no bundle was written: retention.disk_cap cannot be kept to: {error}"))
            }
        };
        options.run.ttl = Some(options.run.ttl.map_or_else(|| monitor_engine::usual_ttl(&job.settings), Ok)?);
        (options.run.no_save, options.run.alert) = (no_room.is_some(), serde_json::to_value(&job.alert).ok());
        let waited = job.queued.elapsed().as_secs_f64();
        let earlier = |reading: &Reading| Reading { at_seconds: reading.at_seconds - waited, ..*reading };
        let history: Vec<Reading> = job.history.iter().map(earlier).collect();
        let mut kept = match &job.task {
            Task::Investigate { process, duration } => {
                (options.history, options.duration) = (history, *duration);
                engine.investigate_watched(process, &options, &self.run)?.into()
            }
            Task::RecordEnding(subject) => engine.record_ending(
                &job.alert,
                Departed { subject: (**subject).clone(), history },
                &options.run,
            )?,
            Task::Stash => engine.stash_alert(&job.alert, &history, &options.run, &self.run)?,
        };
        kept.stash_error = no_room.or(kept.stash_error);
        // The new bundle may have made an older one spare. If this fails, so does the next check, which says so.
        let _ = engine.make_room(cap);
        Ok(kept)
    }
}
