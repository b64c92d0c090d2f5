//! Private, durable files and folders, and locks on folders.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

const LOCK_WAIT: Duration = Duration::from_secs(30);

/// Makes `path` and any missing parent with mode 0700. Folders that exist keep their mode.
pub(crate) fn create_private_folders(path: &Path) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match DirBuilder::new().mode(0o700).create(folder) {
            Ok(()) => fs::set_permissions(folder, Permissions::from_mode(0o700))?,
            Err(_) if folder.is_dir() => continue,
            Err(cause) => return Err(cause),
        }
        folder.parent().map_or(Ok(()), sync_folder)?;
    }
    Ok(())
}

/// Writes a file with mode 0600 and waits until the disk has it.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// Makes the names in a folder durable, where the file system can.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    match File::open(path).and_then(|folder| folder.sync_all()) {
        Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        outcome => outcome,
    }
}

/// Opens a file without following a link or waiting on a FIFO.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    Ok(file)
}

/// The names in a folder. One that does not exist has none.
pub(crate) fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(folder) {
        Ok(items) => items.map(|item| Ok(item?.file_name().to_string_lossy().into_owned())).collect(),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(cause) => Err(cause),
    }
}

/// A lock on a folder. The kernel releases it when its holder is killed.
pub(crate) struct FolderLock(File);

impl FolderLock {
    pub(crate) fn shared(folder: &Path) -> io::Result<Self> {
        Self::wait(folder, File::try_lock_shared, LOCK_WAIT)
    }

    pub(crate) fn exclusive(folder: &Path) -> io::Result<Self> {
        Self::wait(folder, File::try_lock, LOCK_WAIT)
    }

    pub(crate) fn exclusive_if_free(folder: &Path) -> Option<Self> {
        Self::wait(folder, File::try_lock, Duration::ZERO).ok()
    }

    fn wait(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>, limit: Duration) -> io::Result<Self> {
        let (file, began) = (File::open(folder)?, Instant::now());
        loop {
            match lock(&file) {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(cause)) => return Err(cause),
                Err(TryLockError::WouldBlock) if began.elapsed() >= limit => {
                    return Err(io::Error::new(ErrorKind::TimedOut, "another monitor keeps it locked"));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the descriptor.
        let _ = self.0.unlock();
    }
}
