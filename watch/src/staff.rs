//! The threads that act on alerts: starting them, handing them work, and ending them in order.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::{Engine, Error, Settings};
use monitor_model::{Reading, Window};

use crate::background::Background;
use crate::courier::Courier;
use crate::dispatch::Dispatch;
use crate::event::Listener;
use crate::ledger::Ledger;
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

pub(crate) struct Staff {
    listener: Listener,
    ledger: Ledger,
    worker: Background<Job>,
    finished: Receiver<bool>,
    dispatch: Arc<Dispatch>,
    webhook: Courier<Post>,
    desktop: Option<Courier<Notification>>,
}

impl Staff {
    pub(crate) fn start(
        engine: &Engine,
        options: &Options,
        run: &Window,
        listener: &Listener,
    ) -> Result<Self, Error> {
        let room = options.delivery_limit;
        let webhook = Courier::start("webhook", room, listener, webhook::deliver)?;
        let desktop = options
            .notify
            .then(|| Courier::start("notify", room, listener, notification::show))
            .transpose()?;
        let dispatch = Arc::new(Dispatch {
            webhook: webhook.postbox(),
            desktop: desktop.as_ref().map(Courier::postbox),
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
            ledger: Ledger::start(engine.clone(), listener.clone())?,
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
        let ticket = self.ledger.open(&alert, timestamp);
        self.listener.tell(Event::Alert { timestamp, alert: alert.clone() });
        self.dispatch.alert(&alert, timestamp, settings.webhook.as_ref(), &ticket);
        let Some(task) = task else { return false };
        let (action, settings) = (task.action(), Arc::clone(settings));
        let job = Job { task, alert, ticket: ticket.clone(), history, queued: Instant::now(), settings };
        let is_queued = self.worker.queue.try_send(job).is_ok();
        if !is_queued {
            ticket.note(action, false);
            self.listener.warn(format!("cannot {action} after an alert: {JOBS} others are waiting"));
        }
        is_queued
    }

    /// If an investigation has ended since the last call, whether it saw nothing wrong.
    pub(crate) fn finished_investigation(&self) -> Option<bool> {
        self.finished.try_recv().ok()
    }

    pub(crate) fn prune_alerts(&self, life: Option<Duration>) {
        self.ledger.prune(life);
    }

    /// The worker goes first: it puts the target back, and may still have something to send.
    pub(crate) fn finish(self, run: &Window) {
        self.worker.finish(JOB_PATIENCE);
        drop(self.dispatch);
        let patience = if run.is_open() { PATIENCE } else { HASTE };
        self.webhook.finish(patience);
        self.desktop.into_iter().for_each(|desktop| desktop.finish(patience));
        self.ledger.flush(PATIENCE);
    }
}
