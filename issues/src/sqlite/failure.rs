//! From what SQLite and the file system say to what a user can act on.

use std::io;
use std::path::Path;

use rusqlite::{ErrorCode, ffi};

use super::database::LOCK_WAIT;
use super::schema;
use crate::Error;
use crate::failure::Failure;

pub(super) const NOT_SQLITE: &str = "it is not an SQLite database";

impl Failure {
    pub(super) fn at(self, path: &Path) -> Error {
        let (path, cause) = (path.to_owned(), self.to_string());
        match self {
            Self::Explained(error) => error,
            Self::Foreign(cause) => Error::Foreign { path, cause },
            Self::NewerSchema(found) => Error::NewerSchema { path, found, supported: schema::VERSION },
            Self::Damage(_) | Self::Json(_) => Error::Damaged { path, cause },
            _ if self.is_full() => Error::Full { path },
            Self::Io(_) | Self::Postgres(_) | Self::Silence(_) | Self::Login(_) | Self::Unfit(..) => {
                Error::Unavailable { path, cause }
            }
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => Error::Foreign { path, cause: NOT_SQLITE },
                Some(ErrorCode::DatabaseBusy) => Error::Busy { path, seconds: LOCK_WAIT.as_secs() },
                // The last two are a missing table and a value of the wrong type.
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::Unknown) | None => {
                    Error::Damaged { path, cause }
                }
                Some(_) => Error::Unavailable { path, cause },
            },
        }
    }

    pub(super) fn is_full(&self) -> bool {
        match self {
            Self::Io(cause) => {
                matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Sqlite(rusqlite::Error::SqliteFailure(cause, _)) => {
                cause.code == ErrorCode::DiskFull || cause.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE
            }
            _ => false,
        }
    }
}
