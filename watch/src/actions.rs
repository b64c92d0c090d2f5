//! The threads that act on alerts: starting them, handing them work, and ending them in order.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::{Engine, Error, Settings};
use monitor_model::{Reading, Window};

use crate::alert_log::AlertLog;
use crate::background::Background;
use crate::delivery::Deliveries;
use crate::dispatch::Dispatch;
use crate::event::Listener;
use crate::notification::{self, Notification};
use crate::webhook::{self, Post};
use crate::worker::{Job, Task, Worker};
use crate::{Event, Options};

const JOBS: usize = 32;
/// Each step of a job has its own deadline, and this is past them all.
const JOB_PATIENCE: Duration = Duration::from_secs(900);
/// For the last deliveries: when the watcher ends by itself, and when it is told to.
const PATIENCE: Duration = Duration::from_secs(15);
const HASTE: Duration = Duration::from_secs(2);

pub(crate) struct Actions {
    listener: Listener,
    alert_log: AlertLog,
    worker: Background<Job>,
    finished: Receiver<bool>,
    dispatch: Arc<Dispatch>,
    webhook: Deliveries<Post>,
    desktop: Option<Deliveries<Notification>>,
}

impl Actions {
    pub(crate) fn start(
        engine: &Engine,
        options: &Options,
        run: &Window,
        listener: &Listener,
    ) -> Result<Self, Error> {
        let room = options.delivery_limit;
        let webhook = Deliveries::start("webhook", room, options.investigate, listener, webhook::deliver)?;
        let desktop = options
            .notify
            .then(|| Deliveries::start("notify", room, false, listener, notification::show))
            .transpose()?;
        let dispatch = Arc::new(Dispatch {
            engine: engine.clone(),
            listener: listener.clone(),
            receiver: Dispatch::receiver_of(options.webhook.as_ref()),
            webhook: webhook.queue(),
            desktop: desktop.as_ref().map(Deliveries::queue),
            sends_issues: options.investigate,
        });
        let (report, finished) = channel();
        let worker = Worker {
            engine: engine.clone(),
            options: options.investigation.clone(),
            run: run.clone(),
            dispatch: Arc::clone(&dispatch),
            listener: listener.clone(),
            finished: report,
        };
        Ok(Self {
            worker: Background::start("investigations", JOBS, move |job| worker.work(job))?,
            alert_log: AlertLog::start(engine.clone(), listener.clone())?,
            listener: listener.clone(),
            finished,
            dispatch,
            webhook,
            desktop,
        })
    }

    /// Announces, stores and sends an alert, and queues its task. Returns whether a task was queued.
    pub(crate) fn raise(
        &self,
        alert: Alert,
        task: Option<Task>,
        history: Vec<Reading>,
        settings: &Arc<Settings>,
    ) -> bool {
        let timestamp = Timestamp::now();
        let logged = self.alert_log.open(&alert, timestamp);
        self.listener.tell(Event::Alert { timestamp, alert: alert.clone() });
        self.dispatch.alert(&alert, timestamp, settings.webhook.as_ref(), &logged);
        let Some(task) = task else { return false };
        let (action, settings) = (task.action(), Arc::clone(settings));
        let job = Job { task, alert, logged: logged.clone(), history, queued: Instant::now(), settings };
        let is_queued = self.worker.queue.try_send(job).is_ok();
        if !is_queued {
            logged.note(action, false);
            self.listener.warn(format!("cannot {action} after an alert: {JOBS} others are waiting"));
        }
        is_queued
    }

    /// If an investigation has ended since the last call, whether it saw nothing wrong.
    pub(crate) fn finished_investigation(&self) -> Option<bool> {
        self.finished.try_recv().ok()
    }

    /// Posts up to `most` of the issues that wait on the disk. That can ask the issue store, so it has a thread.
    pub(crate) fn resume_posts(&self, settings: &Settings, most: usize) {
        let Some(address) = settings.webhook.clone().filter(|_| self.dispatch.sends_issues) else { return };
        let (dispatch, listener) = (Arc::clone(&self.dispatch), self.listener.clone());
        let resume = move || {
            dispatch.resume(&address, most).map_err(|error| listener.warn(format!("webhook: {error}")))
        };
        // Without the thread, they wait for the next round.
        let _ = std::thread::Builder::new().name("posts".into()).spawn(resume);
    }

    pub(crate) fn prune_alerts(&self, life: Option<Duration>) {
        self.alert_log.prune(life);
    }

    /// The worker goes first: it puts the target back, and may still have something to send.
    pub(crate) fn finish(self, run: &Window) {
        self.worker.finish(JOB_PATIENCE);
        drop(self.dispatch);
        let patience = if run.is_open() { PATIENCE } else { HASTE };
        self.webhook.finish(patience);
        self.desktop.into_iter().for_each(|desktop| desktop.finish(patience));
        self.alert_log.flush(PATIENCE);
    }
}
