//! Finds expired bundles without looking at the others.
//!
//! Each bundle that can expire has an empty file, `.expiry/<hour>/<nanosecond>_<tree hash>`, both times
//! counted from 1970. The mark is made before the bundle appears, so none escapes expiry. A mark whose bundle
//! is gone, or was stored again with a later date, is deleted when it falls due.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::archive::is_id;
use crate::entry::ID_DIGITS;
use crate::error::failed;
use crate::{Archive, Entry, Error, disk};

const MARKS: &str = ".expiry";

/// A bundle whose time to live has run out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ExpiredBundle {
    /// For [`Archive::remove`].
    pub id: String,
    /// By which occurrences cite it.
    pub tree_hash: String,
}

impl Archive {
    /// The bundles that have expired by `now`, in the order of their ids. It removes none of them, but
    /// sweeps up after killed writers.
    pub fn expired(&self, now: Timestamp) -> Result<Vec<ExpiredBundle>, Error> {
        let (mut expired, mut stale) = (Vec::new(), Vec::new());
        for (mark, bundle) in self.due_marks(now)? {
            match self.has_expired(&bundle.id, now) {
                Some(true) => expired.push(bundle),
                Some(false) => stale.push((mark, bundle)),
                None => {}
            }
        }
        // While a writer is at work, a mark may belong to a bundle that is about to appear.
        if let Some(_alone) = self.sweep() {
            for (mark, _) in
                stale.iter().filter(|(_, bundle)| self.has_expired(&bundle.id, now) == Some(false))
            {
                let _ = fs::remove_file(mark);
                let _ = mark.parent().map(fs::remove_dir); // Succeeds only with the hour's last mark.
            }
        }
        expired.sort();
        expired.dedup();
        Ok(expired)
    }

    pub(crate) fn mark_expiry(&self, entry: &Entry) -> Result<(), Error> {
        let Some(end) = entry.expires_at else { return Ok(()) };
        let folder = self.dir().join(MARKS).join(hour_of(end).to_string());
        let mark = folder.join(format!("{}_{}", end.as_nanosecond(), entry.tree_hash));
        disk::create_private_folders(&folder).map_err(failed("create", &folder))?;
        match disk::write_private(&mark, b"") {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
            outcome => outcome.and_then(|()| disk::sync_folder(&folder)).map_err(failed("write", &mark)),
        }
    }

    fn due_marks(&self, now: Timestamp) -> Result<Vec<(PathBuf, ExpiredBundle)>, Error> {
        let names_in = |folder: &Path| disk::names_in(folder).map_err(failed("read", folder));
        let (marks, mut due) = (self.dir().join(MARKS), Vec::new());
        for hour in names_in(&marks)? {
            if hour.parse().is_ok_and(|hour: i64| hour <= hour_of(now)) {
                let folder = marks.join(hour);
                let names = names_in(&folder)?;
                due.extend(names.iter().filter_map(|name| Some((folder.join(name), due_bundle(name, now)?))));
            }
        }
        Ok(due)
    }

    /// The entry has the last word. Where it is damaged, the mark stands. `None` is for a newer monitor to say.
    fn has_expired(&self, id: &str, now: Timestamp) -> Option<bool> {
        let slot = self.slot(id);
        match Entry::read(&slot) {
            Ok(entry) => Some(entry.expires_at.is_some_and(|end| end <= now)),
            Err(Error::NewerSchema { .. }) => None,
            Err(_) => Some(slot.exists()),
        }
    }
}

fn due_bundle(mark: &str, now: Timestamp) -> Option<ExpiredBundle> {
    let (end, tree_hash) = mark.split_once('_')?;
    let id = tree_hash.get(..ID_DIGITS).filter(|id| is_id(id))?;
    (end.parse::<i128>().ok()? <= now.as_nanosecond())
        .then(|| ExpiredBundle { id: id.to_owned(), tree_hash: tree_hash.to_owned() })
}

fn hour_of(time: Timestamp) -> i64 {
    time.as_second().div_euclid(3_600)
}
