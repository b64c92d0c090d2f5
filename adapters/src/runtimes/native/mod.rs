//! Native code, and the system's profilers that every runtime falls back on.

#[cfg(target_os = "linux")]
pub(crate) mod jit_names;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub(crate) use linux::{LAST_RESORTS, PROFILERS, following};
#[cfg(target_os = "macos")]
pub(crate) use macos::{LAST_RESORTS, PROFILERS};

use crate::runtimes::{EntryPoint, Runtime};

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "native",
    heap: monitor_model::HeapHabit::Exact,
    executable_is_own: true,
    recognises: |_| true,
    entry_point: |_| EntryPoint::default(),
    profilers: &[],
};
