//! Memory that keeps growing, told apart from heaps that only breathe.

use monitor_model::{
    Aspect, HeapHabit, Measurements, Observation, Reading, Symptom, bytes_text, percent, seconds_text,
};

use super::{Doubt, MOMENT, Sign, confidence_in, points, runtime_trend, trend_of};
use crate::libraries::is_collector;
use crate::trend::Trend;
use crate::{Case, Live};

/// Slower than this is 4 GB a day at most, and lost in an allocator's noise.
const LEAK_RATE: f64 = 50_000.0;
const LEAK_BYTES: f64 = 512.0 * 1024.0;
/// An elastic heap settles within this time, so steady growth that outlasts it is not for garbage.
const SETTLING_SECONDS: f64 = 55.0;
/// A runtime's profiler takes some memory of its own as it starts.
const PROFILER_START_SECONDS: f64 = 0.15;
/// A doubling heap is not collected below this size.
const SMALLEST_HEAP: f64 = 4.0 * 1024.0 * 1024.0;
const SPINNING_SHARE: f64 = 50.0;

fn memory(reading: &Reading) -> Option<f64> {
    Some(reading.memory_bytes() as f64)
}

fn is_notable(trend: &Trend) -> bool {
    trend.rate >= LEAK_RATE && trend.growth() >= LEAK_BYTES
}

fn is_leak(trend: &Trend) -> bool {
    is_notable(trend) && trend.is_steady() && trend.seconds >= MOMENT
}

/// Whether the readings so far make a heap capture worth what it costs the target.
pub fn is_rising(measured: &Measurements) -> bool {
    let settled = measured.readings.partition_point(|reading| reading.at_seconds < PROFILER_START_SECONDS);
    let is_marked = |trend: &Trend| trend.growth() >= 2.0 * LEAK_BYTES && trend.fit >= 0.5;
    let is_constant = |trend: &Trend| trend.growth() >= LEAK_BYTES / 2.0 && trend.is_steady();
    Trend::of(&points(&measured.readings[settled..], memory))
        .is_some_and(|trend| trend.rate >= LEAK_RATE && (is_marked(&trend) || is_constant(&trend)))
}

/// Whether most of the CPU time goes to collecting garbage, as it does when a heap is nearly full.
pub fn collector_spins(observations: &[Observation]) -> bool {
    collector_share(observations) >= SPINNING_SHARE
}

