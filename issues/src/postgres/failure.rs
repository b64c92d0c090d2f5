//! From what PostgreSQL and the network say to what a user can act on.

use std::error::Error as _;
use std::io;

use super::{Server, schema};
use crate::Error;
use crate::failure::Failure;

const LOGIN: &str =
    "check the user, the password and the TLS settings, in the URL, the PG* variables or ~/.pgpass";
const TLS: &str =
    "check sslmode, and that sslrootcert signed a certificate that has the host as an alternative name";
const DATABASE: &str = "create the database, or correct its name in the URL";
pub(super) const RIGHTS: &str = "grant the role the privileges in docs/teams.md";
pub(super) const PRIMARY: &str = "point the URL at the primary server";
const ROOM: &str = "give the server more disk, memory or connections, and try again";
const LOG: &str = "see the server's log";

impl Failure {
    pub(super) fn on(self, server: &Server) -> Error {
        let store = server.to_string();
        let cause = if let Self::Postgres(error) = &self { cause_of(error) } else { self.to_string() };
        let remedy = match self {
            Self::Explained(error) => return error,
            Self::Foreign(cause) => return Error::Foreign { path: store.into(), cause },
            Self::NewerSchema(found) => {
                return Error::NewerSchema { path: store.into(), found, supported: schema::VERSION };
            }
            Self::Damage(_) | Self::Json(_) => return Error::Damaged { path: store.into(), cause },
            Self::Login(_) => LOGIN,
            Self::Unfit(_, remedy) => remedy,
            Self::Postgres(error) if is_tls(&error) => TLS,
            Self::Postgres(error) if !is_disconnection(&error) => {
                match error.code().map(|state| state.code()) {
                    Some("57014" | "55P03") => {
                        let seconds = server.statement_deadline.as_secs_f64().ceil() as u64;
                        return Error::Busy { path: store.into(), seconds };
                    }
                    // A missing table or column, or corrupt data.
                    Some("42P01" | "42703" | "XX001" | "XX002") => {
                        return Error::Damaged { path: store.into(), cause };
                    }
                    Some("3D000") => DATABASE,
                    // The second is a schema that the role may not use.
                    Some("42501" | "3F000") => RIGHTS,
                    Some("25006") => PRIMARY,
                    Some(code) if code.starts_with("53") => ROOM,
                    Some(code) if !code.starts_with("28") => LOG,
                    _ => LOGIN,
                }
            }
            Self::Postgres(_) | Self::Silence(_) | Self::Io(_) | Self::Sqlite(_) => {
                return Error::Unreachable { store, cause };
            }
        };
        Error::Refused { store, cause, remedy }
    }

    pub(super) fn is_disconnection(&self) -> bool {
        matches!(self, Self::Postgres(error) if is_disconnection(error))
    }
}

/// The server's message alone: its details can quote stored values.
pub(super) fn cause_of(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(reported), _) => reported.message().to_owned(),
        (None, Some(source)) => format!("{error}: {source}"),
        (None, None) => error.to_string(),
    }
}

pub(super) fn is_tls(error: &tokio_postgres::Error) -> bool {
    io_cause(error).and_then(io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
}

fn is_disconnection(error: &tokio_postgres::Error) -> bool {
    // A broken connection, a server that stops or starts, and a transaction that it gave up on.
    let ended = |code: &str| ["08", "57P", "25P03"].iter().any(|start| code.starts_with(start));
    error.is_closed() || io_cause(error).is_some() || error.code().is_some_and(|state| ended(state.code()))
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}
