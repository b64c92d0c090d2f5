//! HotSpot, through its memory and its attach socket. No JDK tool is needed.

#[cfg(target_os = "linux")]
mod attach;
#[cfg(target_os = "linux")]
mod counters;
#[cfg(target_os = "linux")]
mod cpu;
#[cfg(target_os = "linux")]
pub(crate) mod heap;
#[cfg(target_os = "linux")]
mod kotlin;
#[cfg(target_os = "linux")]
pub(crate) mod memory;
pub(crate) mod options;
#[cfg(target_os = "linux")]
mod own_threads;
#[cfg(target_os = "linux")]
mod peer;
#[cfg(target_os = "linux")]
mod refusal;
#[cfg(target_os = "linux")]
mod rendezvous;
#[cfg(target_os = "linux")]
mod stacks;
#[cfg(target_os = "linux")]
mod survivors;

use monitor_host::Process;

use crate::runtimes::{Profiler, Runtime, executable_name, has_library};

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "jvm",
    heap: monitor_model::HeapHabit::Elastic,
    executable_is_own: false,
    recognises: |process| {
        is_launcher(process)
            || (has_library(process, "libjvm.") && !crate::runtimes::python::is_interpreter(process))
    },
    entry_point: options::entry_point,
    profilers: PROFILERS,
};

#[cfg(target_os = "linux")]
const PROFILERS: &[Profiler] = {
    use monitor_model::Signal;
    use monitor_sampler::Made;

    use self::kotlin::mapped;
    const fn attached(
        method: &'static str,
        signal: Signal,
        open: for<'a> fn(&'a super::Request<'a>) -> super::Opened<'a>,
    ) -> Profiler {
        Profiler { provider: "jvm-attach", method, signal, is_inside: true, open }
    }
    &[
        Profiler::outside("memory", "sample", Signal::OnCpu, |request| {
            mapped(request, memory::open(request, None))
        }),
        Profiler::outside("breakpoints", "opens", Signal::Opens, |request| {
            mapped(request, memory::open(request, Some(Made::Descriptors)))
        }),
        Profiler::outside("breakpoints", "starts", Signal::Starts, |request| {
            mapped(request, memory::open(request, Some(Made::Threads)))
        }),
        attached("thread_dumps", Signal::OnCpu, |request| mapped(request, cpu::open(request))),
        attached("stacks", Signal::Threads, |request| mapped(request, stacks::open(request))),
        attached("virtual_threads", Signal::Tasks, |request| mapped(request, stacks::open_virtual(request))),
        attached("class_histogram", Signal::LiveHeap, heap::open),
        Profiler::outside("jvm-counters", "counters", Signal::Generations, counters::open),
        attached("old_objects", Signal::Allocations, |request| mapped(request, survivors::open(request))),
    ]
};

#[cfg(not(target_os = "linux"))]
const PROFILERS: &[Profiler] = &[];

fn is_launcher(process: &Process) -> bool {
    executable_name(process) == "java"
}
