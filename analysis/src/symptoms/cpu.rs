//! A process whose limit is the CPU, told apart from one that is only in use.

use monitor_model::{
    Confidence, Measurements, Reading, Signal, Span, Stream, Symptom, Task, Track, Wait, seconds_text,
};

use super::memory::collector_share;
use super::{Fault, MOMENT};
use crate::blame::Ledger;
use crate::runtimes::traits_of;
use crate::waits::stays::length;

/// Below this many cores, not even one line that takes them all is a fault.
pub(crate) const BUSY_CORES: f64 = 0.25;
/// A starved or throttled process gets less than it asks for, but more than an idle one uses.
pub(crate) const AWAKE_CORES: f64 = 0.03;
/// A thread that runs, or is ready to, for this share of the time has none to spare.
const SATURATED: f64 = 0.93;
const NEVER_RESTS_BUT_STOPS: f64 = 0.6;
const MOSTLY_OURS: f64 = 0.5;
const OF_ITS_QUOTA: f64 = 0.8;
/// The share of a profile, in percent, from which one function takes nearly all.
pub(crate) const NEARLY_ALL: f64 = 75.0;
const FEWEST_SAMPLES: u64 = 20;

/// The mean over time of something that each reading gives for the stretch before it.
fn mean(readings: &[Reading], value: fn(&Reading) -> Option<f64>) -> Option<f64> {
    let stretches = readings
        .windows(2)
        .filter_map(|pair| Some((pair[1].at_seconds - pair[0].at_seconds, value(&pair[1])?)));
    let (seconds, sum) =
        stretches.fold((0.0, 0.0), |(all, sum), (seconds, value)| (all + seconds, sum + seconds * value));
    (seconds > 0.0).then(|| sum / seconds)
}

/// The cores that it used or was ready to use.
pub(crate) fn demand(measured: &Measurements) -> f64 {
    mean(&measured.readings, |reading| reading.demand)
        .unwrap_or(0.0)
        .max(measured.cores_busy().unwrap_or(0.0))
}

/// What is used up, if anything is.
fn saturation(track: &Track, cores: f64) -> Option<&'static str> {
    let measured = &track.measurements;
    // Where threads have no clocks of their own, one core's worth has to pass for one thread's.
    let thread = mean(&measured.readings, |reading| reading.thread_demand).unwrap_or(cores);
    let is_crowded = measured.host.cpu_percent.is_some_and(|busy| busy > 90.0);
    match () {
        () if cores < AWAKE_CORES => None,
        () if measured.cgroup.cpu_quota_cores.is_some_and(|quota| cores >= OF_ITS_QUOTA * quota) => {
            Some("it fills its cgroup's CPU quota")
        }
        () if thread >= SATURATED && is_crowded && cores < 0.6 => {
            Some("it was ready to run throughout, but the machine's CPUs were all busy")
        }
        () if thread >= SATURATED => Some("a thread never rests"),
        () if a_goroutine_never_rests(track) => Some("a goroutine never rests"),
        () if traits_of(track).has_global_lock && demand(measured) >= SATURATED => {
            Some("its threads, of which one runs at a time, never rest")
        }
        () if measured.host.cores > 0 && demand(measured) >= SATURATED * measured.host.cores as f64 => {
            Some("it asks for every core of the machine")
        }
        () => None,
    }
}

/// It moves from thread to thread, and is parked while it helps or awaits the collector.
fn a_goroutine_never_rests(track: &Track) -> bool {
    const FEWEST_LOOKS: u64 = 8;
    let stream = track
        .stream(Signal::Tasks)
        .filter(|_| traits_of(track).tasks.is_some_and(|(own, _)| own == Signal::Tasks));
    let Some((_, timeline)) =
        stream.and_then(Stream::timeline).filter(|(_, it)| it.samples() >= FEWEST_LOOKS)
    else {
        return false;
    };
    let allocates = |stack| {
        timeline.frames_of(stack).any(|id| timeline.frame(id).function.starts_with("runtime.mallocgc"))
    };
    let busy = |task: &Task| {
        task.span
            .as_ref()
            .filter(|span| span.wait == Wait::Nothing || allocates(task.stack))
            .map_or(0.0, Span::seconds)
    };
    let mut goroutines = timeline.tasks.chunk_by(|a, b| a.id == b.id);
    goroutines.any(|spans| spans.iter().map(busy).sum::<f64>() >= SATURATED * length(timeline))
}

fn one_line_takes_nearly_all(track: &Track) -> bool {
    let Some(profile) = track.profile(Signal::OnCpu).filter(|profile| profile.samples() >= FEWEST_SAMPLES)
    else {
        return false;
    };
    // The collector's own threads work for whoever makes the garbage.
    let blame = Ledger::of(profile, &track.code).blame();
    let charged = (100.0 - collector_share(track)).max(70.0) / 100.0;
    // A JVM's collections and dumps stop a thread that would never rest, and its dumps scatter a line's share.
    let is_only_stopped = traits_of(track).tells_generations
        && mean(&track.measurements.readings, |reading| reading.thread_demand)
            .is_some_and(|it| it >= NEVER_RESTS_BUT_STOPS);
    let enough = if is_only_stopped { 50.0 } else { NEARLY_ALL * charged };
    blame.spots.first().is_some_and(|top| top.is_own && top.suspect.weight >= enough)
}

pub(super) fn examine(track: &Track) -> Option<Fault> {
    let measured = &track.measurements;
    let cores = measured.cores_busy()?;
    // What monitor had it do is not its fault. A hot loop that is slow to answer gets its own time counted as that.
    let is_hot = || demand(measured) >= 3.0 * BUSY_CORES && one_line_takes_nearly_all(track);
    if track.caused_cpu_seconds > MOSTLY_OURS * cores * measured.seconds() && !is_hot() {
        return None;
    }
    let saturation = saturation(track, cores);
    // On a crowded machine, even light work spends as long again in the queue.
    let is_busy = cores >= BUSY_CORES || demand(measured) >= 3.0 * BUSY_CORES;
    if saturation.is_none() && !(is_busy && one_line_takes_nearly_all(track)) {
        return None;
    }
    let headline = format!("{cores:.1} cores busy for {}", seconds_text(measured.seconds()));
    let confidence = if measured.seconds() < MOMENT { Confidence::Low } else { Confidence::High };
    let mut fault = Fault::new(Symptom::Cpu, headline.clone(), confidence, Some(Signal::OnCpu));
    fault.evidence.extend([headline].into_iter().chain(saturation.map(String::from)));
    // A task that never rests may move from thread to thread.
    if saturation.is_some() || demand(measured) >= SATURATED {
        // One that has been this busy for much of its life is in no passing burst.
        let (first, age) = (measured.readings.first()?, measured.age_seconds.unwrap_or(f64::INFINITY));
        fault.sure_after =
            if first.cpu_seconds >= age * cores.min(1.0) / 2.0 || age < MOMENT { 0.9 } else { 2.0 };
    }
    Some(fault)
}
