//! Growth of a heap that cannot be collected for counting, by what outlives its young collections.
//!
//! A healthy program tenures garbage too, but into memory that it already has.

use monitor_model::{Chunk, Point, Track};

use super::LONGEST_SECONDS;
use super::memory::FLOOR;
use crate::growth::{Growth, Trend};

/// The survivor spaces are a tenth of the young generation, so from this share on they overflow.
const OVERFLOWING: f64 = 0.08;
/// Resident memory has to grow by at least this share of what is tenured.
const NEW_MEMORY: f64 = 0.25;

fn chunks(track: &Track) -> impl DoubleEndedIterator<Item = &Chunk> {
    track.streams.iter().flat_map(|stream| &stream.chunks).filter(|chunk| chunk.tenured_bytes.is_some())
}

fn tenured(track: &Track) -> Vec<Point> {
    let points = chunks(track)
        .filter_map(|chunk| Some(Point { at_seconds: chunk.at_seconds, value: chunk.tenured_bytes? }));
    let mut points: Vec<Point> = points.collect();
    points.sort_by(|a, b| a.at_seconds.total_cmp(&b.at_seconds));
    points
}

/// Whether it has risen, and resident memory with it.
fn takes_new_memory(track: &Track, tenured: &[Point]) -> bool {
    let ([first, .., last], [before, .., after]) = (tenured, &track.measurements.readings[..]) else {
        return false;
    };
    let rise = last.value - first.value;
    rise >= FLOOR.amount.max(FLOOR.rate * (last.at_seconds - first.at_seconds))
        && after.memory_bytes() as f64 - before.memory_bytes() as f64 >= NEW_MEMORY * rise
}

/// Whether more collections have to be seen. They can be many seconds apart.
pub(crate) fn may_grow(track: &Track) -> bool {
    let tenured = tenured(track);
    let overflows = chunks(track)
        .next_back()
        .and_then(|chunk| chunk.surviving_share)
        .is_some_and(|share| share >= OVERFLOWING);
    let is_unchanged = tenured.windows(2).all(|pair| pair[0].value == pair[1].value);
    let never_falls = tenured.windows(2).all(|pair| pair[0].value <= pair[1].value);
    // A program that does nothing will have no collection to wait for.
    let is_at_work = track.measurements.cores_busy().is_some_and(|cores| cores >= 0.005);
    overflows && is_at_work && (is_unchanged || (never_falls && takes_new_memory(track, &tenured)))
}

/// Its trend, if it has risen for most of the longest window: along a line, or in steps that do not slow.
pub(super) fn lasting(track: &Track) -> Option<Trend> {
    let tenured = tenured(track);
    let whole = Trend::of(&tenured)
        .filter(|it| it.seconds >= 0.6 * LONGEST_SECONDS && takes_new_memory(track, &tenured))?;
    let changes = tenured.windows(2).filter(|pair| pair[1].value != pair[0].value).map(|pair| &pair[1]);
    let changes: Vec<&Point> = changes.collect();
    // A probe may bring a collection forward, so a step counts by the time that it took.
    let steps: Vec<(f64, f64)> = changes
        .windows(2)
        .map(|pair| (pair[1].value - pair[0].value, pair[1].at_seconds - pair[0].at_seconds))
        .collect();
    let longest = steps.iter().map(|(_, seconds)| *seconds).fold(0.0, f64::max);
    let (earlier, later) = steps.split_at(steps.len() / 2);
    let rate = |steps: &[(f64, f64)]| {
        steps.iter().map(|it| it.0).sum::<f64>() / steps.iter().map(|it| it.1).sum::<f64>()
    };
    let climbs = !earlier.is_empty()
        && rate(later) >= 0.7 * rate(earlier)
        && tenured.windows(2).all(|pair| pair[0].value <= pair[1].value)
        && tenured.last()?.at_seconds - changes.last()?.at_seconds <= 1.5 * longest;
    Growth::of(&tenured, FLOOR).lasting().or(climbs.then_some(whole))
}
