//! Recognises a store and brings it up to date.

use super::database::{Access, begin};
use super::failure::{PRIMARY, RIGHTS};
use super::session::Session;
use super::statements::Statements;
use crate::failure::Failure;
use crate::tables::Transaction;

/// Each takes the schema one version further. Append; never edit one that was released.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1.sql"),
    concat!(include_str!("migrations/2.sql"), include_str!("../tables/healthy.sql")),
];
pub(super) const VERSION: i64 = MIGRATIONS.len() as i64;

/// The version of a store that this monitor can use: 0 where there is none yet.
pub(super) fn version(session: &Session) -> Result<i64, Failure> {
    let statements = Statements::on(session);
    // The catalogue shows every table, so a role without rights does not take the store for a missing one.
    let sql = "SELECT count(*), count(*) FILTER (WHERE relname = 'store')
               FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
               WHERE nspname = 'monitor'";
    match statements.query(sql, &[])?.pop() {
        Some(row) if row.integer(0)? == 0 => Ok(0),
        Some(row) if row.integer(1)? == 1 => {
            let row = statements.query("SELECT version FROM monitor.store", &[])?.pop();
            supported(row.map(|row| row.integer(0)).transpose()?)
        }
        _ => Err(Failure::Foreign("its schema `monitor` holds another program's tables")),
    }
}

pub(super) fn supported(version: Option<i64>) -> Result<i64, Failure> {
    match version {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(version) if version > VERSION => Err(Failure::NewerSchema(version)),
        _ => Err(Failure::Damage("it has no schema version".to_owned())),
    }
}

/// One transaction under the writers' lock: of many racing hosts one migrates, and a crash changes nothing.
pub(super) fn migrate(session: &Session) -> Result<(), Failure> {
    let run = |sql: &str| session.ask(|client| client.batch_execute(sql));
    run(&begin(Access::Write, session))?;
    let from = version(session)?;
    if from == 0 {
        create_schema(session)?;
    }
    if from < VERSION {
        MIGRATIONS.iter().skip(from as usize).try_for_each(|sql| run(sql))?;
        run(&format!("UPDATE store SET version = {VERSION}"))?;
    }
    run("COMMIT")
}

/// Fails where [`migrate`] would be refused. It only asks.
pub(super) fn check_migration(session: &Session) -> Result<(), Failure> {
    check_encoding(session)?;
    if holds(session, "current_setting('transaction_read_only') = 'on'")? {
        return Err(Failure::Unfit("it is read-only", PRIMARY));
    }
    let may_create = match has_schema(session)? {
        true => "has_schema_privilege('monitor', 'CREATE') AND has_schema_privilege('monitor', 'USAGE')",
        false => "has_database_privilege(current_database(), 'CREATE')",
    };
    holds(session, may_create)?
        .then_some(())
        .ok_or(Failure::Unfit("the role may not create its tables", RIGHTS))
}

fn create_schema(session: &Session) -> Result<(), Failure> {
    check_encoding(session)?;
    // `IF NOT EXISTS` would ask for the right to create schemas even when an administrator has made this one.
    if !has_schema(session)? {
        session.ask(|client| client.batch_execute("CREATE SCHEMA monitor"))?;
    }
    Ok(())
}

fn check_encoding(session: &Session) -> Result<(), Failure> {
    let is_fit = holds(session, "current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')")?;
    is_fit
        .then_some(())
        .ok_or(Failure::Unfit("its encoding is not UTF8", "create a database with ENCODING 'UTF8'"))
}

fn has_schema(session: &Session) -> Result<bool, Failure> {
    holds(session, "EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'monitor')")
}

fn holds(session: &Session, condition: &str) -> Result<bool, Failure> {
    Ok(!Statements::on(session).query(&format!("SELECT 1 WHERE {condition}"), &[])?.is_empty())
}
