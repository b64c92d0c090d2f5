//! What the watcher tells its caller.

use std::sync::Arc;

use jiff::Timestamp;
use monitor_analysis::alerts::Alert;
use monitor_engine::watching::Kept;
use monitor_model::{CpuUsage, MemoryUsage, NetworkUsage};
use serde::Serialize;

/// Something that happened. All but a warning are lines of `monitor watch`.
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[allow(missing_docs, reason = "the fields are named as in a snapshot and a report")]
pub enum Event {
    /// The machine, once in each interval, and how many processes are being watched.
    Tick {
        timestamp: Timestamp,
        hostname: String,
        cpu: Box<CpuUsage>,
        memory: Box<MemoryUsage>,
        network: Box<NetworkUsage>,
        watched: usize,
    },
    /// A rule fired.
    Alert { timestamp: Timestamp, alert: Alert },
    /// An alert led to a bundle and an occurrence.
    Stash {
        timestamp: Timestamp,
        alert: Alert,
        #[serde(flatten)]
        kept: Box<Kept>,
    },
    /// Something failed, and the watcher goes on.
    Warning { message: String },
}

/// The caller's callback, for any of the watcher's threads.
#[derive(Clone)]
pub(crate) struct Listener(pub(crate) Arc<dyn Fn(Event) + Send + Sync>);

impl Listener {
    pub(crate) fn tell(&self, event: Event) {
        (self.0)(event);
    }

    pub(crate) fn warn(&self, message: impl Into<String>) {
        self.tell(Event::Warning { message: message.into() });
    }

    /// Warns of a failure that may repeat, unless it is the same as the `last` one.
    pub(crate) fn warn_once(&self, last: &mut Option<String>, failure: Option<String>) {
        if let Some(message) = failure.as_ref().filter(|_| failure != *last) {
            self.warn(message);
        }
        *last = failure;
    }
}
