//! The crate through its public interface.
#![allow(clippy::unwrap_used)]

mod bad_input;
mod dumps;
mod exports;
mod pprof;
mod relatives;
mod samples;
mod saved_forms;
mod stacks;
mod text_profiles;
mod v8;
mod weights;
