//! A thread behind a bounded queue.

use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::time::Duration;

use monitor_engine::Error;

/// The thread ends when every sender to its queue is gone.
pub(crate) struct Background<T> {
    pub(crate) queue: SyncSender<T>,
    ended: Receiver<()>,
}

impl<T: Send + 'static> Background<T> {
    pub(crate) fn start(
        name: &str,
        room: usize,
        mut work: impl FnMut(T) + Send + 'static,
    ) -> Result<Self, Error> {
        let ((queue, jobs), (running, ended)) = (sync_channel(room), channel());
        let serve = move || {
            jobs.into_iter().for_each(&mut work);
            drop((work, running));
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(serve);
        thread.map_err(|cause| Error::Launch { program: format!("the {name} thread"), cause })?;
        Ok(Self { queue, ended })
    }

    /// Gives it `patience` to empty its queue. Returns whether it did.
    pub(crate) fn finish(self, patience: Duration) -> bool {
        drop(self.queue);
        self.ended.recv_timeout(patience) != Err(std::sync::mpsc::RecvTimeoutError::Timeout)
    }
}
