//! What Go's live heap gained during a window.

use monitor_model::{Limitation, ProfileKind, Unit};

use super::endpoint::Endpoint;
use crate::runtime::{Capture, Request};

/// The share of the window that the counts span, so that the last is taken before the CPU profile ends.
const SPAN: f64 = 0.9;
const FEWEST_COUNTS: usize = 3;

/// A heap profile is as of the last collection, so each one forces a collection first.
pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request
        .touched
        .add(format!("forced collections and took heap profiles through pprof on port {}", endpoint.port()));
    let window = request.window.dependant(request.window.remaining().mul_f64(SPAN));
    let mut beside_profile = Vec::new();
    let count = || {
        let is_profiling = endpoint.cpu_profile();
        let live = live_bytes(&endpoint)?;
        beside_profile.push(*is_profiling);
        Ok(live)
    };
    let request = Request { window: &window, ..*request };
    let (mut series, growth) = endpoint.growth(&request, "heap", (ProfileKind::Heap, Unit::Bytes), count)?;
    let alike = beside_profile.iter().take_while(|now| Some(*now) == beside_profile.first()).count();
    series.truncate(alike.max(FEWEST_COUNTS));
    Ok(Capture { series, ..Capture::of(&growth) })
}

/// Forces a collection, and reads the heap's size. A profile's own total is sampled every 512 KiB, which is too
/// coarse to show a slow leak.
// # HeapAlloc = 48211968
fn live_bytes(endpoint: &Endpoint) -> Result<Option<f64>, Limitation> {
    let body = endpoint.get("heap?gc=1&debug=1")?.body;
    let text = String::from_utf8_lossy(&body);
    Ok(text.lines().rev().find_map(|line| line.strip_prefix("# HeapAlloc = ")?.parse().ok()))
}
