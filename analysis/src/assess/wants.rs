//! What would make a finding surer: which probes to run, and whether to go on at all.

use std::time::Duration;

use monitor_model::{HeapHabit, Measurements, ProcessKey, Recording, Signal, Symptom, Track, Wait};

use super::Assessment;
use super::service::only_starts_others;
use crate::growth::Growth;
use crate::runtimes::traits_of;
use crate::symptoms::memory::{self, COUNTS};
use crate::symptoms::{
    Examination, Fault, HEALTH_SECONDS, LONGEST_SECONDS, children, cpu, piles, suspects_a_lock, tenuring,
};
use crate::waits::Awaited;

/// No more processes than this have a probe of one signal at a time. Each costs monitor some megabytes.
const MOST_PROBED: usize = 6;
/// In a service of no more workers than this, each is sampled before it is seen to be busy.
const FEW_WORKERS: usize = 2;
/// The readings before this show too little to act on.
const FIRST_LOOK: f64 = 0.45;
/// By then the readings show which worker is the busiest.
const FIRST_RANKING: f64 = 0.25;
/// For this long, only a sick one is probed where they cannot all be.
const SICK_FIRST: f64 = 2.5;

/// A wait is followed once it has lasted for this long, and to no more peers in a row than this.
const FOLLOW_AFTER: f64 = 0.9;
const MOST_HOPS: u8 = 3;
/// A peer is watched for this long, and its own peers for no longer than the second.
const PEER_SECONDS: f64 = 2.5;
const CHAIN_SECONDS: f64 = 12.0;

