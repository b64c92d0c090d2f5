//! `issues delete` and `incidents delete`. Bundles go first and the issue last, so a deletion that fails part way
//! can be run again.

use std::path::Path;

use monitor_evidence::Entry;
use monitor_issues::{Deleted, NewOccurrence, Store};
use serde::Serialize;

use super::Storage;
use super::waiting::{Claim, WaitingOccurrence};
use crate::{Engine, Error};

/// The digits of a tree hash that are a bundle's id.
const ID_DIGITS: usize = 12;

/// What was deleted, and what could not be.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Deletion {
    /// The ids of the issues.
    pub issues: Vec<String>,
    /// How many occurrences.
    pub occurrences: u64,
    /// The ids of the bundles.
    pub bundles: Vec<String>,
    /// What remains, and how to remove it.
    pub left: Vec<String>,
}

impl Deletion {
    fn add(&mut self, deleted: Deleted) {
        self.issues.extend(deleted.issues);
        self.occurrences += deleted.occurrences;
    }
}

impl Engine {
    /// Deletes issues, with their occurrences, their bundles and all that is held of them on this machine.
    /// Nothing goes unless every id names one.
    pub fn delete_issues(&self, ids: &[String]) -> Result<Deletion, Error> {
        let (storage, mut done) = (&self.storage, Deletion::default());
        let store = storage.issues_holding(ids.first().map_or("", String::as_str))?;
        let mut found = ids.iter().map(|id| store.issue_and_bundles(id)).collect::<Result<Vec<_>, _>>()?;
        found.sort_by(|a, b| a.0.id.cmp(&b.0.id));
        found.dedup_by(|a, b| a.0.id == b.0.id);
        let former = storage.former_store()?;
        let owners = [Some(&store), former.as_ref()]
            .into_iter()
            .flatten()
            .map(Store::store_id)
            .collect::<Result<Vec<_>, _>>()?;
        for (issue, mut bundles) in found {
            let is_its = |waiting: &NewOccurrence| {
                waiting.issue_id() == issue.id || issue.aliases.contains(&waiting.issue_id())
            };
            bundles.extend(storage.drop_waiting(|pending| {
                pending.issue_file.as_ref() == storage.locations.issue_file() && is_its(&pending.occurrence)
            })?);
            let before = former
                .as_ref()
                .and_then(|former| Some((former, former.issue_and_bundles(&issue.id).ok()?.1)));
            if let Some((former, its_bundles)) = before {
                bundles.extend(its_bundles);
                former.delete_issue(&issue.id)?;
            }
            for tree_hash in &bundles {
                let id = tree_hash.get(..ID_DIGITS).unwrap_or(tree_hash);
                match storage.is_cited_elsewhere(&store, &owners, id, tree_hash)? {
                    true => done.left.push(format!("another issue store cites the bundle {id}; `monitor incidents delete {id} --yes` deletes it")),
                    false => storage.delete_bundle(id, &mut done)?,
                }
            }
            done.add(store.delete_issue(&issue.id)?);
        }
        self.wipe([store].into_iter().chain(former), done)
    }

    /// Deletes bundles, with the occurrences that were made from them in any store, and an issue that has no other.
    pub fn delete_incidents(&self, references: &[String]) -> Result<Deletion, Error> {
        let (storage, mut done) = (&self.storage, Deletion::default());
        let found = references
            .iter()
            .map(|reference| storage.entry_to_delete(reference))
            .collect::<Result<Vec<_>, _>>()?;
        let mut stores =
            Vec::from_iter(storage.existing_issues()?.into_iter().chain(storage.former_store()?));
        for Entry { id, tree_hash, .. } in found {
            let others = stores
                .first()
                .map(|own| storage.other_citers(own, &id, &tree_hash))
                .transpose()?
                .unwrap_or_default();
            if others.has_silent_one {
                done.left.push(format!("an issue store that is not in use may still have an occurrence of the bundle {id}; delete its issue there"));
            }
            stores.extend(others.stores);
            storage.drop_waiting(|pending| {
                pending.occurrence.evidence.iter().any(|cited| cited.tree_hash.as_ref() == Some(&tree_hash))
            })?;
            for store in &stores {
                done.add(store.delete_citing(&tree_hash)?);
            }
            storage.delete_bundle(&id, &mut done)?;
        }
        self.wipe(stores, done)
    }

