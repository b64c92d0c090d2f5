//! Writes the alert history, and what was done about each alert.

use std::collections::BTreeMap;
use std::sync::mpsc::{Sender, SyncSender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::watching::hostname;
use monitor_engine::{Engine, Error};
use monitor_model::AlertRecord;

use crate::background::Background;
use crate::event::Listener;

const ROOM: usize = 1024;

enum Request {
    Write(Arc<Mutex<Entry>>),
    Prune(Option<Duration>),
    Flush(Sender<()>),
}

#[derive(Clone)]
struct Entry {
    record: AlertRecord,
    /// Its place in the store, once it has one.
    id: Option<u64>,
    /// Whether each action succeeded.
    actions: BTreeMap<&'static str, bool>,
}

fn lock(entry: &Mutex<Entry>) -> MutexGuard<'_, Entry> {
    entry.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One alert's entry, for whichever thread acts on the alert.
#[derive(Clone)]
pub(crate) struct LoggedAlert {
    entry: Arc<Mutex<Entry>>,
    queue: SyncSender<Request>,
}

impl LoggedAlert {
    pub(crate) fn note(&self, action: &'static str, has_succeeded: bool) {
        let mut entry = lock(&self.entry);
        entry.actions.insert(action, has_succeeded);
        entry.record.action_taken = Vec::from_iter(entry.actions.keys().copied()).join(", ");
        entry.record.action_result =
            if entry.actions.values().all(|ok| *ok) { "success" } else { "failed" }.into();
        drop(entry);
        self.write();
    }

    /// It is written with the next note.
    pub(crate) fn link(&self, issue_id: &str) {
        lock(&self.entry).record.issue_id = Some(issue_id.into());
    }

    fn write(&self) {
        // A full queue means a store that is failing, which its thread has said.
        let _ = self.queue.try_send(Request::Write(Arc::clone(&self.entry)));
    }
}

pub(crate) struct AlertLog(Background<Request>);

impl AlertLog {
    pub(crate) fn start(engine: Engine, listener: Listener) -> Result<Self, Error> {
        let mut last_failure = None;
        let serve = move |request| {
            let outcome = match request {
                Request::Flush(done) => return done.send(()).unwrap_or_default(),
                Request::Prune(life) => engine.prune_alerts(life),
                Request::Write(entry) => {
                    let Entry { id, record, .. } = lock(&entry).clone();
                    engine.save_alert(id, &record).map(|id| lock(&entry).id = Some(id))
                }
            };
            let failure = outcome.err().map(|error| format!("the alert history is not being kept: {error}"));
            listener.warn_once(&mut last_failure, failure);
        };
        Background::start("history", ROOM, serve).map(Self)
    }

    pub(crate) fn open(&self, alert: &Alert, timestamp: Timestamp) -> LoggedAlert {
        let record = AlertRecord {
            timestamp,
            rule: alert.rule.as_str().into(),
            metric: alert.rule.metric().into(),
            details: alert.detail.clone(),
            action_taken: "log".into(),
            action_result: "success".into(),
            pid: alert.pid,
            process: alert.process.clone(),
            host: Some(hostname()),
            issue_id: None,
        };
        let entry = Arc::new(Mutex::new(Entry { record, id: None, actions: BTreeMap::new() }));
        let logged = LoggedAlert { entry, queue: self.0.queue.clone() };
        logged.write();
        logged
    }

    pub(crate) fn prune(&self, life: Option<Duration>) {
        let _ = self.0.queue.try_send(Request::Prune(life));
    }

    /// Waits until what has been asked so far is written. A logged may outlive this, in a delivery that hangs.
    pub(crate) fn flush(&self, patience: Duration) {
        let (done, is_done) = channel();
        if self.0.queue.try_send(Request::Flush(done)).is_ok() {
            let _ = is_done.recv_timeout(patience);
        }
    }
}
