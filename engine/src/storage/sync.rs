//! `monitor sync`: delivers what is waiting, and moves a local history to the shared stores.

use std::collections::BTreeSet;
use std::path::Path;

use jiff::Timestamp;
use monitor_issues::Store;
use monitor_model::Window;
use schemars::JsonSchema;
use serde::Serialize;

use super::Storage;
use super::delivery::Delivery;
use crate::{Engine, Error};

/// What a sync did, and what it left.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Synced {
    /// The bundles that were uploaded.
    pub bundles: u64,
    /// The occurrences that were waiting, and are now in the issue store.
    pub occurrences: u64,
    /// What became of the local history, if that was to be moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<MovedHistory>,
    /// The bundles that are still waiting.
    pub waiting_bundles: usize,
    /// The occurrences that are still waiting.
    pub waiting_occurrences: usize,
    /// What went wrong, each with its remedy.
    pub problems: Vec<String>,
}

/// A local history, copied to the shared issue store.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct MovedHistory {
    /// The issues that gained occurrences.
    pub issues: u64,
    /// The occurrences that were copied.
    pub occurrences: u64,
    /// Those that the shared store had already.
    pub already_there: u64,
}

impl Engine {
    /// Delivers the bundles and occurrences that an outage left waiting, each once. A store that still fails is
    /// one of the `problems`.
    pub fn sync(&self) -> Result<Synced, Error> {
        self.storage.sync(|_, _| Ok(())).inspect(|_| self.relay_issues())
    }

    /// The same, after it has copied every local bundle and the issues in `history`, by default this machine's
    /// own store. The local ones stay as they are, and doing it again copies nothing twice.
    pub fn sync_all(&self, history: Option<&Path>) -> Result<Synced, Error> {
        let locations = &self.storage.locations;
        if !locations.shares_issues() && (history.is_some() || !locations.shares_evidence()) {
            let why = "there is no shared store to move the history to; set MONITOR_ISSUES_STORE to a postgres:// URL";
            return Err(Error::InvalidArgument(why.into()));
        }
        let source = match history {
            Some(path) => Some(Store::open_existing(path)?.ok_or_else(|| {
                Error::InvalidArgument(format!("there is no issue store at {path:?}; check the path"))
            })?),
            None if locations.shares_issues() => Store::open_existing(locations.own_issues.clone()?)?,
            None => None,
        };
        let synced =
            self.storage.sync(|delivery, done| self.storage.move_history(delivery, source.as_ref(), done));
        synced.inspect(|_| self.relay_issues())
    }
}

impl Storage {
    fn sync(&self, first: impl FnOnce(&Delivery, &mut Synced) -> Result<(), Error>) -> Result<Synced, Error> {
        let (delivery, waiting, mut done) = (Delivery::new(self), self.waiting()?, Synced::default());
        let outcome =
            first(&delivery, &mut done).and_then(|()| delivery.catch_up(&Window::endless(), &mut done));
        // With nothing to deliver, this is still how the schema gets created or migrated.
        let outcome =
            outcome.and_then(|()| self.locations.shares_issues().then(|| delivery.store()).transpose());
        done.problems.extend(outcome.err().map(|error| error.to_string()));
        (done.waiting_bundles, done.waiting_occurrences) =
            (waiting.bundles()?.len(), waiting.occurrences()?.len());
        Ok(done)
    }

    fn move_history(
        &self,
        delivery: &Delivery,
        source: Option<&Store>,
        done: &mut Synced,
    ) -> Result<(), Error> {
        let (store, mut held) = (delivery.store()?, BTreeSet::new());
        if self.locations.shares_evidence() {
            let listing = self.archive()?.list()?;
            done.problems.extend(listing.damaged.iter().map(ToString::to_string));
            for entry in listing.entries.iter().rev() {
                held.extend(delivery.send_bundle(&entry.id, done)?.map(|entry| entry.tree_hash));
            }
        }
        let Some(source) = source else { return Ok(()) };
        let merged = store.merge(source)?;
        let (issues, occurrences, already_there) = (merged.issues, merged.occurrences, merged.already_there);
        done.history = Some(MovedHistory { issues, occurrences, already_there });
        if !held.is_empty() {
            // Nobody would ever release what the local store still holds in the bucket.
            let shared = delivery.shared()?;
            let holds = shared.expired(&source.store_id()?, Timestamp::MAX)?;
            holds
                .iter()
                .filter(|hold| held.contains(&hold.tree_hash))
                .try_for_each(|hold| shared.release(hold).map(drop))?;
        }
        Ok(())
    }
}