    /// Takes what was deleted out of the alert history, the webhook queue and the feed, and off the disk.
    fn wipe(&self, stores: impl IntoIterator<Item = Store>, mut done: Deletion) -> Result<Deletion, Error> {
        for ids in [&mut done.issues, &mut done.bundles] {
            ids.sort();
            ids.dedup();
        }
        self.storage.drop_posts(&[&done.issues[..], &done.bundles].concat())?;
        if let Some(alerts) = Store::open_existing(self.storage.alert_file()?)? {
            done.issues.iter().try_for_each(|id| alerts.delete_alerts_of(id))?;
        }
        for store in stores {
            let failures = [self.relay_from(&store).err(), store.scrub().err().map(Error::from)];
            done.left.extend(
                failures
                    .into_iter()
                    .flatten()
                    .map(|error| format!("its bytes may still be on the disk: {error}")),
            );
        }
        Ok(done)
    }
}

impl Storage {
    /// The store that this machine used before it joined a team, which keeps a copy of what was moved.
    fn former_store(&self) -> Result<Option<Store>, Error> {
        match &self.locations.own_issues {
            Ok(path) if self.locations.shares_issues() => Ok(Store::open_existing(path)?),
            _ => Ok(None),
        }
    }

    /// A damaged bundle can be deleted too.
    fn entry_to_delete(&self, reference: &str) -> Result<Entry, Error> {
        let listed = self.archive().ok().and_then(|archive| archive.entry(reference).ok());
        listed.map_or_else(|| Ok(self.open_bundle(Path::new(reference))?.entry().clone()), Ok)
    }

    fn is_cited_elsewhere(
        &self,
        own: &Store,
        owners: &[String],
        id: &str,
        tree_hash: &str,
    ) -> Result<bool, Error> {
        let is_noted = self.archive()?.entry(id).is_ok_and(|entry| entry.cited_by.is_some());
        let others = self.other_citers(own, id, tree_hash)?;
        let cites = |store: &Store| !matches!(store.issue_of_evidence(tree_hash), Ok(None));
        let is_held = self.shared()?.map_or(Ok(false), |shared| shared.is_held_beyond(id, owners))?;
        Ok((is_noted && others.has_silent_one) || others.stores.iter().any(cites) || is_held)
    }

    fn delete_bundle(&self, id: &str, done: &mut Deletion) -> Result<(), Error> {
        let archive = self.archive()?;
        if let Some(copy) = archive.entry(id).ok().and_then(|entry| entry.stash_id) {
            done.left.push(format!("file.cheap has a copy of the bundle {id}, as {copy}; delete it there"));
        }
        let mut was_there = false;
        if let Some(shared) = self.shared()? {
            was_there = shared.contains(id)?;
            shared.delete(id)?;
        }
        self.waiting().map(|waiting| waiting.bundle_delivered(id)).unwrap_or_default();
        done.bundles.extend((archive.remove(id)? || was_there).then(|| id.to_owned()));
        Ok(())
    }

    /// Deletes the waiting occurrences that are `chosen`, and returns the tree hashes of their bundles.
    fn drop_waiting(&self, chosen: impl Fn(&WaitingOccurrence) -> bool) -> Result<Vec<String>, Error> {
        let (Ok(waiting), mut bundles) = (self.waiting(), Vec::new()) else { return Ok(Vec::new()) };
        for path in waiting.occurrences()? {
            if let Some((pending, claim)) =
                WaitingOccurrence::read(&path).ok().filter(&chosen).zip(Claim::take(&path))
            {
                bundles.extend(pending.occurrence.evidence.into_iter().filter_map(|cited| cited.tree_hash));
                claim.delivered();
            }
        }
        Ok(bundles)
    }
}
