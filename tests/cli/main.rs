//! Tests that drive the built binary, against real processes, each in a home of its own.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

#[macro_use]
mod sandbox;
mod agent;
mod screen;
mod watcher;
mod workload;

mod advice;
mod ask;
mod companions;
mod containers;
mod cpu;
mod deletion;
mod deployments;
mod evidence;
mod gates;
mod grouping;
mod harm;
mod leaks;
mod machine;
mod mcp;
mod mcp_actions;
mod mcp_evidence;
mod names;
mod recorders;
mod replay;
mod reports;
mod secrets;
mod servers;
mod settings;
mod surroundings;
mod symptoms;
mod targets;
mod teams;
mod toolsets;
mod top;
mod versions;
mod waiting;
mod watch;
mod watch_alerts;
mod webhooks;
mod window;
