//! Memory that keeps growing, told apart from heaps that only breathe.

use monitor_model::{
    Confidence, HeapHabit, Reading, Signal, Symptom, Track, bytes_text, percent, seconds_text,
};

use super::series::series;
use super::{DAY, Doubt, Fault, LONGEST_SECONDS, MOMENT, cpu, tenuring};
use crate::growth::{Floor, Growth, Trend};
use crate::heaps::kept;
use crate::libraries::is_collector;

/// Slower than this is 4 GB a day at most, and lost in an allocator's noise.
pub(super) const FLOOR: Floor = Floor { amount: 512.0 * 1024.0, rate: 50_000.0 };
/// At its limit a heap has little room left to grow in, and the collector's effort is the other half of the proof.
const FLOOR_WHEN_FULL: Floor = Floor { amount: FLOOR.amount / 16.0, rate: 0.0 };
/// An elastic heap settles within this time, so steady growth that outlasts it is not for garbage.
const SETTLING_SECONDS: f64 = 55.0;
/// A doubling heap is not collected below this size.
const SMALLEST_HEAP: f64 = 4.0 * 1024.0 * 1024.0;
/// It may lie outside the runtime's heap.
const RESIDENT: &str = "resident memory";
const STALE_SECONDS: f64 = 8.0;
const SPINNING_SHARE: f64 = 50.0;
/// So many counts of the live heap show whether it is level.
pub(crate) const COUNTS: usize = 3;

pub(crate) fn growth_over(track: &Track, readings: &[Reading]) -> Growth {
    Growth::of(&series(track, readings, |reading| Some(reading.memory_bytes() as f64)), FLOOR)
}

/// Of the memory that the kernel counts, within the window.
pub(crate) fn resident(track: &Track) -> Growth {
    growth_over(track, &track.measurements.readings)
}

/// Whether the runtime's own counts have risen at all. It takes only two of them.
pub(crate) fn live_heap_rises(track: &Track) -> bool {
    let counts = kept(track).counts;
    matches!(counts[..], [first, .., last] if last.value - first.value >= FLOOR.rate * (last.at_seconds - first.at_seconds))
}

/// Whether most of the CPU time goes to collecting garbage, as it does when a heap is nearly full.
pub(crate) fn collector_spins(track: &Track) -> bool {
    // In an idle process, the collections that monitor forces are most of the little that runs.
    cpu::demand(&track.measurements) >= cpu::BUSY_CORES && collector_share(track) >= SPINNING_SHARE
}

/// The collector's share of the CPU profile, in percent.
pub(crate) fn collector_share(track: &Track) -> f64 {
    let Some(profile) = track.profile(Signal::OnCpu).filter(|profile| profile.samples() >= 50) else {
        return 0.0;
    };
    let collects: Vec<bool> = profile.frames().iter().map(|frame| is_collector(&frame.function)).collect();
    let mut inside: Vec<bool> = Vec::with_capacity(profile.nodes().len());
    for node in profile.nodes() {
        inside.push(collects[node.frame.index()] || node.parent.index().is_some_and(|parent| inside[parent]));
    }
    let collecting = profile.nodes().iter().zip(inside).filter(|(_, inside)| *inside);
    percent(collecting.map(|(node, _)| node.weight).sum(), profile.total_weight())
}

/// Whether this much growth of resident memory is more than uncollected garbage could explain.
fn outgrows_garbage(resident: &Trend, track: &Track) -> bool {
    match track.identity.heap {
        HeapHabit::Exact => true,
        // At this rate for its whole life, it would have passed the point at which it collects.
        HeapHabit::Doubling => {
            let measured = &track.measurements;
            let lifetime = measured.age_seconds.map_or(f64::INFINITY, |age| age + measured.seconds());
            resident.last > 2.0 * SMALLEST_HEAP
                && resident.rate * lifetime > (resident.last + SMALLEST_HEAP) / 2.0
        }
        HeapHabit::Elastic => false,
    }
}

