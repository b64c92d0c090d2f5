//! Takes bundles and occurrences to their stores. An occurrence never arrives before its bundle.

use std::cell::OnceCell;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use monitor_evidence::{Citer, Entry, SharedArchive};
use monitor_issues::{NewOccurrence, Recorded, Store};
use monitor_model::{Code, INCIDENT_URI_PREFIX, Limitation, Window};

use super::waiting::{Claim, Waiting, WaitingOccurrence};
use super::{Saved, Storage, Synced};
use crate::Error;
use crate::pipeline::joined;

/// How long a run spends on what earlier ones left waiting.
const CATCHING_UP: Duration = Duration::from_secs(2);
/// A bundle that expired while it waited must still outlast the arrival of its occurrence.
const LEAST_LATE_HOLD: SignedDuration = SignedDuration::from_hours(1);
const RECOVERY: &str = "`monitor sync`, or the next run, delivers it once that is put right";

/// Why an occurrence is not in the issue store.
pub(crate) enum NotRecorded {
    /// It is safe on this machine.
    Waiting(Limitation),
    /// It could not be kept either.
    Lost(Error),
}

impl Storage {
    /// Records an occurrence, after those that earlier runs left waiting.
    pub(crate) fn record(&self, occurrence: NewOccurrence) -> Result<Recorded, NotRecorded> {
        let occurrence = occurrence.checked().map_err(|error| NotRecorded::Lost(error.into()))?;
        let pending = WaitingOccurrence::new(occurrence, self.locations.issue_file().cloned());
        let claim = self.waiting().and_then(|waiting| waiting.add_occurrence(&pending));
        let (delivery, mut earlier) = (Delivery::new(self), Synced::default());
        let outcome = match delivery.catch_up(&Window::of(CATCHING_UP), &mut earlier) {
            Err(error @ Error::Issues(_)) => Err(error),
            _ => delivery.record(pending.occurrence, &mut earlier),
        };
        match (outcome, claim) {
            (Ok(recorded), claim) => {
                claim.map(Claim::delivered).unwrap_or_default();
                Ok(recorded)
            }
            // A file that is no store, or a damaged one, will not mend by itself.
            (Err(error), claim) if !self.locations.shares_anything() && !error.is_locked() => {
                claim.map(Claim::delivered).unwrap_or_default();
                Err(NotRecorded::Lost(error))
            }
            (Err(error), Ok(_)) => Err(NotRecorded::Waiting(waits("occurrence", &error))),
            (Err(error), Err(unkept)) => {
                let message = format!("{error}; nor can the occurrence wait on this machine");
                Err(NotRecorded::Lost(Limitation::new(Code::StoreFailed, message, unkept.to_string()).into()))
            }
        }
    }

    /// Uploads a bundle that was just stored, if evidence is shared, and notes how that went.
    pub(super) fn share(&self, mut saved: Saved) -> Saved {
        if !self.locations.shares_evidence() {
            return saved;
        }
        let (delivery, id) = (Delivery::new(self), &saved.stash.registry_id);
        // Without the mark, the occurrence's delivery still finds that the bucket lacks the bundle.
        let _ = self.waiting().and_then(|waiting| waiting.add_bundle(id));
        match delivery.upload(id) {
            Ok((entry, _)) => {
                // This needs the issue store, whose failure the next step reports. The mark stays till then.
                let _ = delivery.hold(&entry);
                saved.is_shared = true;
            }
            Err(error) => {
                let why = waits("bundle", &error);
                saved.copy_error = Some(why.message.clone());
                saved.limitation = joined([why].into_iter().chain(saved.limitation));
            }
        }
        saved
    }

    pub(super) fn waiting(&self) -> Result<Waiting, Error> {
        Ok(Waiting::at(&self.locations.waiting.clone()?))
    }
}

fn waits(what: &str, error: &Error) -> Limitation {
    Limitation::new(Code::StoreFailed, format!("the {what} is waiting on this machine: {error}"), RECOVERY)
}

/// Opens each store once, when it is first needed.
pub(super) struct Delivery<'a> {
    storage: &'a Storage,
    store: OnceCell<Store>,
    shared: OnceCell<SharedArchive>,
}

impl<'a> Delivery<'a> {
    pub(super) fn new(storage: &'a Storage) -> Self {
        Self { storage, store: OnceCell::new(), shared: OnceCell::new() }
    }

    pub(super) fn store(&self) -> Result<&Store, Error> {
        opened(&self.store, || self.storage.issues())
    }

    pub(super) fn shared(&self) -> Result<&SharedArchive, Error> {
        let unset = "a bundle is waiting for an evidence store, and none is set; set MONITOR_EVIDENCE_STORE";
        opened(&self.shared, || self.storage.shared()?.ok_or_else(|| Error::InvalidArgument(unset.into())))
    }

