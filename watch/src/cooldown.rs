//! Keeps a thing from happening again too soon.

use std::hash::Hash;
use std::time::{Duration, Instant};

use foldhash::HashMap;

/// When each thing last happened. The length is given at each use, because the settings can change it.
pub(crate) struct Cooldown<K>(HashMap<K, Instant>);

impl<K> Default for Cooldown<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Eq + Hash> Cooldown<K> {
    /// Forgets what happened `length` ago or more. Only that makes a key ready again.
    pub(crate) fn expire(&mut self, length: Duration) {
        self.0.retain(|_, since| since.elapsed() < length);
    }

    pub(crate) fn is_ready(&self, key: &K) -> bool {
        !self.0.contains_key(key)
    }

    /// Starts the key's cooldown, unless it is running. Returns whether it was ready.
    pub(crate) fn take(&mut self, key: K) -> bool {
        let was_ready = self.is_ready(&key);
        self.0.entry(key).or_insert_with(Instant::now);
        was_ready
    }

    pub(crate) fn cancel(&mut self, key: &K) {
        self.0.remove(key);
    }
}
