//! Why the settings could not be read or changed. No message quotes a value: it could be a secret.

use std::io;
use std::path::PathBuf;

use crate::NoHome;

/// Something in the settings file is wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{line}: {} {problem}", file.display(), key.as_deref().unwrap_or("this line"))]
pub struct Mistake {
    /// The file.
    pub file: PathBuf,
    /// The line, from 1.
    pub line: usize,
    /// The dotted key on that line, if it has one.
    pub key: Option<String>,
    /// What is wrong with it.
    pub problem: String,
}

/// A change was refused, and nothing was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Refusal {
    #[error("no setting was given; name at least one")]
    Empty,
    #[error("refused: {} is named like a secret, and no tool reads or writes one", .refused_keys.join(", "))]
    SecretName { refused_keys: Vec<String> },
    #[error("refused: a tool may not change {}; it may change {}", .refused_keys.join(", "), .writable_keys.join(", "))]
    NotWritable { refused_keys: Vec<String>, writable_keys: Vec<&'static str> },
    #[error("{key} is not a setting; the nearest is {nearest}, and `monitor config get` lists them all")]
    UnknownKey { key: String, nearest: String },
    #[error("{key} {problem}")]
    InvalidValue { key: String, problem: String },
}

/// The settings could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum SettingsError {
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot read the settings in {}: {cause}; check the path and the file", file.display())]
    Read { file: PathBuf, cause: io::Error },
    #[error("cannot write the settings to {}: {cause}; the file is as it was", file.display())]
    Write { file: PathBuf, cause: io::Error },
    #[error(transparent)]
    NoHome(#[from] NoHome),
}