/// Something that the engine is asked for.
#[derive(Clone, Debug, PartialEq)]
pub enum Want {
    /// The next chunk of a signal, after this much more of it. A probe that is no longer wanted is closed.
    Signal(ProcessKey, Signal, Duration),
    /// New descendants as soon as they start, since they do not last.
    Children,
    /// The process at the other end of a process's link to this address, and its own recording.
    Follow(ProcessKey, String),
    /// More time, up to this far into the window, and what for.
    Time(Duration, String),
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

pub(super) fn wants(
    recording: &Recording,
    examined: &[Examination],
    leading: Option<&Fault>,
    assessment: &Assessment,
) -> Vec<Want> {
    let has_churn = children::cores(recording) >= cpu::AWAKE_CORES
        || !recording.glimpsed.is_empty()
        || children::short_lived(recording).count() > 0;
    let mut living: Vec<(&Track, &Examination)> =
        recording.tracks.iter().zip(examined).filter(|(track, _)| !track.has_exited).collect();
    living.sort_by(|a, b| {
        (a.1.faults.is_empty().cmp(&b.1.faults.is_empty()))
            .then(cpu::demand(&b.0.measurements).total_cmp(&cpu::demand(&a.0.measurements)))
    });
    let is_small = living
        .iter()
        .filter(|(track, _)| !only_starts_others(recording, track))
        .take(FEW_WORKERS + 1)
        .count()
        <= FEW_WORKERS;

    let has_delay = |(_, it): &&(&Track, &Examination)| it.faults.iter().any(|fault| fault.delay.is_some());
    let mut waits: Vec<ProcessKey> = living.iter().filter(has_delay).map(|(track, _)| track.key).collect();
    waits.sort_unstable();
    waits.truncate(MOST_PROBED / 2);

    let mut wants = Vec::from_iter(has_churn.then_some(Want::Children));
    for signal in Signal::ALL {
        let is_wanted = |(track, examination): &&(&Track, &Examination)| {
            let is_likely = (is_small
                || (has_churn
                    && track.measurements.readings.first().is_some_and(|first| first.at_seconds > 0.0)))
                && !only_starts_others(recording, track);
            track.stream(signal).is_none_or(|stream| !stream.is_over)
                && !waits_its_turn(recording, track, examination, signal)
                && is_worth_having(signal, track, examination, is_likely)
        };
        let mut chosen: Vec<&Track> = living.iter().filter(is_wanted).map(|(track, _)| *track).collect();
        // A profile that has begun goes on. Looks at threads take turns, so that every worker gets one.
        chosen.sort_by_key(|track| match (signal, track.stream(signal)) {
            (Signal::Threads | Signal::Tasks, _) if waits.contains(&track.key) => 0,
            (Signal::Threads | Signal::Tasks, stream) => stream.map_or(0, |stream| stream.chunks.len() / 2),
            (_, stream) => usize::from(stream.is_none()),
        });
        wants.extend(
            chosen
                .into_iter()
                .take(MOST_PROBED)
                .map(|track| Want::Signal(track.key, signal, slice(recording, track, signal))),
        );
    }
    wants.extend(follow(recording, leading, assessment));
    let time = more_time(recording, examined, leading, assessment, &wants);
    wants.extend(
        time.filter(|(until, _)| recording.seconds < *until)
            .map(|(until, why)| Want::Time(seconds(until), why)),
    );
    wants
}

fn follow(recording: &Recording, leading: Option<&Fault>, assessment: &Assessment) -> Option<Want> {
    let Awaited::Peer(Some(address)) = &leading?.delay.as_ref()?.awaited else { return None };
    let is_over = recording.peers.iter().any(|peer| peer.address == *address && peer.is_over);
    (recording.hops < MOST_HOPS && recording.seconds >= FOLLOW_AFTER && !is_over)
        .then(|| Want::Follow(recording.tracks[assessment.subject].key, address.clone()))
}

/// Whether the kernel shows anything that a request or a job could be waiting for.
fn may_wait(measured: &Measurements) -> bool {
    let is_outside = |wait: &Wait| {
        matches!(wait, Wait::Socket { .. } | Wait::Disk | Wait::FileLock { .. } | Wait::Mutex { .. })
    };
    !measured.traffic.is_empty() || measured.threads.iter().any(|thread| is_outside(&thread.wait))
}

/// Node's workers have one inspector port between them, and a sick one must get it before the others are probed.
fn waits_its_turn(recording: &Recording, track: &Track, examination: &Examination, signal: Signal) -> bool {
    let is_rival = |other: &Track| {
        other.key != track.key && !other.has_exited && other.identity.runtime == track.identity.runtime
    };
    let is_sick = !examination.faults.is_empty() && recording.seconds >= FIRST_RANKING;
    let has_passed = recording.seconds
        >= recording.planned_seconds.map_or(SICK_FIRST, |planned| SICK_FIRST.min(planned / 3.0));
    traits_of(track).shares_a_port
        && signal != Signal::Threads
        && track.stream(signal).is_none()
        && !is_sick
        && !has_passed
        && recording.tracks.iter().any(is_rival)
}

/// `is_likely` says that this process is the one to look at, whatever its readings show.
fn is_worth_having(signal: Signal, track: &Track, examination: &Examination, is_likely: bool) -> bool {
    let (measured, has_begun) = (&track.measurements, track.stream(signal).is_some());
    let has = |symptom| examination.faults.iter().any(|fault| fault.symptom == symptom);
    let is_awake = cpu::demand(measured) >= cpu::AWAKE_CORES;
    let is_own_signal = traits_of(track).tasks.is_some_and(|(own, _)| own == signal);
    let rises = || {
        measured.seconds() >= FIRST_LOOK
            && memory::resident(track).trend().is_some_and(|trend| trend.fit >= 0.5)
    };
    let is_counted = track.identity.heap != HeapHabit::Exact
        && track.stream(Signal::LiveHeap).is_none_or(|it| !it.is_over);
    match signal {
        Signal::OnCpu => has_begun || is_likely || is_awake,
        Signal::Tasks => {
            is_own_signal
                || traits_of(track).awaits.is_some_and(|(_, are_worth_it)| has_begun || are_worth_it(track))
        }
        Signal::Generations => traits_of(track).tells_generations,
        Signal::Threads if is_own_signal => {
            has_begun
                || is_likely
                || is_awake
                || suspects_a_lock(measured)
                || may_wait(measured)
                || has(Symptom::Tasks)
        }
        Signal::Threads if traits_of(track).tasks.is_some() => false,
        // An interpreter's parked threads show the interpreter, and never the user's line.
        Signal::Threads => {
            let is_native = track.code.interpreter.is_none();
            may_wait(measured) || (is_native && (suspects_a_lock(measured) || has(Symptom::Tasks)))
        }
        Signal::LiveHeap => {
            let allocations_count =
                track.stream(Signal::Allocations).is_some_and(|it| !it.is_over && !it.counts().is_empty());
            let is_level = || {
                track.stream(signal).is_some_and(|it| it.counts().len() >= COUNTS)
                    && !memory::live_heap_rises(track)
                    && memory::resident(track).lasting().is_none()
            };
            // A heap with room to spare can leak for a whole window and not grow, and one at its limit cannot.
            let may_leak = || {
                has_begun
                    || rises()
                    || has(Symptom::Memory)
                    || memory::collector_spins(track)
                    || grew_before(track)
                    || tenuring::may_grow(track)
            };
            is_counted && !allocations_count && may_leak() && !is_level()
        }
        Signal::Opens => has_begun || has(Symptom::Descriptors),
        Signal::Starts => has_begun || piles::threads_pile_up(track),
        Signal::Holders => {
            has_begun
                || (traits_of(track).takes_snapshots
                    && has(Symptom::Memory)
                    && track.profile(Signal::Allocations).is_some())
        }
        Signal::Allocations if has_begun => true,
        // A JVM's recorder takes a second of CPU time to start, and its threads stay.
        Signal::Allocations if traits_of(track).tells_generations => {
            has(Symptom::Memory) && measured.seconds() >= HEALTH_SECONDS
        }
        Signal::Allocations if is_counted => {
            track.profile(Signal::LiveHeap).is_none() && memory::live_heap_rises(track)
        }
        Signal::Allocations => rises() || has(Symptom::Memory),
    }
}

/// Whether a watcher saw its memory grow before the window.
fn grew_before(track: &Track) -> bool {
    matches!(memory::growth_over(track, &track.measurements.history), Growth::Lasting(_))
}

/// How much more of a signal the next chunk should hold. Chunks start short, since a target that dies takes the
/// one that is under way with it, and grow, since each costs the target something.
fn slice(recording: &Recording, track: &Track, signal: Signal) -> Duration {
    let (now, planned) = (recording.seconds, recording.planned_seconds.unwrap_or(LONGEST_SECONDS));
    let is_first = track.stream(signal).is_none_or(|stream| stream.chunks.is_empty());
    let length = match signal {
        Signal::OnCpu => (now / 2.0).clamp(1.0, 8.0),
        Signal::Threads | Signal::Tasks | Signal::LiveHeap | Signal::Generations if is_first => 0.0,
        Signal::Threads | Signal::Tasks => (now / 4.0).clamp(0.45, 5.0).min(planned / 6.0),
        Signal::Generations => (now / 20.0).max(0.5),
        Signal::LiveHeap | Signal::Allocations | Signal::Opens | Signal::Starts | Signal::Holders => {
            (now / 5.0).clamp(0.25, 5.0).min(planned / 8.0)
        }
    };
    // One ends where health is judged, so that the judgement need not wait for it.
    let to_health = Some(HEALTH_SECONDS - now)
        .filter(|left| recording.planned_seconds.is_none() && (0.1..1.5 * length).contains(left));
    seconds(to_health.unwrap_or(length))
}

/// Until when to go on, and why.
fn more_time(
    recording: &Recording,
    examined: &[Examination],
    leading: Option<&Fault>,
    assessment: &Assessment,
    wants: &[Want],
) -> Option<(f64, String)> {
    let is_cpu = leading.is_some_and(|fault| fault.symptom == Symptom::Cpu);
    let mut doubts = examined.iter().flat_map(|examination| &examination.doubts);
    let doubt = doubts.find(|doubt| leading.is_none() || (is_cpu && doubt.may_outrank_cpu));
    // A look that was asked for and has not come may hold something more urgent.
    let is_awaited = |want: &Want| match want {
        Want::Signal(key, signal @ (Signal::Threads | Signal::Tasks), _) => {
            let track = recording.tracks.iter().find(|track| track.key == *key);
            track.is_some_and(|track| {
                let shows_locks = traits_of(track)
                    .tasks
                    .map_or(suspects_a_lock(&track.measurements), |(own, _)| own == *signal);
                shows_locks && track.stream(*signal).is_none_or(|stream| stream.chunks.is_empty())
            })
        }
        _ => false,
    };
    let subject = &recording.tracks[assessment.subject];
    let health = if recording.hops > 0 { PEER_SECONDS } else { HEALTH_SECONDS };
    let followed =
        wants.iter().find_map(|want| if let Want::Follow(_, address) = want { Some(address) } else { None });
    let hunch = examined
        .iter()
        .filter_map(|it| it.hunch.clone())
        .find(|(until, _)| *until > health && recording.hops == 0);
    let (until, why) = match (leading, doubt) {
        (Some(fault), _) if followed.is_some() => {
            (CHAIN_SECONDS, format!("{}; looking at that peer", fault.headline))
        }
        (Some(fault), _) if fault.is_growth() => {
            (fault.sure_after, format!("{}; seeing whether that stops", fault.headline))
        }
        (_, Some(doubt)) => (LONGEST_SECONDS, doubt.evidence.clone()),
        (None, None) => hunch.map_or_else(
            || (health, "looking for a busy CPU, growth, waits and stuck threads".into()),
            |(until, what)| (until, format!("{what}; seeing whether it does again")),
        ),
        (Some(fault), None) => {
            let may_get_a_line = fault
                .signal
                .is_some_and(|signal| subject.stream(signal).is_none_or(|stream| !stream.is_over));
            let began = subject.measurements.readings.first().map_or(0.0, |first| first.at_seconds);
            match () {
                () if may_get_a_line && !assessment.has_clear_culprit => {
                    // A hook sees only the awaits that begin after it is set.
                    let is_hooked = traits_of(subject).is_event_loop
                        && fault.signal == Some(Signal::Tasks)
                        && recording.hops == 0;
                    let until = if is_hooked && assessment.finding.culprit.is_none() {
                        CHAIN_SECONDS
                    } else {
                        health
                    };
                    (until, format!("{}; finding the line", fault.headline))
                }
                () if wants.iter().any(is_awaited) => {
                    (health, format!("{}; reading its threads", fault.headline))
                }
                () => (
                    fault.sure_after.min(health) + if subject.has_exited { 0.0 } else { began },
                    format!("{}; seeing whether that lasts", fault.headline),
                ),
            }
        }
    };
    Some((recording.planned_seconds.unwrap_or(until.min(LONGEST_SECONDS)), why))
}
