//! The issue stores that cite a bundle, beside the one in use. All of them have a say before it goes.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use monitor_evidence::Trigger;
use monitor_issues::Store;

use super::Storage;
use crate::Error;

/// How long an expired bundle waits for a store that has moved, or that was never noted, to show itself.
const GRACE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Default)]
pub(super) struct OtherCiters {
    pub(super) stores: Vec<Store>,
    /// Whether one cannot be asked: it is on a server, unreadable, or missing and still in its grace.
    pub(super) has_silent_one: bool,
}

impl OtherCiters {
    /// Whether one that can be asked needs the bundle. One that fails may.
    pub(super) fn keep(&self, tree_hash: &str) -> bool {
        self.stores.iter().any(|store| store.keeps_evidence(tree_hash).unwrap_or(true))
    }

    /// Marks the bundle expired in every store, unless one needs it. Returns whether it may go.
    pub(super) fn let_go(&self, own: &Store, tree_hash: &str) -> Result<bool, Error> {
        let is_spare = !self.has_silent_one && !self.keep(tree_hash) && own.expire_evidence(tree_hash)?;
        Ok(is_spare && self.stores.iter().all(|store| store.expire_evidence(tree_hash).unwrap_or(false)))
    }
}

impl Storage {
    pub(super) fn other_citers(&self, own: &Store, id: &str, tree_hash: &str) -> Result<OtherCiters, Error> {
        let (entry, own_id) = (self.archive()?.entry(id).ok(), own.store_id()?);
        let in_grace = entry.as_ref().is_some_and(|entry| {
            entry.expires_at.is_none_or(|end| Timestamp::now().duration_since(end) < GRACE)
        });
        let (is_known, mut others) = (own.issue_of_evidence(tree_hash)?.is_some(), OtherCiters::default());
        let Some(citers) = entry.as_ref().and_then(|entry| entry.cited_by.clone()) else {
            let usual = self.locations.own_issues.as_ref().ok().filter(|_| !is_known);
            let usual = usual.and_then(|file| Store::open_existing(file).ok()?);
            others
                .stores
                .extend(usual.filter(|store| matches!(store.issue_of_evidence(tree_hash), Ok(Some(_)))));
            let is_manual = entry.is_some_and(|entry| entry.trigger == Trigger::Manual);
            others.has_silent_one = !is_known && others.stores.is_empty() && !is_manual && in_grace;
            return Ok(others);
        };
        // `sync --all` copied its occurrence to the team's store, and the file that it came from is history.
        let was_moved =
            self.locations.shares_issues() && is_known && citers.iter().all(|it| it.store != own_id);
        // A copy of a store's file has the same id, so files are told apart by their paths.
        let is_own = |store: &str, file: &Option<PathBuf>| {
            file.as_ref() == self.locations.issue_file() && (file.is_some() || store == own_id)
        };
        for (store, file) in citers.into_iter().map(|citer| (citer.store, citer.file.map(PathBuf::from))) {
            match file.as_ref().map(Store::open_existing) {
                _ if is_own(&store, &file) || (was_moved && file.is_some()) => {}
                Some(Ok(Some(opened))) => others.stores.push(opened),
                Some(Ok(None)) => others.has_silent_one |= in_grace && store != own_id,
                Some(Err(_)) | None => others.has_silent_one = true,
            }
        }
        Ok(others)
    }
}
