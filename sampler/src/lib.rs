//! The built-in Linux profiler. It samples any running process, unwinds its stacks and names their
//! frames, with no other tool installed. On other systems the crate is empty.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use monitor_host::Process;
//! use monitor_model::Window;
//! use monitor_sampler::{Event, sample};
//!
//! let process = Process::open(4242)?;
//! let sampled = sample(&process, Event::Cpu, &Window::of(Duration::from_secs(3)))?;
//! println!("{} samples", sampled.profile.samples());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg(target_os = "linux")]

mod binary;
mod denial;
#[cfg(fuzzing)]
pub mod fuzzing;
mod go;
mod module;
mod perf;
mod proc;
mod ptrace;
mod recorder;
mod registers;
mod space;
mod symbols;
mod unwind;

use monitor_host::Process;
use monitor_model::{Limitation, Profile, Window};

pub use ptrace::{sample_by_ptrace, thread_stacks};

/// What to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// Time on a CPU, in nanoseconds.
    Cpu,
    /// Memory that was first touched in the window and is still held at its end, in bytes.
    PageFaults,
}

/// A profile, and what it lacks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sampled {
    /// Symbolized stacks. It is empty when the target did nothing.
    pub profile: Profile,
    /// What could not be seen or named. A window that was cut short is not listed here.
    pub limitations: Vec<Limitation>,
}

/// Samples every thread of `process` through perf events, which never stop it. Blocks until the window
/// ends or the target exits.
pub fn sample(process: &Process, event: Event, window: &Window) -> Result<Sampled, Limitation> {
    match event {
        Event::Cpu => perf::sample_cpu(process, window),
        Event::PageFaults => perf::sample_faults(process, window),
    }
}

/// Whether perf events can be opened here, or else the setting or capability that is missing.
pub fn availability() -> Result<(), Limitation> {
    perf::probe().map_err(|error| denial::of_perf(&error))
}
