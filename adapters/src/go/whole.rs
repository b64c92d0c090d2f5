//! Heap and goroutine profiles as pprof serves them: all that there is now, and not what a window added.

use monitor_model::{Aspect, Limitation};

use super::endpoint::Endpoint;
use super::{PROVIDER, RUNTIME, cpu};
use crate::runtime::{Capture, Profiler, Request, Runtime};

static WHOLE: Runtime = Runtime {
    profilers: &[
        cpu::PROFILER,
        Profiler { provider: PROVIDER, method: "pprof_heap", aspect: Aspect::Heap, capture: heap },
        Profiler {
            provider: PROVIDER,
            method: "pprof_goroutine",
            aspect: Aspect::Tasks,
            capture: goroutines,
        },
    ],
    ..RUNTIME
};

impl Runtime {
    /// This runtime, with profilers that give all its memory and tasks where it keeps count of them.
    pub fn whole(&'static self) -> &'static Self {
        if self.name == WHOLE.name { &WHOLE } else { self }
    }
}

/// A heap profile is as of the last collection, so one is forced first.
fn heap(request: &Request<'_>) -> Result<Capture, Limitation> {
    fetch(request, "heap?gc=1", "forced a collection and took a heap profile")
}

fn goroutines(request: &Request<'_>) -> Result<Capture, Limitation> {
    fetch(request, "goroutine", "took a goroutine profile")
}

fn fetch(request: &Request<'_>, what: &str, done: &str) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("{done} through pprof on port {}", endpoint.port()));
    Ok(Capture { bytes: Some(endpoint.bytes(what)?), ..Capture::default() })
}