    /// Delivers what is waiting, oldest first, while `time` lasts. A store that fails ends it; what is wrong
    /// with one item is noted in `done`, and holds up no other.
    pub(super) fn catch_up(&self, time: &Window, done: &mut Synced) -> Result<(), Error> {
        let (waiting, locations) = (self.storage.waiting()?, &self.storage.locations);
        for path in waiting.occurrences()?.iter().take_while(|_| time.is_open()) {
            let Some(claim) = Claim::take(path) else { continue };
            let pending = match WaitingOccurrence::read(path) {
                Ok(pending) => pending,
                Err(problem) => {
                    done.problems.push(problem);
                    continue;
                }
            };
            // A host that joins a team takes its own store along, and no other.
            let is_moved = locations.shares_issues()
                && pending.issue_file.as_ref() == locations.own_issues.as_ref().ok();
            if pending.issue_file.as_ref() != locations.issue_file() && !is_moved {
                done.problems.push(format!(
                    "{path:?} is waiting for another issue store; set MONITOR_ISSUES_STORE to it"
                ));
                continue;
            }
            match self.record(pending.occurrence, done) {
                Ok(_) => {
                    done.occurrences += 1;
                    claim.delivered();
                }
                Err(Error::Issues(error @ monitor_issues::Error::InvalidOccurrence { .. })) => {
                    done.problems.push(format!("{error}; delete {path:?}"));
                }
                Err(error) => return Err(error),
            }
        }
        let bundles = waiting.bundles()?;
        bundles.iter().take_while(|_| time.is_open()).try_for_each(|id| self.send_bundle(id, done).map(drop))
    }

    /// Uploads and holds a bundle of this machine's. Returns `None`, and notes why, if it is gone or damaged.
    pub(super) fn send_bundle(&self, id: &str, done: &mut Synced) -> Result<Option<Entry>, Error> {
        use monitor_evidence::Error::{Damaged, NotFound};
        match self.upload(id) {
            Ok((entry, was_sent)) => {
                done.bundles += u64::from(was_sent);
                let (now, mut held) = (Timestamp::now(), entry.clone());
                held.expires_at =
                    entry.expires_at.map(|end| if end <= now { now + LEAST_LATE_HOLD } else { end });
                self.hold(&held).map(|()| Some(entry))
            }
            Err(Error::Evidence(error @ (NotFound { .. } | Damaged { .. }))) => {
                done.problems.push(format!("the bundle {id} was not uploaded: {error}"));
                self.storage.waiting()?.bundle_delivered(id);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn record(&self, mut occurrence: NewOccurrence, done: &mut Synced) -> Result<Recorded, Error> {
        for cited in &mut occurrence.evidence {
            let Some(id) = cited.uri.strip_prefix(INCIDENT_URI_PREFIX) else { continue };
            let file = self.storage.locations.issue_file().map(|file| file.to_string_lossy().into_owned());
            let citer = Citer { store: self.store()?.store_id()?, file };
            // The bundle may be in the bucket alone. The occurrence is worth having either way.
            let _ = self.storage.archive().map(|archive| archive.cite(id, citer));
            let is_waiting = self.storage.waiting().is_ok_and(|waiting| waiting.has_bundle(id));
            let is_missing = || -> Result<bool, Error> {
                let shared = self.shared()?;
                self.storage.with_bucket(|| shared.contains(id).map(|is_there| !is_there))
            };
            if is_waiting || (self.storage.locations.shares_evidence() && is_missing()?) {
                // The occurrence is worth having even when its bundle has been lost.
                cited.expired |= self.send_bundle(id, done)?.is_none() && is_missing()?;
            }
        }
        Ok(self.store()?.record(occurrence)?)
    }

    fn upload(&self, id: &str) -> Result<(Entry, bool), Error> {
        let (shared, bundle) =
            (self.shared()?, self.storage.archive()?.open(format!("{INCIDENT_URI_PREFIX}{id}"))?);
        Ok((bundle.entry().clone(), self.storage.with_bucket(|| shared.upload(&bundle))?))
    }

    fn hold(&self, entry: &Entry) -> Result<(), Error> {
        let (shared, owner) = (self.shared()?, self.store()?.store_id()?);
        self.storage.with_bucket(|| shared.hold(entry, &owner))?;
        self.storage.waiting().map(|waiting| waiting.bundle_delivered(&entry.id)).unwrap_or_default();
        Ok(())
    }
}

fn opened<T>(cell: &OnceCell<T>, open: impl FnOnce() -> Result<T, Error>) -> Result<&T, Error> {
    match cell.get() {
        Some(value) => Ok(value),
        None => open().map(|value| cell.get_or_init(|| value)),
    }
}
