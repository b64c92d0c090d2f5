//! The database's file, made private before SQLite sees it. SQLite gives `-wal` and `-shm` the same mode.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::failure::NOT_SQLITE;
use crate::failure::Failure;
use crate::{Error, Server};

/// Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's too. So only the
/// creator opens the file itself, and no other thread sees the file until it has closed it.
static CREATING: Mutex<()> = Mutex::new(());

/// An absolute path, so that SQLite cannot take it for `:memory:` or a `file:` URI.
pub(super) fn absolute(path: &Path) -> Result<PathBuf, Error> {
    if Server::is_url(&path.to_string_lossy()) {
        return Err(Error::NotAPath);
    }
    std::path::absolute(path).map_err(|cause| Failure::from(cause).at(path))
}

/// Whether there is a file that could be a database.
pub(super) fn exists(path: &Path) -> Result<bool, Failure> {
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    match path.metadata() {
        Ok(found) if !found.is_file() => Err(Failure::Foreign("it is not a regular file")),
        // SQLite would take a file of one byte for an empty one, and write over it.
        Ok(found) if found.len() == 1 => Err(Failure::Foreign(NOT_SQLITE)),
        Ok(_) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

pub(super) fn create(path: &Path) -> io::Result<()> {
    let _alone = CREATING.lock().unwrap_or_else(PoisonError::into_inner);
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match DirBuilder::new().mode(0o700).create(folder) {
            Ok(()) => fs::set_permissions(folder, Permissions::from_mode(0o700))?,
            Err(_) if folder.is_dir() => {}
            Err(cause) => return Err(cause),
        }
    }
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
        Ok(_) => make_private(path),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(cause) => Err(cause),
    }
}

pub(super) fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(0o600))
}
