//! Wakes those who wait for an append, whichever process made it.
//!
//! SQLite tells nobody about another process's commit. So one thread asks which heads moved: when it hears of a
//! commit, and now and then besides, for as long as somebody waits. A waiter itself costs nothing.

#[cfg(target_os = "linux")]
mod touch;

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::store::Store;

/// Where other processes' commits cannot be heard.
const POLL: Duration = Duration::from_millis(25);
/// Where they can, a writer may still die between its commit and telling of it.
const SAFETY_POLL: Duration = Duration::from_secs(1);

pub(crate) struct Wakeups {
    shared: Arc<Shared>,
    ringer: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    listeners: HashMap<u64, Listener>,
    last_key: u64,
    is_nudged: bool,
    is_closed: bool,
}

struct Listener {
    /// `None` hears every monitor.
    monitor: Option<String>,
    wake: Box<dyn Fn() + Send>,
}

/// Keeps a listener registered.
pub(crate) struct Listening<'a>(&'a Shared, u64);

impl Wakeups {
    pub(crate) fn start(store: Arc<Store>) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let theirs = Arc::clone(&shared);
        let ringer =
            thread::Builder::new().name("feed-wakeups".to_owned()).spawn(move || theirs.ring(&store))?;
        Ok(Self { shared, ringer: Some(ringer) })
    }

    /// Calls `wake` after every later append, and now and then for none. `wake` must not block.
    pub(crate) fn listen(&self, monitor: Option<&str>, wake: impl Fn() + Send + 'static) -> Listening<'_> {
        let mut state = self.shared.state();
        if state.listeners.is_empty() {
            state.is_nudged = true;
            self.shared.changed.notify_one();
        }
        state.last_key += 1;
        let key = state.last_key;
        state.listeners.insert(key, Listener { monitor: monitor.map(str::to_owned), wake: Box::new(wake) });
        Listening(&self.shared, key)
    }

    /// Tells every process that this one may have appended to `store`.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub(crate) fn announce(&self, store: &Store) {
        self.shared.nudge();
        #[cfg(target_os = "linux")]
        touch::touch(&store.path);
    }
}

impl Shared {
    fn nudge(&self) {
        let mut state = self.state();
        if !state.listeners.is_empty() {
            state.is_nudged = true;
            self.changed.notify_one();
        }
    }

    fn ring(self: &Arc<Self>, store: &Store) {
        // A command that never waits should not use up one of the user's inotify instances.
        if !self.wait_for_turn(Duration::ZERO) {
            return;
        }
        #[cfg(target_os = "linux")]
        let touches = {
            let shared = Arc::clone(self);
            touch::Touches::follow(&store.path, move || shared.nudge()).ok()
        };
        #[cfg(not(target_os = "linux"))]
        let touches: Option<()> = None;
        let (mut seen, mut pause) = (0, Duration::ZERO);
        while self.wait_for_turn(pause) {
            pause = if touches.is_some() { SAFETY_POLL } else { POLL };
            // The waiters meet a broken store themselves, at their deadline.
            let moved = store.heads_above(seen).unwrap_or_default();
            let Some(highest) = moved.iter().map(|(_, head)| *head).max() else { continue };
            seen = highest;
            let moved: HashSet<_> = moved.into_iter().map(|(monitor, _)| monitor).collect();
            for listener in self.state().listeners.values() {
                if listener.monitor.as_ref().is_none_or(|monitor| moved.contains(monitor)) {
                    (listener.wake)();
                }
            }
        }
    }

    /// False once the feed is closed.
    fn wait_for_turn(&self, pause: Duration) -> bool {
        let idle = self.changed.wait_while(self.state(), |it| it.listeners.is_empty() && !it.is_closed);
        let state = idle.unwrap_or_else(PoisonError::into_inner);
        let paced = self.changed.wait_timeout_while(state, pause, |it| !it.is_nudged && !it.is_closed);
        let (mut state, _) = paced.unwrap_or_else(PoisonError::into_inner);
        state.is_nudged = false;
        !state.is_closed
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Wakeups {
    fn drop(&mut self) {
        self.shared.state().is_closed = true;
        self.shared.changed.notify_one();
        _ = self.ringer.take().map(JoinHandle::join);
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.state().listeners.remove(&self.1);
    }
}
