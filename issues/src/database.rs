//! The two databases, behind the same two calls.

use crate::failure::Failure;
use crate::tables::Tables;
use crate::{Error, postgres, sqlite};

#[derive(Debug)]
pub(crate) enum Database {
    Sqlite(sqlite::Database),
    Postgres(Box<postgres::Database>),
}

impl Database {
    /// Runs `work` on one unchanging view of the store. It waits for no writer.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        match self {
            Self::Sqlite(database) => database.read(work),
            Self::Postgres(database) => database.read(work),
        }
    }

    /// Runs `work` as the only writer, and keeps all of its changes or none.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        match self {
            Self::Sqlite(database) => database.write(work),
            Self::Postgres(database) => database.write(work),
        }
    }
}
