//! Bundles enter and leave the archive by one rename, through the folder `.tmp`.
//!
//! A killed process can leave a folder in `.tmp`, and an expiry mark for a bundle that is not there. Both
//! are invisible to readers. Whoever works in `.tmp` holds a shared lock on it, so one who gets the exclusive
//! lock knows that all it holds is abandoned.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use monitor_model::Stash;

use crate::disk::{self, FolderLock};
use crate::entry::{BUNDLE_FOLDER, ENTRY};
use crate::error::failed;
use crate::manifest::Contents;
use crate::{Archive, Entry, Error, folder};

const STAGING: &str = ".tmp";

impl Archive {
    /// Removes a bundle whole or not at all. Returns false if it was not there.
    pub fn remove(&self, id: &str) -> Result<bool, Error> {
        let id = match self.resolve(id) {
            Err(Error::NotFound { .. }) => return Ok(false),
            outcome => outcome?,
        };
        let _working = self.enter_staging()?;
        self.discard(&id)
    }

    /// `adopted_at` restarts the time to live of a bundle that was made elsewhere.
    pub(crate) fn store(&self, contents: Contents, adopted_at: Option<Timestamp>) -> Result<Stash, Error> {
        let _working = self.enter_staging()?;
        let staging = self.staging();
        let staged = tempfile::Builder::new()
            .prefix("new-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&staging)
            .and_then(|made| fs::set_permissions(made.path(), Permissions::from_mode(0o700)).map(|()| made))
            .map_err(failed("write in", &staging))?;
        let files = staged.path().join(BUNDLE_FOLDER);
        write_files(&files, contents).map_err(failed("write a bundle in", self.dir()))?;

        let mut bundle = folder::read(&files)?;
        let entry = &mut bundle.entry;
        let slot = self.slot(&entry.id);
        entry.bundle_path = slot.join(BUNDLE_FOLDER).to_string_lossy().into_owned();
        entry.cited_by = Some(Vec::new());
        if let Some(now) = adopted_at {
            let life = entry.expires_at.map(|end| end.duration_since(entry.created_at));
            entry.expires_at = life.and_then(|life| now.checked_add(life).ok());
        }
        if slot.exists() {
            match self.open_id(&entry.id) {
                Ok(stored) => return self.same_bundle(&stored, entry),
                // This whole copy takes the place of the damaged one, and keeps what was known of it.
                Err(Error::Damaged { .. } | Error::NotFound { .. }) => {
                    if let Some(old) = Entry::read(&slot).ok().filter(|old| old.tree_hash == entry.tree_hash)
                    {
                        *entry = Entry { expires_at: entry.expires_at, ..old };
                    }
                    self.discard(&entry.id)?;
                }
                Err(error) => return Err(error),
            }
        }
        entry.write(&staged.path().join(ENTRY))?;
        disk::sync_folder(staged.path()).map_err(failed("write", staged.path()))?;
        self.mark_expiry(entry)?;
        match fs::rename(staged.path(), &slot) {
            Ok(()) => drop(staged.keep()),
            Err(_) if slot.exists() => return self.same_bundle(&self.open_id(&entry.id)?, entry),
            Err(cause) => return Err(failed("create", &slot)(cause)),
        }
        disk::sync_folder(self.dir()).map_err(failed("write", self.dir()))?;
        Ok(bundle.stash())
    }

    /// Deletes what killed processes left in `.tmp`, unless somebody is at work there. Nobody can start
    /// while the returned lock is held.
    pub(crate) fn sweep(&self) -> Option<FolderLock> {
        let staging = self.staging();
        let alone = FolderLock::exclusive_if_free(&staging)?;
        for name in disk::names_in(&staging).unwrap_or_default() {
            // What cannot be deleted now harms nothing, and the next sweep tries again.
            let _ = fs::remove_dir_all(staging.join(name));
        }
        Some(alone)
    }

    fn staging(&self) -> PathBuf {
        self.dir().join(STAGING)
    }

    fn enter_staging(&self) -> Result<FolderLock, Error> {
        let staging = self.staging();
        disk::create_private_folders(&staging).map_err(failed("create", self.dir()))?;
        drop(self.sweep());
        FolderLock::shared(&staging).map_err(failed("lock", &staging))
    }

    /// Allocates nothing, so that it works on a full disk.
    fn discard(&self, id: &str) -> Result<bool, Error> {
        let slot = self.slot(id);
        let name = format!("old-{id}-{}-{}", std::process::id(), Timestamp::now().as_nanosecond());
        let discarded = self.staging().join(name);
        match fs::rename(&slot, &discarded) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(false),
            outcome => outcome.map_err(failed("remove", &slot))?,
        }
        fs::remove_dir_all(&discarded).map_err(failed("remove", &discarded))?;
        Ok(true)
    }

    fn same_bundle(&self, stored: &crate::Bundle, wanted: &Entry) -> Result<Stash, Error> {
        if stored.entry.tree_hash != wanted.tree_hash {
            let cause = std::io::Error::new(ErrorKind::AlreadyExists, "another bundle has the same id");
            return Err(failed("create", &self.slot(&wanted.id))(cause));
        }
        Ok(stored.stash())
    }
}

fn write_files(folder: &Path, contents: Contents) -> std::io::Result<()> {
    disk::create_private_folders(folder)?;
    contents.into_iter().try_for_each(|(name, bytes)| disk::write_private(&folder.join(name), &bytes))?;
    disk::sync_folder(folder)
}
