//! Replaces a file in one step, with one writer at a time.
//!
//! The new content is synced beside the file and renamed over it, so a reader or a crash sees the old settings
//! or the new ones. A crash can leave a hidden temporary file.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_model::Window;

const PATIENCE: Duration = Duration::from_secs(20);
const MOST_LINKS: usize = 40;

/// The right to replace a file.
pub(crate) struct Held {
    file: PathBuf,
    folder: PathBuf,
    _lock: File,
}

impl Held {
    pub(crate) fn lock(path: &Path) -> io::Result<Self> {
        let file = behind_links(path);
        let is_other = file.metadata().is_ok_and(|found| !found.is_file());
        let (Some(folder), Some(name), false) =
            (file.parent().map(PathBuf::from), file.file_name(), is_other)
        else {
            return Err(io::Error::other("it is not a regular file"));
        };
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        // The file itself cannot carry the lock, because each change replaces it.
        let lock_path = folder.join(format!(".{}.lock", name.display()));
        let lock = open_lock(&lock_path, &file)?;
        let wait = Window::of(PATIENCE);
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { file, folder, _lock: lock }),
                Err(TryLockError::WouldBlock) if wait.wait(Duration::from_millis(5)) => {}
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another monitor is changing it"));
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    /// Only its owner can read the new file, since a URL in it may hold a credential.
    pub(crate) fn replace(self, content: &[u8]) -> io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(&self.folder)?;
        give_to_owner(new.as_file(), &self.file);
        new.write_all(content)?;
        new.as_file().sync_all()?;
        new.persist(&self.file)?;
        // The change has been made, whether or not this file system can sync a folder.
        let _ = File::open(&self.folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

/// Only a lock that is made here changes owner: one that is there already could be a link to any file.
fn open_lock(path: &Path, settings: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // Opening a FIFO for writing alone would wait for a reader.
    options.read(true).write(true).mode(0o600);
    match options.clone().create_new(true).open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => options.open(path),
        made => made.inspect(|lock| give_to_owner(lock, settings)),
    }
}

/// A change under sudo must not take the settings from their owner. Only root can do this, or needs to.
fn give_to_owner(new: &File, settings: &Path) {
    if let Ok(old) = settings.metadata() {
        let _ = fchown(new, Some(old.uid()), Some(old.gid()));
    }
}

/// The file that `path` leads to, even if it does not exist yet.
fn behind_links(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.into()), follow).take(MOST_LINKS).last().unwrap_or_else(|| path.into())
}
