//! What went on on a process's sockets. No payload is read: a message is *unanswered* while nothing has come back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Sums over the looks that were taken at a process's sockets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Traffic {
    /// How many looks.
    pub looks: u32,
    /// The time from the first to the last.
    pub seconds: f64,
    /// Its listeners, and the peers that it connects to.
    pub links: Vec<Link>,
}

/// All the connections that came in at one address, or that went out to one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Link {
    /// An address and a port, or the name of a Unix socket.
    pub address: String,
    /// Whether the process listens there.
    pub is_inbound: bool,
    /// Whether the kernel told when each end last spoke. For Unix sockets it does not.
    pub is_timed: bool,
    /// The requests that were seen to be sent. Connections that fell between two looks are missed.
    pub calls: u64,
    /// The connections that waited to be accepted, summed over the looks.
    pub queued: u64,
    /// The looks at which any did.
    pub looks_queued: u32,
    /// The unanswered requests, summed over the looks.
    pub unanswered: u64,
    /// The sum of their ages.
    pub unanswered_seconds: f64,
    /// The greatest of them.
    pub longest_seconds: f64,
}

/// A process at the other end of a [`Link`], which was followed there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peer {
    /// The link's address.
    pub address: String,
    /// The process that holds the other end of the oldest request, or else the listener, where that can be seen.
    pub pid: Option<u32>,
    /// The kernel's name for it.
    pub name: Option<String>,
    /// The port that this request came from, by which a remote peer knows it.
    pub client_port: Option<u16>,
    /// Whether the following has ended.
    pub is_over: bool,
    /// All that was seen of the listener's service.
    pub recording: Option<crate::Recording>,
    /// All that was done to it.
    pub touched: Vec<String>,
    /// Why a process on this machine was not watched.
    pub refusal: Option<String>,
}

impl Traffic {
    /// Whether there is no link.
    pub fn is_empty(&self) -> bool {
        self.links.is_empty()
    }
}
