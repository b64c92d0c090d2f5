//! What Go's live heap gained during a window.

use monitor_model::{Limitation, ProfileKind, Unit};

use super::endpoint::Endpoint;
use crate::runtime::{Capture, NOTABLE_BYTES, Request};

/// The share of the window that the counts span, so that the last need not wait for the CPU profile's handover.
const SPAN: f64 = 0.9;
/// What a running CPU profile holds of the heap: `profBufWordCount` and `profBufTagCount` in Go's runtime.
const PROFILE_BUFFER_BYTES: f64 = 8.0 * ((1 << 17) + (1 << 14)) as f64;

/// A heap profile is as of the last collection, so each one forces a collection first.
pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request
        .touched
        .add(format!("forced collections and took heap profiles through pprof on port {}", endpoint.port()));
    let window = request.window.dependant(request.window.remaining().mul_f64(SPAN));
    let request = Request { window: &window, ..*request };
    let mut counted_at = Vec::new();
    let count = || {
        let live = live_bytes(&endpoint)?;
        counted_at.push(window.elapsed().as_secs_f64());
        Ok(live)
    };
    let (mut series, growth) = endpoint.growth(&request, "heap", (ProfileKind::Heap, Unit::Bytes), count)?;
    // The profile that is fetched after a count may have had to wait its turn.
    series.iter_mut().zip(counted_at).for_each(|(point, seconds)| point.at_seconds = seconds);
    request.confirm(&mut series, NOTABLE_BYTES, || live_bytes(&endpoint).ok()?);
    Ok(Capture { series, ..Capture::of(&growth) })
}

/// Forces a collection, and reads the heap's size. A profile's own total is sampled every 512 KiB, which is too
/// coarse to show a slow leak.
// # HeapAlloc = 48211968
fn live_bytes(endpoint: &Endpoint) -> Result<Option<f64>, Limitation> {
    let is_profiling = endpoint.cpu_profile();
    let ours = if *is_profiling { PROFILE_BUFFER_BYTES } else { 0.0 };
    let body = endpoint.get("heap?gc=1&debug=1")?.body;
    let text = String::from_utf8_lossy(&body);
    let all = text.lines().rev().find_map(|line| line.strip_prefix("# HeapAlloc = ")?.parse::<f64>().ok());
    Ok(all.map(|all| (all - ours).max(0.0)))
}
