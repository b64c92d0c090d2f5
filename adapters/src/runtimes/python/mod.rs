//! CPython, read from outside by py-spy. The target is never paused.

#[cfg(target_os = "linux")]
mod binaries;
#[cfg(target_os = "linux")]
mod callers;
#[cfg(target_os = "linux")]
mod census;
#[cfg(target_os = "linux")]
mod code;
#[cfg(target_os = "linux")]
mod containers;
#[cfg(target_os = "linux")]
mod cpu;
#[cfg(all(any(test, fuzzing), target_os = "linux"))]
pub(crate) mod damaged;
pub(crate) mod entry;
#[cfg(target_os = "linux")]
pub(crate) mod free_threaded;
#[cfg(target_os = "linux")]
mod futex;
#[cfg(target_os = "linux")]
mod interpreter;
#[cfg(target_os = "linux")]
mod layout;
#[cfg(target_os = "linux")]
pub(crate) mod locks;
#[cfg(target_os = "linux")]
mod makers;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod sources;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(target_os = "linux")]
mod suspended;
#[cfg(target_os = "linux")]
mod tasks;
#[cfg(target_os = "linux")]
mod writers;

use std::path::Path;

use monitor_host::Process;
#[cfg(target_os = "linux")]
use monitor_model::Signal;

use crate::runtimes::{Executable, Runtime, executable_name};
#[cfg(target_os = "linux")]
use crate::runtimes::{Opened, Profiler, Request};

#[cfg(target_os = "linux")]
const PROVIDER: &str = "py-spy";
#[cfg(target_os = "linux")]
pub(crate) const LIBRARY: &str = "libpython";

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "python",
    heap: monitor_model::HeapHabit::Exact,
    executable_is_own: false,
    recognises: |process| {
        is_interpreter(process)
            || process.libraries().iter().any(|it| is_libpython(it))
            || Executable::of(process).exports("_PyRuntime")
    },
    entry_point: entry::entry_point,
    profilers: &[
        #[cfg(target_os = "linux")]
        Profiler::outside("memory", "free_threaded", Signal::OnCpu, |request| {
            if_free_threaded(request, cpu::open)
        }),
        #[cfg(target_os = "linux")]
        Profiler::outside("memory", "stacks", Signal::Threads, |request| {
            if_free_threaded(request, stacks::open)
        }),
        #[cfg(target_os = "linux")]
        Profiler::outside(PROVIDER, "sample", Signal::OnCpu, cpu::open),
        #[cfg(target_os = "linux")]
        Profiler::outside(PROVIDER, "stacks", Signal::Threads, stacks::open),
        #[cfg(target_os = "linux")]
        Profiler::outside("memory", "tasks", Signal::Tasks, tasks::open),
        #[cfg(target_os = "linux")]
        Profiler::outside("memory", "containers", Signal::Allocations, containers::open),
        #[cfg(target_os = "linux")]
        Profiler::outside("breakpoints", "opens", Signal::Opens, |request| {
            makers::open(request, monitor_sampler::Made::Descriptors)
        }),
        #[cfg(target_os = "linux")]
        Profiler::outside("breakpoints", "starts", Signal::Starts, |request| {
            makers::open(request, monitor_sampler::Made::Threads)
        }),
    ],
};

#[cfg(target_os = "linux")]
fn if_free_threaded<'a>(request: &'a Request<'a>, open: fn(&'a Request<'a>) -> Opened<'a>) -> Opened<'a> {
    if interpreter::is_free_threaded(request.process) { open(request) } else { Err(super::pass()) }
}

/// Whether the executable is Python itself, such as `python3.13t`, and not a program that embeds it.
pub(crate) fn is_interpreter(process: &Process) -> bool {
    let name = executable_name(process);
    name.trim_start_matches("platform-").strip_prefix("python").is_some_and(|rest| {
        rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').chars().all(|c| "dmtu".contains(c))
    })
}

fn is_libpython(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()?.strip_prefix("libpython"));
    name.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
