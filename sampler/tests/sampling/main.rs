//! The sampler against real processes.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod go;
mod memory;
mod profiles;
mod ptrace;
mod rights;
mod stacks;
mod symbols;
mod workshop;
