//! State that the captures of one target share while they overlap.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

pub(crate) struct Shared<K, T>(Mutex<BTreeMap<K, Weak<T>>>);

impl<K: Ord, T: Default> Shared<K, T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The value that another capture holds for this key, or else a new one.
    pub(crate) fn get(&self, key: K) -> Arc<T> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, value| value.strong_count() > 0);
        let value = all.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        all.insert(key, Arc::downgrade(&value));
        value
    }
}
