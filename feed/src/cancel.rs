//! Ending a wait from another thread.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

/// Ends the waits that were given it or a clone of it. It cannot be undone.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_cancelled: bool,
    last_key: u64,
    wakers: HashMap<u64, Box<dyn Fn() + Send>>,
}

/// Keeps a waker registered.
pub(crate) struct Armed<'a>(&'a Cancel, u64);

impl Cancel {
    /// A signal that has not been given yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the signal.
    pub fn cancel(&self) {
        let mut state = self.state();
        state.is_cancelled = true;
        state.wakers.drain().for_each(|(_, wake)| wake());
    }

    /// Whether the signal was given.
    pub fn is_cancelled(&self) -> bool {
        self.state().is_cancelled
    }

    /// Calls `wake` on the signal, at once if it was given already. `wake` must not block.
    pub(crate) fn on_cancel(&self, wake: impl Fn() + Send + 'static) -> Armed<'_> {
        let mut state = self.state();
        if state.is_cancelled {
            wake();
        }
        state.last_key += 1;
        let key = state.last_key;
        state.wakers.insert(key, Box::new(wake));
        Armed(self, key)
    }

    pub(crate) fn sleep(&self, length: Duration) {
        let (wake, woken) = mpsc::channel();
        let _armed = self.on_cancel(move || _ = wake.send(()));
        _ = woken.recv_timeout(length);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Armed<'_> {
    fn drop(&mut self) {
        self.0.state().wakers.remove(&self.1);
    }
}
