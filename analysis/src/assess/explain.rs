//! From a fault to the stacks that explain it, or to the reason why none can.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use monitor_model::{
    Action, Code, CodeMap, Confidence, Finding, NodeId, Profile, ProfileBuilder, ProfileKind, Recording,
    Signal, Stream, Suspect, Symptom, Track, Unit, seconds_text,
};

use super::culprit::name_culprit;
use super::service::{Shared, are_alike, only_starts_others};
use super::{Assessment, waiting};
use crate::blame::Ledger;
use crate::cause::cause_of;
use crate::heaps::kept;
use crate::origin::Origin;
use crate::symptoms::Fault;
use crate::waits::{Doing, wall};
use crate::wording::{self, Deed};

/// The stacks of a track that a fault is about.
pub(super) fn relevant_stacks<'a>(track: &'a Track, fault: &Fault) -> Option<Cow<'a, Profile>> {
    if let Some(delay) = &fault.delay {
        return Some(Cow::Owned(delay.stacks.clone()));
    }
    let signal = fault.signal?;
    if signal == Signal::Allocations {
        return track
            .profile(Signal::Holders)
            .map(Cow::Borrowed)
            .or_else(|| kept(track).stacks.map(Cow::Owned));
    }
    let (stream, profile) = (track.stream(signal)?, track.profile(signal)?);
    if !fault.tasks.is_empty() {
        let mut counts = HashMap::new();
        let stuck = profile.tasks.iter().filter(|task| fault.tasks.binary_search(&task.id).is_ok());
        stuck.for_each(|task| *counts.entry(task.stack).or_insert(0.0) += 1.0);
        return Some(Cow::Owned(profile.reweighted(|stack, _| counts.get(&stack).copied().unwrap_or(0.0))));
    }
    if fault.symptom == Symptom::Tasks && stream.profiles().count() > 1 {
        return Some(Cow::Owned(profile.growth_since(stream.profiles().next()?)));
    }
    let Some(doings) = wall::doings(track, profile) else {
        return Some(Cow::Borrowed(profile));
    };
    let running: HashSet<NodeId> =
        doings.into_iter().filter(|(.., doing)| *doing == Doing::Running).map(|(stack, ..)| stack).collect();
    Some(Cow::Owned(profile.reweighted(|stack, weight| if running.contains(&stack) { weight } else { 0.0 })))
}

/// The function that most of a fault's cost is charged to.
pub(super) fn top_function(track: &Track, fault: &Fault) -> Option<Suspect> {
    let stacks = relevant_stacks(track, fault)?;
    Ledger::of(&stacks, &track.code).blame().spots.into_iter().next().map(|top| top.suspect)
}

/// The profiles of several processes as one, over the time of the longest, with the code of them all.
pub(super) fn together<'a>(
    parts: impl IntoIterator<Item = (Cow<'a, Profile>, &'a CodeMap)>,
) -> Option<(Profile, CodeMap)> {
    let mut parts = parts.into_iter().filter(|(profile, _)| !profile.is_empty()).peekable();
    let (first, code) = parts.next()?;
    if parts.peek().is_none() {
        return Some((first.into_owned(), code.clone()));
    }
    let (mut builder, mut code, mut duration) =
        (ProfileBuilder::new(first.kind, first.unit), code.clone(), first.duration);
    builder.merge(&first);
    for (profile, more) in
        parts.filter(|(profile, _)| (profile.kind, profile.unit) == (first.kind, first.unit))
    {
        builder.merge(&profile);
        code.files.extend(more.files.clone());
        code.packages.extend(more.packages.clone());
        duration = duration.max(profile.duration);
    }
    let mut profile = builder.finish();
    profile.duration = duration;
    Some((profile, code))
}

