//! A failure inside a transaction, before it is put in the user's terms.

use std::io;
use std::time::Duration;

use crate::Error;

/// It does not know where the store is. Each database turns it into an [`Error`] that does.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Postgres(#[from] tokio_postgres::Error),
    #[error("no answer within {:.1} s", .0.as_secs_f64())]
    Silence(Duration),
    #[error("{0}")]
    Login(String),
    /// A cause and its remedy.
    #[error("{0}")]
    Unfit(&'static str, &'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Explained(#[from] Error),
    #[error("{0}")]
    Damage(String),
    #[error("{0}")]
    Foreign(&'static str),
    #[error("schema version {0}")]
    NewerSchema(i64),
}
