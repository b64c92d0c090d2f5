//! Bundles and occurrences for alerts that have no window to investigate in.

use std::time::Duration;

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_evidence::{NewBundle, Trigger};
use monitor_issues::{NewOccurrence, Recorded};
use monitor_model::{
    Code, Finding, HostLoad, Investigation, Issue, Limitation, Measurements, Novelty, Occurrence, Reading,
    Receipt, Recording, Stash, StepName, Track, Window,
};
use serde::Serialize;

use super::Subject;
use crate::pipeline::{self, Capture, Outcome, json_bytes};
use crate::storage::NotRecorded;
use crate::{Engine, Error, RunOptions, context};

/// What was stored about an alert: the same fields as in a report.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    /// What was found.
    pub finding: Finding,
    /// The bundle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash: Option<Stash>,
    /// Why there is no bundle, or no copy of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stash_error: Option<String>,
    /// The issue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// Whether that issue is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub novelty: Option<Novelty>,
    /// The occurrence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<Occurrence>,
    /// Why there is no occurrence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue_error: Option<String>,
}

impl From<Investigation> for Kept {
    fn from(report: Investigation) -> Self {
        let Investigation { finding, stash, stash_error, issue, novelty, occurrence, issue_error, .. } =
            report;
        Self { finding, stash, stash_error, issue, novelty, occurrence, issue_error }
    }
}

/// A process that is gone, as its watcher remembers it.
#[derive(Clone, Debug)]
pub struct Departed {
    /// Who it was.
    pub subject: Subject,
    /// Its readings, with negative times.
    pub history: Vec<Reading>,
}

impl Engine {
    /// What the issue store has of a capture.
    pub fn kept(&self, capture_id: &str) -> Result<Option<Kept>, Error> {
        Ok(self.storage.recorded(capture_id)?.and_then(|Recorded { issue, occurrence, .. }| {
            Some(Kept {
                finding: occurrence.finding.clone()?,
                stash: None,
                stash_error: None,
                issue: Some(issue),
                novelty: Some(occurrence.novelty),
                occurrence: Some(occurrence),
                issue_error: None,
            })
        }))
    }

    /// Records that a process vanished, in a bundle that reads like an investigation's.
    pub fn record_ending(
        &self,
        alert: &Alert,
        departed: Departed,
        options: &RunOptions,
    ) -> Result<Kept, Error> {
        let options = self.with_settings(options)?;
        let Departed { subject: Subject { project, service, identity }, history } = departed;
        let context = context::from_environment(&options.context);
        let empty =
            Capture::new(options.capture_id(identity.pid), Timestamp::now(), project, service, context);
        let host = HostLoad { hostname: monitor_host::hostname(), ..HostLoad::default() };
        let measured = Measurements { history, host, ..Measurements::default() };
        let remembered = |step, what: String, bytes: Vec<u8>| {
            Outcome::ok((), Receipt::of("watcher", what, &bytes), None).into_step(step, Duration::ZERO).1
        };
        let gone = Limitation::new(
            Code::TargetExited,
            "it was gone before it could be profiled",
            "`monitor watch --investigate` profiles a process once it stays sick",
        );
        let steps = vec![
            remembered(
                StepName::Identify,
                format!("a process of the service {}", empty.service),
                json_bytes(&identity),
            ),
            remembered(
                StepName::Snapshot,
                format!("{} readings", measured.history.len()),
                json_bytes(&measured),
            ),
            Outcome::<()>::skipped(gone).into_step(StepName::Profile, Duration::ZERO).1,
        ];
        let track = Track { identity, measurements: measured, has_exited: true, ..Track::default() };
        let capture = Capture {
            host: Some(monitor_host::hostname()),
            steps,
            finding: Some(alert.finding()),
            rule: Some(alert.rule.as_str().into()),
            recording: Recording { tracks: vec![track], ..Recording::default() },
            ..empty
        };
        Ok(self.announced(pipeline::conclude(self, capture, &options, &Window::endless())?)?.into())
    }

    /// Stores a snapshot of the machine and the history of the alert's process, and records an occurrence.
    pub fn stash_alert(
        &self,
        alert: &Alert,
        history: &[Reading],
        options: &RunOptions,
        run: &Window,
    ) -> Result<Kept, Error> {
        let (options, storage) = (self.with_settings(options)?, self.storage.hurried(run));
        let (capture_id, now, finding) = (options.capture_id(0), Timestamp::now(), alert.finding());
        let context = context::from_environment(&options.context);
        let saved = (!options.no_save).then(|| {
            let snapshot =
                ("snapshot.json".into(), json_bytes(&monitor_host::snapshot(&Default::default(), run)));
            let history = (!history.is_empty()).then(|| ("history.json".into(), json_bytes(&history)));
            let bundle = NewBundle {
                ttl: options.ttl,
                tags: Vec::from_iter(alert.pid.map(|pid| format!("pid:{pid}"))),
                context: context.clone(),
                diagnosis: serde_json::to_value(&finding).ok(),
                alert: options.alert.clone(),
                files: [snapshot].into_iter().chain(history).collect(),
                ..NewBundle::new(Trigger::Alert, &capture_id, now)
            };
            storage.save(bundle, run)
        });
        let (stash, stash_error) = match saved.transpose() {
            Ok(saved) => saved.map_or((None, None), |saved| (Some(saved.stash), saved.copy_error)),
            Err(error) => (None, Some(error.to_string())),
        };
        let host = monitor_host::hostname();
        let of_the_machine = alert.mount.as_ref().map_or(host.clone(), |mount| format!("{host}:{mount}"));
        let service = alert.process.clone().unwrap_or(of_the_machine);
        let occurrence = NewOccurrence {
            project: context.project.clone().unwrap_or_else(|| service.clone()),
            service,
            host: Some(host),
            pid: alert.pid,
            context,
            evidence: stash.iter().map(pipeline::citation).collect(),
            ..NewOccurrence::new(String::new(), capture_id, finding.clone(), now)
        };
        let mut kept = Kept {
            finding,
            stash,
            stash_error,
            issue: None,
            novelty: None,
            occurrence: None,
            issue_error: None,
        };
        match storage.record(pipeline::of_alert(alert.rule.as_str(), occurrence)) {
            Ok(recorded) => {
                (kept.issue, kept.occurrence) = (Some(recorded.issue), Some(recorded.occurrence));
                kept.novelty = Some(recorded.novelty);
                self.relay_issues();
            }
            Err(NotRecorded::Waiting(why)) => kept.issue_error = Some(why.to_string()),
            Err(NotRecorded::Lost(error)) => kept.issue_error = Some(error.to_string()),
        }
        Ok(kept)
    }
}
