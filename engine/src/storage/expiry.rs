//! Removes expired bundles. An occurrence is marked before its evidence goes, so that a crash in between leaves
//! a spare bundle and never a dangling reference.

use std::time::Duration;

use jiff::Timestamp;
use monitor_evidence::{Entry, ExpiredBundle};

use monitor_model::Window;

use super::Storage;
use super::delivery::Delivery;
use super::waiting::WaitingOccurrence;
use crate::{Error, Pruned};

/// How long a run spends on each of the two archives.
const EACH_RUN: Duration = Duration::from_secs(1);

impl Storage {
    /// Removes up to `limit` expired bundles from the shared store, and as many from this machine.
    pub(crate) fn prune(&self, limit: usize) -> Result<Pruned, Error> {
        let (delivery, mut pruned) = (Delivery::new(self), Pruned::default());
        if self.locations.shares_evidence() {
            self.prune_shared(&delivery, limit, &mut pruned)?;
        }
        self.prune_local(&delivery, limit, &mut pruned)?;
        for ids in [&mut pruned.removed, &mut pruned.kept] {
            ids.sort();
            ids.dedup();
        }
        Ok(pruned)
    }

    /// Frees the disk space of a bundle that has not expired, unless it is waiting, or is the only copy of what an
    /// open issue needs. Returns whether it did.
    pub(crate) fn evict(&self, bundle: &Entry) -> Result<bool, Error> {
        if self.awaited()?.iter().any(|digits| bundle.tree_hash.starts_with(digits)) {
            return Ok(false);
        }
        let is_only_a_copy =
            self.shared()?.map_or(Ok(false), |shared| self.with_bucket(|| shared.contains(&bundle.id)))?;
        let is_let_go = || -> Result<bool, Error> {
            let store = self.issues()?;
            self.other_citers(&store, &bundle.id, &bundle.tree_hash)?.let_go(&store, &bundle.tree_hash)
        };
        Ok((is_only_a_copy || is_let_go()?) && self.archive()?.remove(&bundle.id).map(|_| true)?)
    }

    fn pruning_time(&self) -> Window {
        if self.is_hurried && self.locations.shares_anything() {
            Window::of(EACH_RUN)
        } else {
            Window::endless()
        }
    }

    fn prune_shared(&self, delivery: &Delivery, limit: usize, pruned: &mut Pruned) -> Result<(), Error> {
        let (shared, store, now) = (delivery.shared()?, delivery.store()?, Timestamp::now());
        let (owner, time) = (store.store_id()?, self.pruning_time());
        let holds =
            if self.is_hurried { shared.due(&owner, now, limit) } else { shared.expired(&owner, now) }?;
        for hold in holds.into_iter().take_while(|_| time.is_open()) {
            if shared.is_renewed(&hold)? || store.expire_evidence(&hold.tree_hash)? {
                pruned.removed.extend(shared.release(&hold)?.then_some(hold.id));
            } else {
                shared.postpone(&hold, now)?;
                pruned.kept.push(hold.id);
            }
        }
        Ok(())
    }

    fn prune_local(&self, delivery: &Delivery, limit: usize, pruned: &mut Pruned) -> Result<(), Error> {
        let archive = self.archive()?;
        let expired = archive.expired(Timestamp::now())?;
        if expired.is_empty() {
            return Ok(());
        }
        let awaited = self.awaited()?;
        let (time, limit) = (self.pruning_time(), limit.saturating_add(pruned.removed.len()));
        for bundle in expired {
            if pruned.removed.len() == limit || !time.is_open() {
                break;
            }
            let is_awaited = awaited.iter().any(|digits| bundle.tree_hash.starts_with(digits));
            if !is_awaited && self.lets_go(delivery, &bundle)? {
                archive.remove(&bundle.id)?;
                pruned.removed.push(bundle.id);
            } else {
                pruned.kept.push(bundle.id);
            }
        }
        Ok(())
    }

    /// Whether this machine's copy may go. If it is the only one, its occurrences have been told.
    fn lets_go(&self, delivery: &Delivery, bundle: &ExpiredBundle) -> Result<bool, Error> {
        let (store, tree_hash) = (delivery.store()?, &bundle.tree_hash);
        if store.keeps_evidence(tree_hash)? {
            return Ok(false);
        }
        let others = self.other_citers(store, &bundle.id, tree_hash)?;
        match self.locations.shares_evidence() && delivery.shared()?.contains(&bundle.id)? {
            true => Ok(!others.keep(tree_hash)),
            false => others.let_go(store, tree_hash),
        }
    }

    /// The ids or tree hashes of the bundles that are waiting, or that a waiting occurrence cites.
    fn awaited(&self) -> Result<Vec<String>, Error> {
        let Ok(waiting) = self.waiting() else { return Ok(Vec::new()) };
        let pending =
            waiting.occurrences()?.into_iter().filter_map(|path| WaitingOccurrence::read(&path).ok());
        let cited =
            pending.flat_map(|pending| pending.occurrence.evidence).filter_map(|cited| cited.tree_hash);
        Ok(cited.chain(waiting.bundles()?).collect())
    }
}
