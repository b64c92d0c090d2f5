//! The feed as its clients see it, against the running binary.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

#[macro_use]
#[allow(dead_code, unused_macros, reason = "the command line's tests use the rest")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
#[allow(dead_code, reason = "the command line's tests use the rest")]
#[path = "../cli/workload.rs"]
mod workload;

mod running;
mod scene;
mod server;
mod shapes;

#[cfg(target_os = "linux")]
mod clocks;
mod commands;
mod conformance;
mod crashes;
mod filters;
#[cfg(target_os = "linux")]
mod incidents;
mod leases;
mod local;
mod mcp;
mod monitors;
mod relay;
mod subscriptions;
mod tools;
mod transport;
