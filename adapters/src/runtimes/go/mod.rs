//! Go, from its memory and through `net/http/pprof` on a port that the target owns.

#[cfg(target_os = "linux")]
mod allocations;
mod cpu;
mod endpoint;
mod goroutines;
mod heap;
mod rate;

use monitor_model::{HeapHabit, Limitation, Signal};
pub use rate::{RESTORE_RATE_COMMAND, restore_rate};

use crate::runtimes::{EntryPoint, Executable, Profiler, Request, Runtime};

const PROVIDER: &str = "go-pprof";

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "go",
    heap: HeapHabit::Doubling,
    executable_is_own: true,
    recognises: |process| {
        Executable::of(process).has_section(&[".go.buildinfo", ".gopclntab", "__go_buildinfo"])
    },
    entry_point: |_| EntryPoint::default(),
    profilers: &[
        Profiler {
            provider: PROVIDER,
            method: "pprof_cpu",
            signal: Signal::OnCpu,
            is_inside: true,
            open: cpu::open,
        },
        Profiler {
            provider: PROVIDER,
            method: "pprof_heap",
            signal: Signal::LiveHeap,
            is_inside: true,
            open: heap::open,
        },
        #[cfg(target_os = "linux")]
        Profiler {
            provider: "memory",
            method: "go_allocations",
            signal: Signal::Allocations,
            is_inside: false,
            open: allocations::open,
        },
        #[cfg(target_os = "linux")]
        Profiler {
            provider: "memory",
            method: "goroutines",
            signal: Signal::Tasks,
            is_inside: false,
            open: goroutines::from_memory,
        },
        Profiler {
            provider: PROVIDER,
            method: "pprof_goroutine",
            signal: Signal::Tasks,
            is_inside: true,
            open: goroutines::through_pprof,
        },
    ],
};

impl Runtime {
    /// All of a Go program's heap or goroutines, as pprof serves them, with the columns that monitor does not read.
    /// `None` for what has no such profile.
    pub fn whole_profile(
        &self,
        signal: Signal,
        request: &Request<'_>,
    ) -> Option<Result<(&'static str, Vec<u8>), Limitation>> {
        let (what, done) = match signal {
            _ if self.name != RUNTIME.name => return None,
            // A heap profile is as of the last collection, so one is forced first.
            Signal::LiveHeap => ("heap?gc=1", "forced a collection and took a heap profile"),
            Signal::Tasks => ("goroutine", "took a goroutine profile"),
            _ => return None,
        };
        Some(endpoint::Endpoint::find(request).and_then(|endpoint| {
            request.touched.add(format!("{done} through pprof on port {}", endpoint.port()));
            Ok((PROVIDER, endpoint.bytes(what)?))
        }))
    }
}
