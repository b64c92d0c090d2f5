//! The Monitor Protocol: a durable log that agents follow through cursors, and share out through leases.
//!
//! [`Feed`] is the synchronous core, on one SQLite file. [`Socket`] puts it on HTTP, [`Feed::call_tool`] behind
//! an MCP server, and [`Client`] and [`watch`] speak to any server of the protocol.
//!
//! ```
//! use monitor_feed::{Event, Feed, ISSUE_TYPES, ISSUES};
//! use serde_json::json;
//!
//! let folder = tempfile::tempdir()?;
//! let feed = Feed::open(&folder.path().join("feed.db"))?;
//! let (subscription, token) = feed.subscribe_local(ISSUES, "fixer")?;
//! let (key, type_name, subject) = ("event-1".into(), ISSUE_TYPES[0].into(), "4f2a".into());
//! feed.publish_once(&[Event { key, type_name, subject, data: json!({}), time: jiff::Timestamp::now() }], None)?;
//!
//! let page = feed.call("feeds/pull", json!({"subscription": subscription}), Some(&token));
//! assert_eq!(page.body["observations"][0]["subject"], "4f2a");
//!
//! feed.call("leases/claim", json!({"subscription": subscription, "subject": "4f2a"}), Some(&token));
//! assert_eq!(feed.lease_of("4f2a")?.map(|holder| holder.subscriber).as_deref(), Some("fixer"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cancel;
mod client;
mod clock;
mod error;
mod feed;
mod filter;
mod http;
mod local;
mod mcp;
mod notes;
mod observation;
mod params;
mod protocol;
mod relay;
mod reply;
mod store;
mod time;
mod token;
mod vocabulary;
mod wakeups;

pub use cancel::Cancel;
pub use client::{
    Client, Publication, WatchEnd, WatchOptions, ack, http_agent, lease, publish, watch, write_tools,
};
pub use error::Error;
pub use feed::{Appended, Feed};
#[cfg(fuzzing)]
pub use http::fuzzing;
pub use http::{Admin, ServeOptions, Socket};
pub use local::{ISSUE_TYPES, ISSUES, LeaseHolder};
pub use mcp::{ResourceSpec, ToolSpec, resource_templates, tools};
pub use relay::{Bookmark, Event};
pub use reply::Reply;
pub use vocabulary::{EXTENSION, PROTOCOL_VERSION};
