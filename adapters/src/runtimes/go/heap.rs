//! Go's live heap, through pprof.

use std::time::Duration;

use monitor_model::{Chunk, Limitation, ProfileBuilder, ProfileKind, Unit, Window};

use super::endpoint::Endpoint;
use crate::runtimes::{Opened, Request, looking};

/// What a running CPU profile holds of the heap: `profBufWordCount` and `profBufTagCount` in Go's runtime.
const PROFILE_BUFFER_BYTES: f64 = 8.0 * ((1 << 17) + (1 << 14)) as f64;

/// The second collection of a large heap waits for this many times what the first took.
const SECOND_AFTER: u32 = 10;

/// What a collection costs for each object on the heap.
const MARKING: Duration = Duration::from_nanos(60);

/// A heap profile is as of the last collection, so each one forces a collection first where the budget allows.
pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("took heap profiles through pprof on port {}", endpoint.port()));
    // Go collects beside the program, so what that costs is CPU time and no pause. Growth takes two profiles.
    let (mut taken, mut last) = (0, Window::of(Duration::ZERO));
    looking(move || {
        if !request.has_rested() && (taken > 1 || last.is_open()) {
            return Ok(Chunk::default());
        }
        let objects = request.spend(|| statistic(&endpoint, "heap?debug=1", "HeapObjects")).0?;
        let estimate = Duration::try_from_secs_f64(MARKING.as_secs_f64() * objects.unwrap_or(0.0));
        let affordable =
            request.afford_work("a collection to count its live heap", estimate.unwrap_or(Duration::MAX));
        let (count, cost) = request.spend(|| affordable.as_ref().ok().map(|()| live_bytes(&endpoint)));
        let count = count.transpose()?;
        (taken, last) = (taken + 1, Window::of(cost * SECOND_AFTER));
        let profile = endpoint
            .profile("heap")?
            .unwrap_or_else(|| ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes).finish());
        let total = profile.total_weight();
        count.iter().for_each(|_| request.touched.add("forced collections, to count its live heap"));
        Ok(Chunk {
            count: count.map(|count| count.unwrap_or(total)),
            tenured_bytes: count.is_none().then_some(total),
            limitations: Vec::from_iter(affordable.err()),
            ..Chunk::of(profile)
        })
    })
}

/// Forces a collection, and reads the heap's size. A profile's own total is sampled every 512 KiB, which is too
/// coarse to show a slow leak.
fn live_bytes(endpoint: &Endpoint) -> Result<Option<f64>, Limitation> {
    let is_profiling = endpoint.cpu_profile();
    let ours = if *is_profiling { PROFILE_BUFFER_BYTES } else { 0.0 };
    Ok(statistic(endpoint, "heap?gc=1&debug=1", "HeapAlloc")?.map(|all| (all - ours).max(0.0)))
}

// # HeapAlloc = 48211968
fn statistic(endpoint: &Endpoint, path: &str, name: &str) -> Result<Option<f64>, Limitation> {
    let (body, start) = (endpoint.get(path)?.body, format!("# {name} = "));
    Ok(String::from_utf8_lossy(&body).lines().rev().find_map(|line| line.strip_prefix(&start)?.parse().ok()))
}
