//! What a thread waits for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a thread is doing, as the kernel sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "on", rename_all = "snake_case")]
pub enum Wait {
    /// It runs, or is ready to.
    Nothing,
    /// A mutex that names its owner.
    Mutex {
        /// The thread that holds it. It may have ended.
        owner: u32,
    },
    /// The end of another thread.
    Join {
        /// That thread.
        thread: u32,
    },
    /// A lock, condition or queue, with no timeout and no known owner.
    Futex,
    /// The same with a timeout, or one that another process can end.
    TimedFutex,
    /// A file lock that another process holds.
    FileLock {
        /// The file.
        path: String,
    },
    /// A disk or a network file system; it cannot be interrupted.
    Disk,
    /// A signal or a debugger stopped it.
    Stopped,
    /// The next connection.
    Accept,
    /// Any of many descriptors, as an event loop does.
    Poll,
    /// A connection that it accepted.
    Client {
        /// Whether it waits for room, and not for data.
        is_writing: bool,
    },
    /// A connection that it made.
    Socket {
        /// The address of the other end, as in a [`Link`](crate::Link).
        peer: String,
        /// Whether it waits to connect or for room, and not for data.
        is_writing: bool,
    },
    /// A pipe, a pair of sockets or a terminal.
    Pipe {
        /// What its descriptor leads to.
        name: String,
        /// Whether it waits for room, and not for data.
        is_writing: bool,
    },
    /// The end of a child process.
    Child,
    /// The end of a sleep.
    Timer,
    /// A signal, or some other event.
    Event,
    /// It could not be read, or only a stack can tell.
    #[serde(other)]
    Unknown,
}

impl Wait {
    /// The text in it that came from the target.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::FileLock { path: text }
            | Self::Socket { peer: text, .. }
            | Self::Pipe { name: text, .. } => Some(text),
            _ => None,
        }
    }

    pub(crate) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::FileLock { path: text }
            | Self::Socket { peer: text, .. }
            | Self::Pipe { name: text, .. } => Some(text),
            _ => None,
        }
    }
}
