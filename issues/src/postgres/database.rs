//! The connection and its transactions.
//!
//! Writers take one advisory lock, and so run one after another as they do in SQLite. That makes the count of
//! a new fault exact, and the outbox's order the order of commits. Readers take no lock.

use std::cell::Cell;
use std::fmt;

use tokio_postgres::SimpleQueryMessage;

use super::session::Session;
use super::statements::Statements;
use super::{Server, schema};
use crate::Error;
use crate::failure::Failure;
use crate::tables::Tables;

/// "MNTR".
const WRITERS_LOCK: i64 = 0x4d4e_5452;
/// A host that freezes or is cut off while it holds the lock stops the others for this long.
const ABANDONED_AFTER_SECONDS: u32 = 10;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
}

pub(crate) struct Database {
    server: Server,
    /// Empty after a failure. The next transaction connects again.
    session: Cell<Option<Session>>,
}

impl Database {
    pub(crate) fn open(server: &Server) -> Result<Self, Error> {
        Self::connect(server, true).map(|(database, _)| database)
    }

    pub(crate) fn open_existing(server: &Server) -> Result<Option<Self>, Error> {
        Self::connect(server, false).map(|(database, existed)| existed.then_some(database))
    }

    /// `None` if the schema has yet to be created or migrated, and the role could do that.
    pub(crate) fn open_for_check(server: &Server) -> Result<Option<Self>, Error> {
        let open = || {
            let session = Session::open(server)?;
            if schema::version(&session)? < schema::VERSION {
                return schema::check_migration(&session).map(|()| None);
            }
            Ok(Some(Self { server: server.clone(), session: Cell::new(Some(session)) }))
        };
        open().map_err(|failure: Failure| failure.on(server))
    }

    pub(crate) fn read<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        self.transact(Access::Read, work).map_err(|failure| failure.on(&self.server))
    }

    pub(crate) fn write<T>(&self, work: impl FnOnce(&Tables) -> Result<T, Failure>) -> Result<T, Error> {
        self.transact(Access::Write, work).map_err(|failure| failure.on(&self.server))
    }

    fn connect(server: &Server, create: bool) -> Result<(Self, bool), Error> {
        let connect = || {
            let session = Session::open(server)?;
            let version = schema::version(&session)?;
            if version < schema::VERSION && (create || version > 0) {
                schema::migrate(&session)?;
            }
            Ok((Self { server: server.clone(), session: Cell::new(Some(session)) }, version > 0))
        };
        connect().map_err(|failure: Failure| failure.on(server))
    }

    /// A failure drops the session, which rolls the transaction back.
    fn transact<T>(
        &self,
        access: Access,
        work: impl FnOnce(&Tables) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let session = match self.session.take().map(|session| enter(access, session)) {
            // The server may have restarted, or closed the idle connection. Nothing has been changed yet.
            Some(Err(failure)) if failure.is_disconnection() => enter(access, Session::open(&self.server)?),
            None => enter(access, Session::open(&self.server)?),
            Some(outcome) => outcome,
        }?;
        let statements = Statements::on(&session);
        let outcome = work(&Tables(&statements))?;
        statements.commit()?;
        self.session.set(Some(session));
        Ok(outcome)
    }
}

/// Begins a transaction on a store that no newer monitor has migrated since it was opened.
fn enter(access: Access, session: Session) -> Result<Session, Failure> {
    let sql = format!("{}; SELECT version FROM monitor.store", begin(access, &session));
    let answers = session.ask(|client| client.simple_query(&sql))?;
    let version = answers.iter().rev().find_map(|answer| match answer {
        SimpleQueryMessage::Row(row) => row.try_get("version").ok()??.parse().ok(),
        _ => None,
    });
    schema::supported(version).map(|_| session)
}

pub(super) fn begin(access: Access, session: &Session) -> String {
    let settings = format!(
        "SET LOCAL search_path = monitor; SET LOCAL jit = off; SET LOCAL statement_timeout = {};
         SET LOCAL idle_in_transaction_session_timeout = '{ABANDONED_AFTER_SECONDS}s'",
        session.statement_deadline.as_millis()
    );
    match access {
        Access::Read => format!("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {settings}"),
        // At this level, statements after the lock see all that its last holder wrote. What is reported as
        // recorded is forgotten locally, so the commit must wait for the disk whatever the server prefers.
        Access::Write => format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {settings};
             SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off';
             SELECT pg_advisory_xact_lock({WRITERS_LOCK})"
        ),
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.server.fmt(f)
    }
}
