//! Tests that drive the built binary, against real processes, each in a home of its own.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

#[macro_use]
mod sandbox;
mod workload;

mod advice;
mod companions;
mod containers;
mod cpu;
mod evidence;
mod grouping;
mod replay;
mod reports;
mod symptoms;
mod targets;
