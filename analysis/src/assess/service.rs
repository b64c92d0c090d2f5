//! From the faults of single processes to the one that a service is best described by.

use monitor_model::{Confidence, Recording, Symptom, Track, Wait};

use super::explain::top_function;
use crate::runtimes::is_wrapper;
use crate::symptoms::memory::collector_spins;
use crate::symptoms::{Examination, Fault, MOMENT, children, cpu};

/// The share of a growth, in percent, from which one function counts as its source.
const ONE_PLACE: f64 = 33.0;
const OTHERS_SHOWN: usize = 4;

/// A fault, and the tracks that have it, each with its own measure of it. The worst comes first.
pub(super) struct Shared {
    pub(super) fault: Fault,
    pub(super) sufferers: Vec<(usize, Fault)>,
}

pub(super) fn name(track: &Track) -> &str {
    track.identity.name.as_deref().unwrap_or_default()
}

/// Whether two processes run the same program, as the workers of one server do.
pub(super) fn are_alike(one: &Track, other: &Track) -> bool {
    (&one.identity.exe, &one.identity.main_script) == (&other.identity.exe, &other.identity.main_script)
}

fn is_parent(recording: &Recording, track: &Track) -> bool {
    recording.tracks.iter().any(|other| other.parent == track.key.pid)
}

/// Whether it is there to start the processes that do the work.
pub(super) fn only_starts_others(recording: &Recording, track: &Track) -> bool {
    let has_workers =
        || recording.tracks.iter().any(|other| other.parent == track.key.pid && are_alike(track, other));
    (is_wrapper(name(track)) && is_parent(recording, track)) || has_workers()
}

/// Drops from `examined` what is no fault in a member of a service, and puts each track's worst first.
pub(super) fn leading_fault(recording: &Recording, examined: &mut [Examination]) -> Option<Shared> {
    let tracks = &recording.tracks;
    for (index, (track, examination)) in tracks.iter().zip(&mut *examined).enumerate() {
        // Any program is busy and grows as it starts, and a job that has ended has no fault that lasts.
        if index > 0
            && (track.measurements.seconds() < MOMENT
                || (track.has_exited && track.measurements.seconds() < recording.seconds / 2.0))
        {
            *examination = Examination::default();
        }
        // A single thread that waits on a futex or a file lock is how many idle helpers look.
        if index > 0
            && matches!(&track.measurements.threads[..], [only] if matches!(only.wait, Wait::Futex | Wait::FileLock { .. }))
        {
            examination
                .faults
                .retain(|fault| fault.symptom != Symptom::Blocked || fault.confidence == Confidence::High);
        }
        if let [growth, busy, ..] = &examination.faults[..]
            && is_working_set(track, growth, busy)
        {
            examination.faults.swap(0, 1);
        }
    }
    let is_worker = |track: &Track| !track.has_exited && !only_starts_others(recording, track);
    let spare: Vec<&Track> = tracks
        .iter()
        .zip(&*examined)
        .filter(|(track, it)| it.faults.is_empty() && is_worker(track))
        .map(|it| it.0)
        .collect();
    for (track, examination) in tracks.iter().zip(&mut *examined) {
        // One worker may get every request while another has none.
        let has_spare = spare
            .iter()
            .any(|other| are_alike(track, other) && cpu::demand(&other.measurements) < cpu::BUSY_CORES);
        examination
            .faults
            .retain(|fault| !(has_spare && fault.delay.as_ref().is_some_and(|delay| delay.is_only_busy)));
        // A peer is watched too briefly to tell growth from warming up.
        if recording.hops > 0 {
            examination.faults.retain(|fault| !fault.is_growth());
            examination.doubts.clear();
        }
    }
    let worst = |index: usize| Some((index, examined[index].faults.first()?));
    let mut sick: Vec<(usize, &Fault)> = (0..tracks.len()).filter_map(worst).collect();
    let load = |index: usize| cpu::demand(&tracks[index].measurements);
    let weight =
        |(index, fault): &(usize, &Fault)| fault.delay.as_ref().map_or(load(*index), |delay| delay.waiting);
    sick.sort_by(|a, b| urgency(a.1).cmp(&urgency(b.1)).then(weight(b).total_cmp(&weight(a))));

    let churn = children::examine(recording).filter(|churn| {
        sick.first().is_none_or(|(index, fault)| {
            urgency(fault) > urgency(churn)
                || (fault.symptom == Symptom::Cpu && load(*index) < children::cores(recording))
        })
    });
    if let Some(fault) = churn {
        let sampled = children::short_lived(recording)
            .filter(|index| tracks[*index].profiles().any(|profile| !profile.is_empty()));
        let sufferers =
            sampled.collect::<Vec<_>>().into_iter().chain([0]).map(|index| (index, fault.clone()));
        let mut sufferers: Vec<_> = sufferers.collect();
        // What little the parent runs itself is not what the children do.
        sufferers.truncate((sufferers.len() - 1).max(1));
        examined[0].faults.insert(0, fault.clone());
        let signal = fault.signal.filter(|_| sufferers[0].0 > 0);
        return Some(Shared { fault: Fault { signal, ..fault }, sufferers });
    }

    let (first, fault) = *sick.first()?;
    let line =
        |index: usize, fault: &Fault| top_function(&tracks[index], fault).map(|top| (top.func, top.file));
    let leading_line = (sick.len() > 1).then(|| line(first, fault)).flatten();
    let shares_it = |(index, other): &(usize, &Fault)| {
        other.symptom == fault.symptom
            && other.delay.as_ref().map(|it| &it.awaited) == fault.delay.as_ref().map(|it| &it.awaited)
            && are_alike(&tracks[first], &tracks[*index])
            && (*index == first
                || leading_line.is_none()
                || line(*index, other).is_none_or(|line| Some(line) == leading_line))
    };
    let mut sufferers: Vec<_> =
        sick.iter().copied().filter(shares_it).map(|(index, fault)| (index, fault.clone())).collect();
    // One whose stacks were read speaks for the rest.
    sufferers.sort_by_key(|(index, fault)| {
        fault.signal.is_none_or(|signal| tracks[*index].stream(signal).is_none())
            || fault.delay.as_ref().is_some_and(|delay| delay.stacks.is_empty())
    });
    Some(Shared { fault: sufferers[0].1.clone(), sufferers })
}

