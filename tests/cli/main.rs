//! Tests that drive the built binary, against real processes, each in a home of its own.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

#[macro_use]
mod sandbox;
mod agent;
mod watcher;
mod workload;

mod advice;
mod companions;
mod containers;
mod cpu;
mod evidence;
mod grouping;
mod machine;
mod mcp;
mod mcp_actions;
mod replay;
mod reports;
mod servers;
mod settings;
mod surroundings;
mod symptoms;
mod targets;
mod teams;
mod toolsets;
mod watch;
mod watch_alerts;
