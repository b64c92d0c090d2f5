//! The Monitor Protocol: a durable log that agents follow through cursors, and share out through leases.
//!
//! [`Feed`] is the synchronous core, on one SQLite file. [`serve`] puts it on HTTP, [`Feed::call_tool`] behind
//! an MCP server, and [`Client`] and [`watch`] speak to any server of the protocol.
//!
//! ```
//! use monitor_feed::{Feed, ISSUE_TYPES, ISSUES};
//! use serde_json::json;
//!
//! let folder = tempfile::tempdir()?;
//! let feed = Feed::open(&folder.path().join("feed.db"))?;
//! let (subscription, token) = feed.subscribe_local(ISSUES, "fixer")?;
//! feed.publish_once(ISSUES, "event-1", ISSUE_TYPES[0], "4f2a", json!({}), jiff::Timestamp::now())?;
//!
//! let page = feed.call("feeds/pull", json!({"subscription": subscription}), Some(&token));
//! assert_eq!(page.body["observations"][0]["subject"], "4f2a");
//!
//! feed.call("leases/claim", json!({"subscription": subscription, "subject": "4f2a"}), Some(&token));
//! assert_eq!(feed.lease_of("4f2a")?.map(|holder| holder.subscriber).as_deref(), Some("fixer"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bell;
mod cancel;
mod client;
mod error;
mod feed;
mod filter;
mod http;
mod local;
mod mcp;
mod observation;
mod params;
mod protocol;
mod reply;
mod store;
mod time;
mod token;
mod vocabulary;

pub use cancel::Cancel;
pub use client::{Client, Publication, WatchEnd, WatchOptions, ack, publish, watch, write_tools};
pub use error::Error;
pub use feed::{Appended, Feed};
pub use http::{Admin, Ready, ServeOptions, serve};
pub use local::{ISSUE_TYPES, ISSUES, LeaseHolder, Published};
pub use mcp::{ResourceSpec, ToolSpec, resource_templates, state_uri, tools};
pub use reply::Reply;
pub use vocabulary::{EXTENSION, PROTOCOL_VERSION};
