//! An event loop that is mostly free, and now and then does one thing for so long that every request waits.

use std::collections::BTreeMap;

use monitor_model::{Confidence, Profile, Signal, Span, Symptom, Track, Unit, Wait, seconds_text};

use super::Fault;
use crate::blame::Ledger;
use crate::runtimes::traits_of;
use crate::waits::Work;
use crate::waits::marks::Mark;
use crate::waits::stays::{end, length};

/// A stall has this much CPU time, of which a look misses the last few milliseconds.
const STALL_SECONDS: f64 = 0.06;
/// One of this length need not come again.
const LONG_STALL: f64 = 1.0;
/// After a first stall, the next is awaited for this long.
const PATIENCE: f64 = 9.0;
/// Looks that are further apart cannot show a stall.
const WIDEST_GAP: f64 = 0.07;
/// A program loads and compiles its code for this long.
const WARM_UP: f64 = 3.0;
/// The odds that a loop which is only busy shows a stall by chance.
const CHANCE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
struct Stall {
    at: f64,
    seconds: f64,
    cpu_seconds: f64,
    /// Whether a probe paused the process at that time.
    may_be_ours: bool,
}

/// The stalls of the thread that has most, with all the CPU time that it used.
fn stalls(track: &Track, ended: f64, timeline: &Profile) -> Option<(Vec<Stall>, f64)> {
    let (start, gap) = (ended - end(timeline), length(timeline) / timeline.samples() as f64);
    let mut threads: BTreeMap<u64, Vec<&Span>> = BTreeMap::new();
    timeline.tasks.iter().for_each(|task| threads.entry(task.id).or_default().extend(&task.span));
    let setups = track.streams.iter().filter_map(|stream| stream.source.as_ref()?.setup_seconds);
    let ours: Vec<[f64; 2]> = setups.chain(track.pauses.iter().copied()).collect();
    let warm_from = WARM_UP - track.measurements.age_seconds.unwrap_or(WARM_UP);
    let of_loop = |spans: Vec<&Span>| {
        let free =
            spans.iter().filter(|span| span.wait == Wait::Poll).map(|span| span.seconds()).sum::<f64>()
                / length(timeline);
        let runs = spans.split(|span| span.wait == Wait::Poll).filter_map(|run| {
            let (from, until) = (run.first()?.from, run.last()?.until);
            let may_be_ours =
                ours.iter().any(|[began, ended]| start + from < *ended && *began < start + until);
            let cpu_seconds = run.iter().map(|span| span.cpu_seconds).sum();
            Some(Stall { at: start + from, seconds: until - from, cpu_seconds, may_be_ours })
        });
        let is_stall = |run: &Stall| {
            let by_chance = (1.0 - free).powf(run.seconds / gap) * timeline.samples() as f64;
            run.cpu_seconds >= STALL_SECONDS && run.at >= warm_from && by_chance < CHANCE
        };
        (free >= 0.3).then(|| {
            (runs.filter(is_stall).collect::<Vec<_>>(), spans.iter().map(|span| span.cpu_seconds).sum())
        })
    };
    threads
        .into_values()
        .filter(|_| gap <= WIDEST_GAP)
        .filter_map(of_loop)
        .max_by_key(|(stalls, _)| stalls.len())
}

/// `hunch` is set where one more stall would be a fault: until when to wait for it, and why.
pub(super) fn examine(track: &Track, work: &Work<'_>, hunch: &mut Option<(f64, String)>) -> Option<Fault> {
    // A worker that takes one request at a time may idle in the same call, and nobody waits behind it.
    let has_a_loop =
        traits_of(track).is_event_loop || work.stays.iter().any(|stay| stay.around.has(Mark::Loop));
    let (ended, timeline) =
        track.stream(Signal::Threads)?.timeline().filter(|_| has_a_loop && work.load.clients.is_some())?;
    let (stalls, all_cpu) = stalls(track, ended, timeline)?;
    let (unsure, stalls): (Vec<_>, Vec<_>) = stalls.into_iter().partition(|stall| stall.may_be_ours);
    let profile = track.profile(Signal::OnCpu).filter(|profile| profile.unit == Unit::Nanoseconds);
    let top = profile.filter(|_| unsure.len() + stalls.len() > 0).and_then(|profile| {
        let top = Ledger::of(profile, &track.code).blame().spots.into_iter().find(|spot| spot.is_own)?;
        Some(top.suspect.weight / 100.0 * profile.total_weight() / 1e9)
    });
    let Some((first, last)) = stalls.first().zip(stalls.last()) else {
        let unsure = unsure.first().filter(|_| top.is_some_and(|seconds| seconds >= STALL_SECONDS / 3.0))?;
        *hunch =
            Some((unsure.at + PATIENCE, "its event loop may have stalled while monitor paused it".into()));
        return None;
    };
    let longest = stalls.iter().map(|stall| stall.seconds).fold(0.0, f64::max);
    if stalls.len() == 1 && longest < LONG_STALL {
        *hunch = Some((
            first.at + PATIENCE,
            format!("its event loop stalled once, for {}", seconds_text(longest)),
        ));
        return None;
    }
    // A burst of requests looks the same, but its time is not that of one function, which runs at no other time.
    let stalled: f64 = stalls.iter().map(|stall| stall.cpu_seconds).sum();
    let confidence = match top {
        Some(seconds) if (0.25 * stalled..3.0 * stalled).contains(&seconds) => Confidence::High,
        None if stalled >= all_cpu / 2.0 => Confidence::Medium,
        _ => return None,
    };
    let has_missed_none = unsure.iter().all(|stall| !(first.at..last.at).contains(&stall.at));
    let every = (stalls.len() > 1 && has_missed_none)
        .then(|| format!(" every {}", seconds_text((last.at - first.at) / (stalls.len() - 1) as f64)));
    let headline =
        format!("its event loop stalls for up to {}{}", seconds_text(longest), every.unwrap_or_default());
    let mut fault = Fault::new(Symptom::Cpu, headline.clone(), confidence, Some(Signal::OnCpu));
    fault.evidence.push(headline);
    Some(Fault { is_stall: true, ..fault })
}
