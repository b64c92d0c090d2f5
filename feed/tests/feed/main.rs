//! The feed, as its clients and callers see it.

#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

mod commands;
mod conformance;
mod filters;
mod leases;
mod local;
mod mcp;
mod monitors;
mod scene;
mod server;
mod shapes;
mod storage;
mod subscriptions;
mod transport;
