//! What Go's live heap gained during a window.

use monitor_model::{Limitation, Point, ProfileKind, Unit};

use super::endpoint::Endpoint;
use crate::runtime::{Capture, Request};

/// The share of the window that the counts span, so that the last is taken before the CPU profile ends.
const SPAN: f64 = 0.9;
const FEWEST_COUNTS: usize = 3;

/// When the heap was counted, and whether the CPU profile's buffer was in it.
struct Moment {
    at_seconds: f64,
    is_profiling: bool,
}

/// A heap profile is as of the last collection, so each one forces a collection first.
pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request
        .touched
        .add(format!("forced collections and took heap profiles through pprof on port {}", endpoint.port()));
    let window = request.window.dependant(request.window.remaining().mul_f64(SPAN));
    let mut moments = Vec::new();
    let count = || {
        let is_profiling = endpoint.cpu_profile();
        let live = live_bytes(&endpoint)?;
        let at_seconds = window.elapsed().as_secs_f64();
        moments.push(Moment { at_seconds, is_profiling: *is_profiling });
        Ok(live)
    };
    let request = Request { window: &window, ..*request };
    let (series, growth) = endpoint.growth(&request, "heap", (ProfileKind::Heap, Unit::Bytes), count)?;
    Ok(Capture { series: comparable(&series, &moments), ..Capture::of(&growth) })
}

/// The counts that were all taken with the CPU profile running, or all without it, if there are enough of them.
/// Each is dated by its own moment, since the profile that is fetched after it may have had to wait.
fn comparable(series: &[Point], moments: &[Moment]) -> Vec<Point> {
    let taken = |is_wanted: fn(&Moment) -> bool| -> Vec<Point> {
        let wanted = series.iter().zip(moments).filter(|(_, moment)| is_wanted(moment));
        wanted.map(|(point, moment)| Point { at_seconds: moment.at_seconds, value: point.value }).collect()
    };
    [taken(|moment| moment.is_profiling), taken(|moment| !moment.is_profiling)]
        .into_iter()
        .find(|alike| alike.len() >= FEWEST_COUNTS)
        .unwrap_or_else(|| taken(|_| true))
}

/// Forces a collection, and reads the heap's size. A profile's own total is sampled every 512 KiB, which is too
/// coarse to show a slow leak.
// # HeapAlloc = 48211968
fn live_bytes(endpoint: &Endpoint) -> Result<Option<f64>, Limitation> {
    let body = endpoint.get("heap?gc=1&debug=1")?.body;
    let text = String::from_utf8_lossy(&body);
    Ok(text.lines().rev().find_map(|line| line.strip_prefix("# HeapAlloc = ")?.parse().ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The times of the counts that are kept, of one in each second.
    fn kept(beside_profile: &[bool]) -> Vec<f64> {
        let moments: Vec<_> = (0u8..)
            .zip(beside_profile)
            .map(|(second, &is_profiling)| Moment { at_seconds: second.into(), is_profiling })
            .collect();
        let late: Vec<_> =
            moments.iter().map(|moment| Point { at_seconds: moment.at_seconds + 0.5, value: 1.0 }).collect();
        comparable(&late, &moments).iter().map(|point| point.at_seconds).collect()
    }

    #[test]
    fn counts_from_before_and_after_the_cpu_profile_are_left_out() {
        assert_eq!(kept(&[false, true, true, true, true, false]), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(kept(&[true, false, false, false]), [1.0, 2.0, 3.0]);
    }

    #[test]
    fn too_few_that_are_alike_are_all_kept() {
        assert_eq!(kept(&[true, true, false]), [0.0, 1.0, 2.0]);
    }
}
