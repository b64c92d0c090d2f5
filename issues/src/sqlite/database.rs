//! The connection and its transactions.
//!
//! The database has a write-ahead log that is synced at each commit. A crash leaves `-wal` and `-shm` beside
//! it; the next open keeps what was committed there and drops the rest.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use super::{file, schema};
use crate::Error;
use crate::failure::Failure;
use crate::tables::Tables;

pub(super) const LOCK_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Database {
    connection: Connection,
    path: PathBuf,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let path = file::absolute(path)?;
        let connection = open_or_create(&path).map_err(|failure| failure.at(&path))?;
        Ok(Self { connection, path })
    }

    pub(crate) fn open_existing(path: &Path) -> Result<Option<Self>, Error> {
        let path = file::absolute(path)?;
        let connection = open_if_there(&path).map_err(|failure| failure.at(&path))?;
        Ok(connection.map(|connection| Self { connection, path }))
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        self.transact(TransactionBehavior::Deferred, work).map_err(|failure| failure.at(&self.path))
    }

    pub(crate) fn write<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        self.transact(TransactionBehavior::Immediate, work).map_err(|failure| failure.at(&self.path))
    }

    /// Writes the file anew and empties its log. Freed pages, and the index of words, keep old text until then.
    pub(crate) fn scrub(&self) -> Result<(), Error> {
        let scrub = || -> rusqlite::Result<bool> {
            self.connection.execute_batch(
                "INSERT INTO issue_words (issue_words) VALUES ('rebuild');
             PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY",
            )?;
            self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))
        };
        match scrub().map_err(|cause| Failure::from(cause).at(&self.path))? {
            true => Err(Error::Busy { path: self.path.clone(), seconds: LOCK_WAIT.as_secs() }),
            false => Ok(()),
        }
    }

    fn transact<T>(
        &self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Tables) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let transaction = Transaction::new_unchecked(&self.connection, behavior)?;
        // A newer monitor may have migrated the store since it was opened.
        schema::version(&transaction)?;
        let outcome = work(&Tables(&*transaction))?;
        transaction.commit()?;
        Ok(outcome)
    }
}

fn open_or_create(path: &Path) -> Result<Connection, Failure> {
    if !file::exists(path)? {
        file::create(path)?;
    }
    let (connection, version) = connect(path, "NORMAL")?;
    if version == 0 {
        file::make_private(path)?; // It may be an empty file that the user made.
        start_log(&connection)?;
    }
    if version < schema::VERSION {
        schema::migrate(&connection)?;
    }
    Ok(connection)
}

fn open_if_there(path: &Path) -> Result<Option<Connection>, Failure> {
    if !file::exists(path)? {
        return Ok(None);
    }
    let (connection, version) = match connect(path, "NORMAL") {
        // A full disk has no room for `-shm`. A connection that has the store to itself needs none.
        Err(failure) if failure.is_full() => connect(path, "EXCLUSIVE")?,
        outcome => outcome?,
    };
    if (1..schema::VERSION).contains(&version) {
        schema::migrate(&connection)?;
    }
    Ok((version > 0).then_some(connection))
}

fn connect(path: &Path, locking: &str) -> Result<(Connection, i64), Failure> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.pragma_update(None, "locking_mode", locking)?;
    let version = schema::version(&connection)?;
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY")?;
    Ok((connection, version))
}

/// SQLite does not wait for this lock by itself: it is taken while reading, where waiting could deadlock.
fn start_log(connection: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