pub(super) fn explain<'a>(recording: &'a Recording, shared: &Shared) -> Assessment {
    let (fault, subject) = (&shared.fault, shared.sufferers[0].0);
    let track = &recording.tracks[subject];
    // Go's heap profile comes with the count of its live heap.
    let signal = match fault.signal {
        Some(Signal::Allocations) if track.stream(Signal::Allocations).is_none() => Signal::LiveHeap,
        signal => signal.unwrap_or(Signal::OnCpu),
    };
    let mut assessment =
        Assessment::of(Finding::new(fault.symptom, &fault.headline, fault.confidence), subject, signal);
    let stream = track.stream(signal).filter(|_| fault.signal.is_some());
    let counted = track.stream(Signal::LiveHeap).filter(|_| signal == Signal::Allocations);
    let holders = track.stream(Signal::Holders).filter(|_| signal == Signal::Allocations);
    let notes = stream.into_iter().chain(counted).chain(holders).flat_map(|stream| stream.notes());
    assessment.finding.evidence = fault.evidence.iter().chain(notes).cloned().collect();
    let latest =
        |stream: &'a Stream| stream.chunks.iter().rfind(|it| it.profile.is_some() || it.kept_by.is_some());
    let latest = holders.and_then(latest).or(stream.and_then(latest));
    assessment.finding.kept_by = latest.and_then(|chunk| chunk.kept_by.clone());
    // Workers that each leak use up the machine together.
    let shares = shared.sufferers.iter().filter_map(|(_, fault)| fault.seconds_of_machine).map(f64::recip);
    let together_left =
        Some(shares.sum::<f64>().recip()).filter(|left| shared.sufferers.len() > 1 && left.is_finite());
    let nearest = shared
        .sufferers
        .iter()
        .filter_map(|(_, fault)| fault.seconds_left)
        .chain(together_left)
        .reduce(f64::min);
    assessment.finding.seconds_left = nearest.map(f64::round);
    assessment.finding.evidence.extend(together_left.map(|left| {
        format!(
            "the {} workers together use up the memory that is left in {}",
            shared.sufferers.len(),
            seconds_text(left)
        )
    }));

    let parts = shared.sufferers.iter().filter(|_| fault.signal.is_some()).filter_map(|(index, own)| {
        let track = &recording.tracks[*index];
        Some((relevant_stacks(track, own)?, &track.code))
    });
    match together(parts) {
        Some((profile, _)) if misses_the_work(&profile, fault, track) => {
            let lost =
                stream.and_then(|stream| stream.limitations().find(|why| why.code == Code::LostSamples));
            let elsewhere =
                "in threads that the runtime's profiler does not see, such as its pool or collector";
            assessment.finding.summary =
                format!("{}, but {}", fault.headline, lost.map_or(elsewhere, |lost| &lost.message));
            assessment.actions.push(
                lost.map_or(Action::Sample(track.key.pid), |lost| Action::Advice(lost.recovery.clone())),
            );
        }
        Some((mut profile, code)) => {
            let ledger = Ledger::of(&profile, &code);
            let deed = match (&assessment.finding.kept_by, stream.and_then(|stream| stream.source.as_ref())) {
                (Some(keeper), _) if latest.is_some_and(|it| it.shows_keeping) => {
                    Deed::Keeps(keeper.name.clone())
                }
                (Some(keeper), _) => Deed::AllocatesFor(keeper.name.clone()),
                (None, Some(source)) if source.method == "page_faults" => Deed::Touches,
                (None, _) if latest.is_some_and(|it| it.may_be_garbage) => Deed::AllocatesLately,
                (None, _) => Deed::Allocates,
            };
            let blame = ledger.blame();
            let cause = blame.spots.first().and_then(|top| cause_of(&top.suspect, &profile, &ledger, &code));
            let in_package =
                cause.as_ref().filter(|(.., origin)| *origin == Origin::Dependency).map(|(cause, ..)| cause);
            name_culprit(&mut assessment, fault, &profile, blame, &deed, in_package);
            if let Some(culprit) = assessment.finding.culprit.clone() {
                (assessment.finding.cause, assessment.cause_frame) =
                    cause.map(|(cause, frame, _)| (cause, frame)).unzip();
                if fault.symptom == Symptom::Waiting {
                    assessment.route = waiting::route(&profile, &ledger, &culprit);
                }
            }
            let is_blind = signal == Signal::OnCpu && super::health::shows_only_the_interpreter(track);
            if let Some(why) = stream
                .and_then(|it| it.refusals.first())
                .filter(|_| is_blind && assessment.finding.culprit.is_none())
            {
                assessment.finding.summary =
                    format!("{}; the line is not known, because {}", fault.headline, why.message);
                assessment.recover(why);
            }
            if fault.is_stall {
                assessment.finding.summary = format!("{}: {}", fault.headline, assessment.finding.summary);
            }
            // In a collected heap, what allocates is seldom at fault unless it also holds on.
            if deed == Deed::Allocates
                && holders.is_some_and(|it| it.limitations().count() > 0 && it.profiles().count() == 0)
            {
                assessment.finding.confidence = Confidence::Low;
            }
            for why in holders
                .iter()
                .flat_map(|it| it.limitations())
                .filter(|why| why.code == Code::OverBudget)
                .take(1)
            {
                assessment.finding.evidence.push(why.message.clone());
                assessment.recover(why);
            }
            if let Some(stream) = stream.filter(|it| it.chunks.iter().any(|chunk| chunk.may_hide_calls)) {
                assessment.finding.confidence = assessment.finding.confidence.min(Confidence::Medium);
                for why in stream.limitations().filter(|why| why.code == Code::AttachRequired) {
                    assessment.finding.evidence.push(why.message.clone());
                    assessment.recover(why);
                }
            }
            if track.has_exited && subject > 0 {
                profile.duration = std::time::Duration::try_from_secs_f64(recording.seconds).ok();
                assessment.finding.summary = format!("{}: {}", fault.headline, assessment.finding.summary);
            }
            // A file, and the dump of one process, are shown whole.
            let is_dump = shared.sufferers.len() == 1 && !fault.tasks.is_empty() && fault.delay.is_none();
            let is_whole = recording.is_file || is_dump;
            assessment.shown =
                Some((signal, track.profile(signal).filter(|_| is_whole).map_or(profile, Profile::clone)));
        }
        None => {
            // Why the heap cannot be counted matters more than why its stacks cannot be had.
            let why = counted
                .filter(|it| it.chunks.is_empty())
                .into_iter()
                .chain(stream)
                .flat_map(|stream| stream.limitations());
            if let Some(why) = why.min_by_key(|why| why.code == Code::Unsupported) {
                assessment.finding.summary =
                    format!("{}; the line is not known, because {}", fault.headline, why.message);
                assessment.recover(why);
            }
            assessment.finding.evidence.extend(busy_meanwhile(fault, track));
        }
    }
    if track.profiles().flat_map(|profile| &profile.caveats).any(|caveat| caveat.contains("cut short")) {
        assessment.finding.confidence = assessment.finding.confidence.min(Confidence::Medium);
    }
    assessment.actions.extend(fault.action.clone());
    if fault.is_growth() && recording.planned_seconds.is_some_and(|planned| planned < fault.sure_after) {
        assessment.advise("a pool or a cache that is still filling looks the same; without --duration, monitor watches until it can tell");
    }
    (assessment.finding.waits_for, assessment.finding.deadlock) =
        (fault.waits_for.clone(), fault.parties.clone());
    if waiting::describe(&mut assessment, recording, shared).is_none() || fault.symptom != Symptom::Waiting {
        say_who(&mut assessment, recording, shared);
    }
    assessment
}

