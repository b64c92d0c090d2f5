//! A failure inside a transaction, before it is put in the user's terms.

use std::io;

use crate::Error;

/// It does not know where the store is. Each database turns it into an [`Error`] that does.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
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
