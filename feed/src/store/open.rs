//! From a path to connections on a private file of the current format.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};

use crate::error::{Failure, NOT_SQLITE, Outcome};

pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(20);
const LOCK_RETRY: Duration = Duration::from_millis(1);

/// Entry `n` takes a store from format `n` to `n + 1`.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql")];
pub(crate) const SCHEMA_VERSION: u32 = MIGRATIONS.len() as u32;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"mfed");

/// Expands a leading `~`. Being absolute, the result is never one of SQLite's special names.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => std::path::absolute(home.join(rest)),
        _ => std::path::absolute(path),
    }
}

/// Creates an empty file if there is none. SQLite would make it readable by everybody.
pub(super) fn create(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    let _guard = DESCRIPTOR.lock().unwrap_or_else(PoisonError::into_inner);
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).map(drop) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

/// Held while `create` has the file open: closing it would release the locks of another thread's connection.
static DESCRIPTOR: Mutex<()> = Mutex::new(());

pub(super) fn connect(path: &Path) -> Outcome<Connection> {
    let found = {
        let _guard = DESCRIPTOR.lock().unwrap_or_else(PoisonError::into_inner);
        fs::metadata(path)?
    };
    if !found.is_file() {
        return Err(Failure::Foreign("it is not a regular file"));
    }
    // To SQLite, a single byte is an empty database.
    if found.len() == 1 {
        return Err(Failure::Foreign(NOT_SQLITE));
    }
    let mut connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_handler(Some(retry_lock))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY")?;
    Ok(connection)
}

/// SQLite's own handler backs off to 100 ms, which would delay a woken pull behind a busy publisher.
fn retry_lock(tries: i32) -> bool {
    thread::sleep(LOCK_RETRY);
    LOCK_RETRY * tries.unsigned_abs() < LOCK_WAIT
}

/// The file's format; 0 for an empty database.
pub(super) fn version(connection: &Connection) -> Outcome<u32> {
    let (application, version, objects): (i32, u32, u32) = connection.query_row(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version",
        [],
        |row| row.try_into(),
    )?;
    match (application, version, objects) {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, 1..=SCHEMA_VERSION, _) => Ok(version),
        (APPLICATION_ID, 1.., _) => Err(Failure::Newer(version)),
        _ => Err(Failure::Foreign("it is a database of another kind")),
    }
}

/// Any number of processes may do this at once: the first does the work.
pub(super) fn upgrade(connection: &Connection, path: &Path) -> Outcome<()> {
    match version(connection)? {
        SCHEMA_VERSION => return Ok(()),
        0 => fs::set_permissions(path, Permissions::from_mode(0o600))?,
        _ => {}
    }
    for tries in 0.. {
        // Changing the journal mode can fail on a lock without asking the busy handler.
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && retry_lock(tries) => {
            }
            outcome => {
                outcome?;
                break;
            }
        }
    }
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    for migration in MIGRATIONS.iter().skip(version(connection)? as usize) {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", SCHEMA_VERSION)?;
    Ok(transaction.commit()?)
}