/// The collector's share of the CPU profile, in percent.
pub(crate) fn collector_share(observations: &[Observation]) -> f64 {
    let cpu = observations.iter().find(|observation| observation.aspect == Aspect::Cpu);
    let Some(profile) = cpu.and_then(|cpu| cpu.profile.as_ref()).filter(|profile| profile.samples() >= 50)
    else {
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
fn outgrows_garbage(resident: &Trend, live: Live<'_>) -> bool {
    match live.heap {
        HeapHabit::Exact => true,
        // At this rate for its whole life, it would have passed the point at which it collects.
        HeapHabit::Doubling => {
            let lifetime =
                live.measurements.age_seconds.map_or(f64::INFINITY, |age| age + live.measurements.seconds());
            resident.last > 2.0 * SMALLEST_HEAP
                && resident.rate * lifetime > (resident.last + SMALLEST_HEAP) / 2.0
        }
        _ => false,
    }
}

pub(super) fn examine(live: Live<'_>, case: &Case<'_>) -> (Option<Sign>, Option<Doubt>) {
    let measured = live.measurements;
    let heap = case.observation(Aspect::Heap);
    let retained = runtime_trend(heap);
    // At its limit a heap has little room left to grow in, and the collector's effort is the other half of the proof.
    let fills_its_heap = |trend: &Trend| {
        trend.is_steady() && trend.growth() >= LEAK_BYTES / 16.0 && is_busy_collecting(measured, case)
    };
    if let Some(retained) = retained.filter(|trend| is_leak(trend) || fills_its_heap(trend)) {
        return (Some(leak(&retained, "the live heap, after each forced collection,", measured, case)), None);
    }
    let with_history = [measured.history.as_slice(), &measured.readings].concat();
    let (window, longer) = (trend_of(measured, memory), Trend::of(&points(&with_history, memory)));
    let proves_a_leak = |trend: &Trend| {
        let is_kept = retained
            .map_or_else(|| outgrows_garbage(trend, live), |retained| retained.rate >= trend.rate / 2.0);
        is_leak(trend) && (is_kept || trend.seconds >= SETTLING_SECONDS)
    };
    if let Some(resident) = longer.filter(proves_a_leak).or(window.filter(proves_a_leak)) {
        let mut sign = leak(&resident, "resident memory", measured, case);
        if retained.is_some_and(|retained| retained.rate < resident.rate / 4.0) {
            sign.aspect = None;
            sign.evidence.push("the runtime's live heap does not grow with it: the memory is native".into());
        }
        return (Some(sign), None);
    }
    // With the live heap counted, a bump or a sawtooth in resident memory is only the runtime's or the profiler's.
    let was_counted = heap.is_some_and(|heap| heap.series.len() > 1);
    let is_unexplained =
        |trend: &Trend| !was_counted || trend.is_steady() || retained.as_ref().is_some_and(is_notable);
    let doubtful =
        window.filter(|trend| is_notable(trend) && is_unexplained(trend) && trend.seconds < SETTLING_SECONDS);
    let doubt = doubtful.map(|trend| {
        let why = match was_counted {
            _ if trend.seconds < MOMENT => "any program does that for a moment",
            true => "the live heap did not grow steadily with it",
            false if trend.is_steady() => "this runtime also grows its heap for garbage",
            false => "not steadily, as in a warm-up",
        };
        let (growth, seconds) = (bytes_text(trend.growth()), seconds_text(trend.seconds));
        Doubt {
            evidence: format!("memory grew by {growth} in {seconds}, but {why}"),
            next_action: "this window is too short to rule out a leak; --duration 60s would tell".into(),
        }
    });
    (None, doubt)
}

/// In an idle process, the collections that monitor forces are most of the little that runs.
fn is_busy_collecting(measured: &Measurements, case: &Case<'_>) -> bool {
    super::cpu::examine(measured).is_some() && collector_spins(case.observations)
}

fn leak(trend: &Trend, what: &str, measured: &Measurements, case: &Case<'_>) -> Sign {
    let rate = bytes_text(trend.rate);
    let mut sign = Sign::new(
        Symptom::Memory,
        format!("memory grows by {rate}/s"),
        confidence_in(trend),
        Some(Aspect::Heap),
    );
    let (size, seconds) = (bytes_text(trend.last), seconds_text(trend.seconds));
    sign.evidence.push(format!("{what} grew by {rate}/s for {seconds}, to {size}"));
    let cgroup = &measured.cgroup;
    let in_cgroup = cgroup.mem_limit_bytes.zip(cgroup.mem_usage_bytes).map(|(limit, used)| {
        (limit.saturating_sub(used), format!("the cgroup's limit of {} is reached", bytes_text(limit as f64)))
    });
    let on_host =
        measured.host.memory_available_bytes.map(|room| (room, "the machine's memory runs out".into()));
    if let Some((room, end)) = in_cgroup.into_iter().chain(on_host).min() {
        let left = room as f64 / trend.rate;
        sign.evidence.push(format!("at this rate {end} in {}", seconds_text(left)));
        sign.seconds_left = Some(left);
    }
    if is_busy_collecting(measured, case) {
        sign.evidence.push("the garbage collector takes most of the CPU time, because of it".into());
    }
    if trend.seconds < SETTLING_SECONDS {
        sign.next_action =
            Some("a cache that is still filling looks the same; --duration 60s would tell".into());
    }
    sign
}
