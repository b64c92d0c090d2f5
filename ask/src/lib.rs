//! `monitor ask`: a model that answers from monitor's tools. Whatever the model is, its calls pass one toolbox,
//! which asks the user before any that writes.

mod api;
mod assistant;
mod commands;
mod connection;
mod conversation;
mod export;
mod grounding;
mod screen;
mod store;
mod toolbox;

use std::io;
use std::path::PathBuf;

pub use assistant::{Assistant, Card, Front};
pub use commands::{RELAY_COMMAND, relay};
pub use connection::{Connection, Via, Wishes};
pub use conversation::{Answer, Call, Conversation, Ending, Message, Outcome, Reported};
pub use export::{as_json, as_markdown, footer};
pub use store::{Store, Summary};
pub use toolbox::ALLOWABLE;

/// A question could not be asked, or a conversation not be read or kept.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum Error {
    #[error("no model is set up, and nothing was sent")]
    NotSetUp,
    #[error("{0}")]
    Setup(String),
    #[error("there is no conversation {0:?}; `monitor conversations list` shows them")]
    NotFound(String),
    #[error("there is no conversation to continue; ask without --continue")]
    NoneYet,
    #[error("{0:?} starts the ids of several conversations; give more of it")]
    Ambiguous(String),
    #[error("conversation {0} is in use by another `monitor ask`; end that first")]
    InUse(String),
    #[error(
        "{path:?} cannot be read ({why}), and is left as it is; `monitor conversations delete` removes it"
    )]
    Unreadable { path: PathBuf, why: String },
    #[error("{0:?} was written by a newer monitor; upgrade to read it")]
    Newer(PathBuf),
    #[error("cannot use {path:?}: {cause}; check its rights and the free space")]
    Disk { path: PathBuf, cause: io::Error },
    #[error("conversation {0} is too long to go on; start a new one")]
    Full(String),
    #[error(
        "the export would be over 8 MiB, and is never cut; the conversation's own file is in monitor's data folder"
    )]
    ExportTooLarge,
    #[error(transparent)]
    Engine(#[from] monitor_engine::Error),
    #[error(transparent)]
    Tools(#[from] monitor_mcp::Error),
}
