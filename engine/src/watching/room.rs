//! The cap on the disk space that a watcher's bundles take.

use monitor_evidence::Trigger;

use crate::{Engine, Error};

impl Engine {
    /// Removes the oldest bundles that alerts made until they take less than `cap` bytes, and returns whether they
    /// do. Bundles that people asked for, and the first and latest of each open issue, are never lost.
    pub fn make_room(&self, cap: u64) -> Result<bool, Error> {
        let mut bundles = self.storage.archive()?.list()?.entries;
        bundles.retain(|bundle| bundle.trigger == Trigger::Alert);
        let mut used: u64 = bundles.iter().map(|bundle| bundle.size_bytes).sum();
        for bundle in bundles.iter().rev() {
            if used >= cap && self.storage.evict(bundle)? {
                used -= bundle.size_bytes;
            }
        }
        Ok(used < cap)
    }
}
