//! The host against real processes. Most of these tests need root, to change users and to make namespaces.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod files;
mod kill;
mod launch;
mod meter;
mod ports;
mod scan;
mod snapshot;
mod stage;
mod table;
