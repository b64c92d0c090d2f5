//! Recognises a store and brings it up to date.

use rusqlite::{Connection, Transaction, TransactionBehavior};

use crate::failure::Failure;

/// Each takes the schema one version further. Append; never edit one that was released.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    concat!(include_str!("migrations/2.sql"), include_str!("../tables/healthy.sql")),
];
pub(super) const VERSION: i64 = MIGRATIONS.len() as i64;
/// "MNTR", in the header of every store.
const APPLICATION_ID: i64 = 0x4d4e_5452;

/// The version of a store that this monitor can use: 0 for a database that holds nothing yet.
pub(super) fn version(connection: &Connection) -> Result<i64, Failure> {
    // One statement, so that another process's migration is seen whole or not at all.
    let found = connection
        .prepare_cached(
            "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
             FROM pragma_application_id, pragma_user_version",
        )?
        .query_row([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
    match found {
        (0, 0, false) => Ok(0),
        (APPLICATION_ID, version @ 1..=VERSION, true) => Ok(version),
        (APPLICATION_ID, version, _) if version > VERSION => Err(Failure::NewerSchema(version)),
        (APPLICATION_ID, version, _) => {
            Err(Failure::Damage(format!("it has no schema of version {version}")))
        }
        _ => Err(Failure::Foreign("it is another program's SQLite database")),
    }
}

/// One transaction under the write lock: of many racing processes one migrates, and a crash changes nothing.
pub(super) fn migrate(connection: &Connection) -> Result<(), Failure> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let from = version(&transaction)?;
    if from < VERSION {
        MIGRATIONS.iter().skip(from as usize).try_for_each(|sql| transaction.execute_batch(sql))?;
        transaction.execute_batch(&format!(
            "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
        ))?;
    }
    Ok(transaction.commit()?)
}