pub(super) fn examine(track: &Track, doubts: &mut Vec<Doubt>) -> Option<Fault> {
    let (measured, counts) = (&track.measurements, kept(track).counts);
    let live = Growth::of(&counts, if collector_spins(track) { FLOOR_WHEN_FULL } else { FLOOR });
    let is_long_enough = |trend: &Trend| trend.seconds >= MOMENT;
    // Counts stop when the heap outgrows the budget, and it may have stopped growing since.
    let now = measured.readings.last().map_or(0.0, |last| last.at_seconds);
    let is_current = counts.last().is_some_and(|last| now - last.at_seconds <= STALE_SECONDS)
        || resident(track).trend().is_some();
    // A brief rise just before an exit can never be settled, and code that is being compiled gives one.
    let is_brief = live.trend().is_some_and(|trend| trend.seconds < measured.seconds() / 2.0);
    let is_current = is_current && !(track.has_exited && is_brief && resident(track).lasting().is_none());
    let was_growing = live.lasting().filter(|_| !is_current);
    let live = if is_current { live } else { Growth::None };
    if let Some(trend) = live.lasting().filter(is_long_enough) {
        return Some(leak(&trend, "the live heap", track));
    }
    let counted = Trend::of(&counts);
    let proves_a_leak = |trend: &Trend| {
        let is_kept = counted
            .map_or_else(|| outgrows_garbage(trend, track), |counted| counted.rate >= trend.rate / 2.0);
        // Garbage does not outlast collections that go on for as long as the window may.
        let outlasts_collections = counted
            .is_some_and(|counted| counted.seconds.min(trend.seconds) >= 0.6 * LONGEST_SECONDS)
            && trend.fit >= 0.97;
        is_long_enough(trend) && (is_kept || outlasts_collections || trend.seconds >= SETTLING_SECONDS)
    };
    let window = resident(track);
    let longer = (!measured.history.is_empty())
        .then(|| growth_over(track, &[measured.history.as_slice(), &measured.readings].concat()));
    if let Some(trend) = longer.into_iter().chain([window]).filter_map(Growth::lasting).find(proves_a_leak) {
        let mut fault = leak(&trend, RESIDENT, track);
        if counted.is_some_and(|counted| counted.rate < trend.rate / 4.0) {
            fault.signal = None;
            fault.evidence.push("the runtime's live heap does not grow with it: the memory is native".into());
        }
        return Some(fault);
    }
    let is_counted = counts.len() >= COUNTS && is_current;
    if let Some(trend) = tenuring::lasting(track).filter(|_| !is_counted) {
        let mut fault = Fault { confidence: Confidence::Low, ..leak(&trend, "the old generation", track) };
        fault.evidence.push("no full collection ran, so this could be garbage that one would free".into());
        return Some(fault);
    }
    doubts.extend(was_growing.map(|trend| Doubt {
        evidence: format!(
            "the live heap grew by {}/s until it could no longer be counted",
            bytes_text(trend.rate)
        ),
        may_outrank_cpu: true,
    }));
    if tenuring::may_grow(track) && !is_counted && window.trend().is_none_or(|trend| trend.fit < 0.5) {
        let evidence = "much of what it allocates outlives its young collections".into();
        doubts.push(Doubt { evidence, may_outrank_cpu: false });
    }
    // With the live heap level, a bump or a sawtooth in resident memory is only the runtime's or the profiler's.
    let is_level = counted.is_some() && live == Growth::None;
    let trend = if is_level {
        window.lasting()
    } else {
        window.trend().filter(|trend| trend.fit >= 0.5).or(live.trend())
    }?;
    let why = match () {
        () if trend.seconds < MOMENT => "any program does that for a moment",
        () if counted.is_some() => "the live heap did not grow steadily with it",
        () if trend.is_steady() && trend.growth() >= FLOOR.amount => {
            "this runtime also grows its heap for garbage"
        }
        () => "not steadily, as in a warm-up",
    };
    doubts.push(Doubt {
        evidence: format!(
            "memory grew by {} in {}, but {why}",
            bytes_text(trend.growth()),
            seconds_text(trend.seconds)
        ),
        may_outrank_cpu: !is_level
            && nearest_limit(track).is_none_or(|(room, _)| room as f64 / trend.rate < DAY),
    });
    None
}

/// The bytes that are left, and what happens when they are gone.
fn nearest_limit(track: &Track) -> Option<(u64, String)> {
    let (cgroup, host) = (&track.measurements.cgroup, &track.measurements.host);
    let in_cgroup = cgroup.mem_limit_bytes.zip(cgroup.mem_usage_bytes).map(|(limit, used)| {
        (limit.saturating_sub(used), format!("the cgroup's limit of {} is reached", bytes_text(limit as f64)))
    });
    in_cgroup
        .into_iter()
        .chain(host.memory_available_bytes.map(|room| (room, "the machine's memory runs out".into())))
        .min()
}

fn leak(trend: &Trend, what: &str, track: &Track) -> Fault {
    let (rate, shared) = (bytes_text(trend.rate), nearest_limit(track));
    let room = track
        .streams
        .iter()
        .filter_map(|stream| stream.chunks.iter().rev().find_map(|chunk| chunk.room_bytes))
        .reduce(f64::min);
    let own = room
        .filter(|_| what != RESIDENT)
        .map(|room| (room as u64, "the runtime's limit on its heap is reached".into()));
    let limit = own.into_iter().chain(shared.clone()).min();
    let seconds_left = limit.as_ref().map(|(room, _)| *room as f64 / trend.rate);
    let mut fault = Fault::of_growth(
        Symptom::Memory,
        format!("memory grows by {rate}/s"),
        trend,
        Some(Signal::Allocations),
        seconds_left,
    );
    fault.evidence.push(format!(
        "{what} grew by {rate}/s for {}, to {}",
        seconds_text(trend.seconds),
        bytes_text(trend.last)
    ));
    fault.evidence.extend(
        limit
            .zip(seconds_left)
            .map(|((_, end), left)| format!("at this rate {end} in {}", seconds_text(left))),
    );
    fault.seconds_of_machine = shared.map(|(room, _)| room as f64 / trend.rate);
    if collector_spins(track) {
        fault.evidence.push("the garbage collector takes most of the CPU time, because of it".into());
    }
    fault
}

#[cfg(test)]
mod tests {
    use monitor_model::{Chunk, Measurements, Reading, Stream};

    use super::*;

    #[test]
    fn a_brief_rise_before_an_exit_is_only_a_doubt() {
        let reading =
            |second: u8| Reading { at_seconds: second.into(), rss_bytes: 60 << 20, ..Reading::default() };
        let count = |step: u8| Chunk {
            at_seconds: 5.0 + 0.4 * f64::from(step),
            count: Some(7e6 + 2e5 * f64::from(step)),
            ..Chunk::default()
        };
        let judge = |has_exited| {
            let measurements =
                Measurements { readings: (0..=7).map(reading).collect(), ..Measurements::default() };
            let streams =
                vec![Stream { chunks: (0..5).map(count).collect(), ..Stream::of(Signal::LiveHeap) }];
            let mut doubts = Vec::new();
            (
                examine(&Track { has_exited, measurements, streams, ..Track::default() }, &mut doubts)
                    .is_some(),
                doubts.len(),
            )
        };
        assert_eq!([false, true].map(judge), [(true, 0), (false, 1)]);
    }
}
