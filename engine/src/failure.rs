//! The kinds of failure that a program can branch on.

use monitor_host::ProcessError;
use monitor_issues::Error as StoreError;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Error, Refusal, SettingsError};

/// A stable name for a kind of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// A store or a server cannot be reached or read.
    BackendUnavailable,
    /// What was asked for does not exist.
    NotFound,
    /// The request is wrong.
    InvalidArgument,
    /// The target may not be acted on.
    Refused,
    /// The system, or a tool, did not do what it was asked.
    UpstreamError,
}

impl Error {
    /// Its kind.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Remote(error) => error.kind(),
            _ if self.is_not_found() => ErrorKind::NotFound,
            Self::Process(ProcessError::Zombie { .. }) => ErrorKind::NotFound,
            Self::Protected { .. } => ErrorKind::Refused,
            Self::InvalidArgument(_)
            | Self::Ambiguous { .. }
            | Self::Codebase(_)
            | Self::Process(ProcessError::Thread { .. })
            | Self::Issues(StoreError::Ambiguous { .. } | StoreError::TextTooLong) => {
                ErrorKind::InvalidArgument
            }
            Self::Settings(SettingsError::Refused(_)) => ErrorKind::InvalidArgument,
            Self::Issues(_) | Self::Feed(_) | Self::Settings(_) | Self::NoHome(_) => {
                ErrorKind::BackendUnavailable
            }
            _ => ErrorKind::UpstreamError,
        }
    }

    /// Its facts, as a JSON object.
    pub fn detail(&self) -> Value {
        match self {
            Self::Remote(remote) => remote.detail(),
            Self::Limited(limitation) => json!(limitation),
            Self::Settings(SettingsError::Refused(Refusal::SecretName { refused_keys })) => {
                json!({"refused_keys": refused_keys})
            }
            Self::Settings(SettingsError::Refused(Refusal::NotWritable { refused_keys, writable_keys })) => {
                json!({"refused_keys": refused_keys, "writable_keys": writable_keys})
            }
            _ if self.kind() == ErrorKind::BackendUnavailable => json!({"tried": self.tried()}),
            _ => json!({}),
        }
    }

    /// The stores that were tried in vain.
    fn tried(&self) -> Vec<String> {
        match self {
            Self::Issues(StoreError::Unreachable { store, .. } | StoreError::Refused { store, .. }) => {
                vec![store.clone()]
            }
            Self::Issues(
                StoreError::Foreign { path, .. }
                | StoreError::NewerSchema { path, .. }
                | StoreError::Damaged { path, .. }
                | StoreError::Full { path }
                | StoreError::Busy { path, .. }
                | StoreError::Unavailable { path, .. },
            ) => vec![path.to_string_lossy().into_owned()],
            Self::Feed(error) => error.store().iter().map(|path| path.to_string_lossy().into()).collect(),
            _ => Vec::new(),
        }
    }
}