/// Where a service has several workers, the summary says how many of them have the fault.
fn say_who(assessment: &mut Assessment, recording: &Recording, shared: &Shared) {
    let subject = &recording.tracks[assessment.subject];
    let is_worker = |(index, track): &(usize, &Track)| {
        shared.sufferers.iter().any(|(sufferer, _)| sufferer == index)
            || (are_alike(subject, track) && !track.has_exited && !only_starts_others(recording, track))
    };
    let (sick, workers) =
        (shared.sufferers.len(), recording.tracks.iter().enumerate().filter(is_worker).count());
    if workers > 1 && !subject.has_exited {
        let which = if sick == 1 { format!(" (pid {})", subject.key.pid) } else { String::new() };
        assessment.finding.summary =
            format!("in {sick} of {workers} workers{which}, {}", assessment.finding.summary);
    }
}

/// Where nothing shows who allocates, what ran meanwhile is a place to start, and is called no more than that.
fn busy_meanwhile(fault: &Fault, track: &Track) -> Option<String> {
    let cpu =
        track.profile(Signal::OnCpu).filter(|cpu| fault.symptom == Symptom::Memory && cpu.samples() >= 20)?;
    let top = Ledger::of(cpu, &track.code).blame().spots.into_iter().next().filter(|top| top.is_own)?.suspect;
    Some(format!(
        "a lead, not proof: while it grew, {top} had {:.0}% of {}",
        top.weight,
        wording::samples(cpu)
    ))
}

/// Whether the profile saw so little of the CPU time that its leader says nothing of the rest.
fn misses_the_work(profile: &Profile, fault: &Fault, track: &Track) -> bool {
    let Some((duration, cores)) = profile.duration.zip(track.measurements.cores_busy()) else { return false };
    !fault.is_stall
        && (fault.symptom, profile.unit, profile.kind) == (Symptom::Cpu, Unit::Nanoseconds, ProfileKind::Cpu)
        && profile.total_weight() / (duration.as_nanos() as f64) < 0.2 * cores.min(1.0)
}