/// Lower is more urgent. A wait with no cycle to prove it is often the effect of another process's fault.
fn urgency(fault: &Fault) -> u8 {
    match fault.symptom {
        Symptom::Blocked if fault.confidence == Confidence::High => 0,
        Symptom::Crash => 0,
        Symptom::Tasks => 1,
        Symptom::Descriptors => 2,
        Symptom::Memory => 3,
        Symptom::Cpu if !fault.is_stall => 4,
        Symptom::Waiting if fault.confidence > Confidence::Low => 5,
        Symptom::Cpu | Symptom::Blocked => 6,
        Symptom::Waiting | Symptom::None | Symptom::Unknown => 7,
    }
}

/// A busy job, such as a compiler, grows all over as it works. A leak has one place that keeps it.
fn is_working_set(track: &Track, growth: &Fault, busy: &Fault) -> bool {
    (growth.symptom, busy.symptom) == (Symptom::Memory, Symptom::Cpu)
        && top_function(track, growth).is_some_and(|top| top.weight < ONE_PLACE)
        && !collector_spins(track)
}

/// A line of evidence for each fault that does not lead.
pub(super) fn other_faults(recording: &Recording, examined: &[Examination], shared: &Shared) -> Vec<String> {
    let (subject, mut lines) = (shared.sufferers[0].0, Vec::new());
    let describe = |track: &Track, fault: &Fault| {
        let place = top_function(track, fault).map(|top| format!(", at {top}")).unwrap_or_default();
        format!("{}: {}{place}", fault.symptom.as_str(), fault.headline)
    };
    for (index, (track, examination)) in recording.tracks.iter().zip(examined).enumerate() {
        let others = examination.faults.iter().filter(|fault| fault.headline != shared.fault.headline);
        if index == subject {
            lines.splice(..0, others.map(|fault| format!("also {}", describe(track, fault))));
        } else if lines.len() < OTHERS_SHOWN
            && shared.sufferers.iter().all(|(sufferer, _)| *sufferer != index)
        {
            lines.extend(others.take(1).map(|fault| {
                format!("also, in {} (pid {}), {}", name(track), track.key.pid, describe(track, fault))
            }));
        }
    }
    lines
}
