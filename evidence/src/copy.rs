//! Keeps track of each bundle's copy in file.cheap.

use jiff::Timestamp;
use monitor_model::{ArtifactRef, clip};

use crate::{Archive, CopyState, Entry, Error, Listing};

const MAX_ERROR_CHARS: usize = 2_000;

impl Archive {
    /// The entries whose save to file.cheap failed or never finished.
    pub fn pending(&self) -> Result<Listing, Error> {
        let mut listing = self.list()?;
        listing.entries.retain(|entry| entry.copy == CopyState::Pending);
        Ok(listing)
    }

    /// Counts an attempt. Call it before the save, so that a crash leaves the copy pending.
    /// A saved copy stays saved.
    pub fn mark_copy_pending(&self, id: &str) -> Result<Entry, Error> {
        self.update(id, |entry| {
            entry.attempts = entry.attempts.saturating_add(1);
            entry.last_attempt_at = Some(Timestamp::now());
            if entry.copy != CopyState::Saved {
                entry.copy = CopyState::Pending;
            }
        })
    }

    /// Notes why the save failed. The copy stays pending, unless another process has saved it meanwhile.
    pub fn mark_copy_failed(&self, id: &str, error: &str) -> Result<Entry, Error> {
        self.update(id, |entry| {
            if entry.copy != CopyState::Saved {
                entry.copy = CopyState::Pending;
                entry.last_error = Some(clip(error, MAX_ERROR_CHARS).into_owned());
            }
        })
    }

    /// Notes that file.cheap has the bundle as `stash_id`.
    pub fn mark_copied(
        &self,
        id: &str,
        stash_id: &str,
        artifact_ref: Option<ArtifactRef>,
    ) -> Result<Entry, Error> {
        self.update(id, |entry| {
            entry.copy = CopyState::Saved;
            entry.last_error = None;
            entry.stash_id = Some(stash_id.to_owned());
            entry.artifact_ref = artifact_ref;
        })
    }
}
