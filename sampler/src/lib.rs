//! The built-in Linux profiler. It samples any running process, unwinds its stacks and names their
//! frames, with no other tool installed. On other systems the crate is empty.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use monitor_host::Process;
//! use monitor_model::Window;
//! use monitor_sampler::Method;
//!
//! let process = Process::open(4242)?;
//! let mut sampler = Method::PerfCpu.open(&process, &Window::endless())?;
//! let sampled = sampler.sample(&Window::of(Duration::from_secs(3)))?;
//! println!("{} samples", sampled.profile.samples());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![cfg(target_os = "linux")]

mod binary;
mod denial;
mod exports;
#[cfg(fuzzing)]
pub mod fuzzing;
mod go;
mod module;
mod perf;
mod proc;
mod ptrace;
mod reading;
mod recorder;
mod registers;
mod space;
mod symbols;
mod unwind;
mod waiting;

use monitor_host::Process;
use monitor_model::{Limitation, Profile, Window};

pub use crate::exports::Exports;
pub use crate::go::{GoAllocations, go_calls_c, go_http_descriptors};
pub use crate::perf::{Held, Made, Register, values_at_writes};
pub use crate::reading::{FrameReader, RawFrame, ReadFrame};
pub use crate::symbols::of_file::frames_in_file;

/// What to sample, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Time on a CPU, in nanoseconds, through perf events. It stops nothing.
    PerfCpu,
    /// Memory that was first touched since the start and is still held, in bytes, through perf events.
    PerfPageFaults,
    /// What was made since the start and is still there, through hardware breakpoints.
    Kept(Made),
    /// Time on a CPU where perf events are denied, by stopping each running thread for an instant. This is
    /// attaching. While it samples, a `wait` on the target from this process would see its stops.
    Ptrace,
    /// One stack of each thread that is not running, also listed in the profile's tasks. It stops nothing.
    WaitingStacks,
    /// A Go program's goroutines, each under the place that started it. It stops nothing.
    Goroutines,
}

/// A sampler at work on one process. Dropping it lets go of that.
pub trait Sampler {
    /// Samples until `by` ends or the target exits, and returns all that it has seen since it was opened.
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation>;
}

impl Method {
    /// Starts on `process`. Cutting `patience` hurries it.
    pub fn open(self, process: &Process, patience: &Window) -> Result<Box<dyn Sampler>, Limitation> {
        denial::check_processor()?;
        Ok(match self {
            Self::PerfCpu => Box::new(perf::CpuSampler::open(process, patience)?),
            Self::PerfPageFaults => Box::new(perf::FaultSampler::open(process, patience)?),
            Self::Kept(made) => Box::new(perf::KeptSampler::open(process, made, patience)?),
            Self::Ptrace => Box::new(ptrace::PtraceSampler::open(process)?),
            Self::WaitingStacks => Box::new(waiting::StackSampler::open(process)?),
            Self::Goroutines => Box::new(go::GoroutineSampler::open(process)?),
        })
    }
}

/// [`Method::PerfCpu`], or else [`Method::Kept`] of what is `made`, with a runtime's frames named by `reader`.
pub fn open_reading(
    process: &Process,
    made: Option<Made>,
    reader: Box<dyn FrameReader>,
    patience: &Window,
) -> Result<Box<dyn Sampler>, Limitation> {
    denial::check_processor()?;
    Ok(match made {
        None => Box::new(perf::CpuSampler::open(process, patience)?.reading(reader)),
        Some(made) => Box::new(perf::KeptSampler::open(process, made, patience)?.reading(reader)),
    })
}

/// A profile, and what it lacks.
#[derive(Clone, Debug)]
pub struct Sampled {
    /// Symbolized stacks. It is empty when the target did nothing.
    pub profile: Profile,
    /// Of the methods that read threads or goroutines: where each has been since the sampler was opened.
    pub timeline: Option<Profile>,
    /// Whether they have had a look since the last time. A dear one is not taken every time.
    pub is_new: bool,
    /// What could not be seen or named. A window that was cut short is not listed here.
    pub limitations: Vec<Limitation>,
}

/// Whether perf events can be opened here, or else the setting or capability that is missing.
pub fn availability() -> Result<(), Limitation> {
    perf::probe().map_err(|error| denial::of_perf(&error))
}
