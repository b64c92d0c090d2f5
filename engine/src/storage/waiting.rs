//! What has yet to reach its store or its receiver. Each is put here before the first attempt and taken away after the
//! last, so a crash can only make it be sent again, which the stores take once.
//!
//! ```text
//! waiting/bundles/<id>                      empty: the bundle itself is in the archive
//! waiting/occurrences/<nanosecond>-….json   locked by the process that is delivering it
//! waiting/posts/<receiver>/….json           the same, for webhooks
//! ```

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use monitor_issues::NewOccurrence;
use monitor_model::{mask_json, read_capped};
use serde::{Deserialize, Serialize};

use crate::Error;

const SCHEMA_VERSION: u64 = 1;
pub(super) const MAX_BYTES: u64 = 16 << 20;
const EXTENSION: &str = ".json";

/// An occurrence, and where it is going.
#[derive(Serialize, Deserialize)]
pub(super) struct WaitingOccurrence {
    schema_version: u64,
    /// The issue store's file. `None` is a server, whose URL is not kept: it may be corrected meanwhile.
    pub(super) issue_file: Option<PathBuf>,
    pub(super) occurrence: NewOccurrence,
}

impl WaitingOccurrence {
    pub(super) fn new(occurrence: NewOccurrence, issue_file: Option<PathBuf>) -> Self {
        Self { schema_version: SCHEMA_VERSION, issue_file, occurrence }
    }

    /// The error says why the file is no pending, and what to do.
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let damaged =
            |cause: &dyn std::fmt::Display| format!("cannot read {path:?}: {cause}; restore or delete it");
        let bytes = File::open(path)
            .and_then(|file| read_capped(file, MAX_BYTES))
            .map_err(|cause| damaged(&cause))?;
        let document: serde_json::Value = serde_json::from_slice(&bytes).map_err(|cause| damaged(&cause))?;
        if document["schema_version"].as_u64().is_some_and(|version| version > SCHEMA_VERSION) {
            return Err(format!("a newer monitor wrote {path:?}; deliver it with that one"));
        }
        serde_json::from_value(document).map_err(|cause| damaged(&cause))
    }
}

/// The right to deliver something. Dropping it leaves that waiting.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    locked: File,
}

impl Claim {
    /// `None` while another process has it, and once that has delivered it.
    pub(super) fn take(path: &Path) -> Option<Self> {
        let locked = File::open(path).ok()?;
        let is_taken = matches!(locked.try_lock(), Err(fs::TryLockError::WouldBlock));
        (!is_taken && path.exists()).then(|| Self { path: path.to_owned(), locked })
    }

    /// Whether it still waits, and has not been deleted.
    pub fn is_wanted(&self) -> bool {
        self.path.exists()
    }

    /// Ends its wait.
    pub fn delivered(self) {
        // If it stays, it is sent once more and counted as already recorded.
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the descriptor.
        let _ = self.locked.unlock();
    }
}

pub(super) struct Waiting {
    bundles: PathBuf,
    occurrences: PathBuf,
}

impl Waiting {
    pub(super) fn at(folder: &Path) -> Self {
        Self { bundles: folder.join("bundles"), occurrences: folder.join("occurrences") }
    }

    pub(super) fn add_bundle(&self, id: &str) -> Result<(), Error> {
        put(&self.bundles, |_| id.to_owned(), b"").map(drop)
    }

    pub(super) fn has_bundle(&self, id: &str) -> bool {
        self.bundles.join(id).exists()
    }

    pub(super) fn bundle_delivered(&self, id: &str) {
        let _ = fs::remove_file(self.bundles.join(id));
    }

    /// Their ids.
    pub(super) fn bundles(&self) -> Result<Vec<String>, Error> {
        names_in(&self.bundles)
    }

    pub(super) fn add_occurrence(&self, pending: &WaitingOccurrence) -> Result<Claim, Error> {
        put_json(&self.occurrences, pending)
    }

    /// Their files, oldest first.
    pub(super) fn occurrences(&self) -> Result<Vec<PathBuf>, Error> {
        json_files(&self.occurrences)
    }
}

/// Adds a document that sorts after those before it.
pub(super) fn put_json(folder: &Path, document: &impl Serialize) -> Result<Claim, Error> {
    let name = |unique: &str| format!("{:020}-{unique}{EXTENSION}", Timestamp::now().as_nanosecond());
    put(folder, name, mask_json(&serde_json::to_string(document)?).as_bytes())
}

/// Oldest first.
pub(super) fn json_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let names = names_in(folder)?.into_iter().filter(|name| name.ends_with(EXTENSION));
    Ok(names.map(|name| folder.join(name)).collect())
}

/// Makes a private file appear whole, already locked, and on the disk.
fn put(folder: &Path, name: impl FnOnce(&str) -> String, content: &[u8]) -> Result<Claim, Error> {
    let put = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut draft = tempfile::Builder::new().prefix(".").tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.as_file().sync_all()?;
        let _ = draft.as_file().try_lock(); // Some network file systems have no locks.
        let unique = draft.path().file_name().unwrap_or_default().to_string_lossy();
        let path = folder.join(name(unique.trim_start_matches('.')));
        let locked = draft.persist(&path)?;
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(Claim { path, locked })
    };
    put().map_err(|cause| Error::unwritable(folder, cause))
}

/// In order, and without drafts.
pub(super) fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let name = |item: io::Result<fs::DirEntry>| Ok(item?.file_name().to_string_lossy().into_owned());
    let mut names: Vec<_> = match fs::read_dir(folder).and_then(|items| items.map(name).collect()) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        outcome => outcome.map_err(|cause| Error::unreadable(folder, cause))?,
    };
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}
