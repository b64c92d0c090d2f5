//! Each runtime's profilers, on real processes.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod jvm;
mod python;
mod stage;
