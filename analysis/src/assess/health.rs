//! The finding when there is no fault, and all that could not be looked at.

use std::borrow::Cow;

use monitor_model::{
    Code, Confidence, Finding, HeapHabit, Limitation, Recording, Signal, Symptom, Track, bytes_text, counted,
    seconds_text,
};

use super::Assessment;
use super::explain::together;
use super::service::{are_alike, name, only_starts_others};
use crate::blame::Ledger;
use crate::runtimes::traits_of;
use crate::symptoms::{Examination, HEALTH_SECONDS, cpu};

/// A window shorter than this cannot show health.
const SHORTEST_WINDOW: f64 = 0.3;
const SUSPECTS: usize = 5;
const FEWEST_SAMPLES: u64 = 20;

/// The busiest process, else the first that is more than a wrapper or a master.
fn subject(recording: &Recording) -> usize {
    let living =
        || recording.tracks.iter().enumerate().filter(|(index, track)| *index == 0 || !track.has_exited);
    let loads = living().map(|(index, track)| (index, track.measurements.cores_busy().unwrap_or(0.0)));
    let busiest = loads.filter(|(_, cores)| *cores >= cpu::AWAKE_CORES).max_by(|a, b| a.1.total_cmp(&b.1));
    let first = || {
        living().find(|(_, track)| {
            !crate::runtimes::is_wrapper(name(track)) || !only_starts_others(recording, track)
        })
    };
    busiest.map(|(index, _)| index).or_else(|| Some(first()?.0)).unwrap_or(0)
}

pub(super) fn nothing_found(recording: &Recording, examined: &[Examination]) -> Assessment {
    let subject = subject(recording);
    let track = &recording.tracks[subject];
    if recording.is_file {
        let summary = "every thread of the recording waits, and none is shown to be stuck";
        let shown = track.profiles().next().map(|profile| (profile.kind.signal(), profile.clone()));
        let signal = shown.as_ref().map_or(Signal::OnCpu, |(signal, _)| *signal);
        let mut finding = Finding::new(Symptom::None, summary, Confidence::Low);
        finding.evidence.extend(track.profiles().flat_map(|profile| profile.caveats.clone()));
        return Assessment { shown, ..Assessment::of(finding, 0, signal) };
    }
    let window = recording.tracks[0].measurements.seconds();
    let Some(last) = track.measurements.readings.last().filter(|_| window >= SHORTEST_WINDOW) else {
        let summary = "nothing could be observed: the window ended before the process was measured";
        return Assessment::of(
            Finding::new(Symptom::Unknown, summary, Confidence::Low),
            subject,
            Signal::OnCpu,
        );
    };
    let living = || recording.tracks.iter().filter(|track| !track.has_exited);
    let cores: f64 = living().filter_map(|track| track.measurements.cores_busy()).sum();
    let within =
        if living().count() > 1 { format!(" in its {} processes", living().count()) } else { String::new() };
    let load = if cores >= cpu::BUSY_CORES {
        format!("ordinary load of {cores:.1} cores")
    } else {
        "no busy CPU".into()
    };
    let summary = format!(
        "nothing wrong was seen{within} in {}: {load}, no lasting growth, no stuck thread, no slow wait",
        seconds_text(window)
    );
    let confidence = if window >= 4.0 * HEALTH_SECONDS { Confidence::High } else { Confidence::Medium };
    let mut assessment =
        Assessment::of(Finding::new(Symptom::None, summary, confidence), subject, Signal::OnCpu);
    let finding = &mut assessment.finding;

    let counts = [(last.threads, "threads"), (last.descriptors, "descriptors")];
    let counts: String =
        counts.into_iter().filter_map(|(count, what)| Some(format!(", {} {what}", count?))).collect();
    let own_cores = track.measurements.cores_busy().unwrap_or(0.0);
    finding
        .evidence
        .push(format!("{own_cores:.2} cores busy, {} resident{counts}", bytes_text(last.rss_bytes as f64)));

    let workers = recording.tracks.iter().filter(|other| are_alike(track, other));
    if let Some((profile, code)) =
        together(workers.filter_map(|it| Some((Cow::Borrowed(it.profile(Signal::OnCpu)?), &it.code))))
    {
        if profile.samples() >= FEWEST_SAMPLES {
            finding.suspects = Ledger::of(&profile, &code)
                .blame()
                .spots
                .into_iter()
                .take(SUSPECTS)
                .map(|spot| spot.suspect)
                .collect();
        }
        assessment.shown = Some((Signal::OnCpu, profile));
    }
    finding.evidence.extend(examined.iter().find_map(|it| it.main_wait.clone()));
    let doubts: Vec<_> = examined.iter().flat_map(|examination| &examination.doubts).take(SUSPECTS).collect();
    finding.evidence.extend(doubts.iter().map(|doubt| doubt.evidence.clone()));
    finding.evidence.extend(examined.iter().find_map(|it| Some(it.hunch.clone()?.1)));
    if !doubts.is_empty() {
        finding.confidence = Confidence::Low;
        finding.summary = finding.summary.replace("no lasting growth", "growth that has not settled");
    }
    assessment.advise("investigate again while the slow work is running");
    if !doubts.is_empty() && recording.planned_seconds.is_some() {
        assessment.advise("this window is too short to rule out a leak; without --duration, monitor watches until it can tell");
    }
    assessment
}

/// Why a signal that was asked for brought nothing.
fn refusal(track: &Track, signal: Signal) -> Option<&Limitation> {
    let stream = track
        .stream(signal)
        .filter(|stream| stream.counts().is_empty() && stream.profiles().next().is_none())?;
    stream.limitations().next().filter(|why| !matches!(why.code, Code::TargetExited | Code::Interrupted))
}

/// The system's sampler shows an interpreter, and not what it runs.
pub(super) fn shows_only_the_interpreter(track: &Track) -> bool {
    let source = track.stream(Signal::OnCpu).and_then(|stream| stream.source.as_ref());
    track.code.interpreter.is_some()
        && source.is_some_and(|it| ["perf-events", "ptrace", "macos-sample"].contains(&&*it.provider))
}

/// What could not be looked at in a process although it could hide a fault, each with its reason.
fn unseen_in(track: &Track) -> Vec<(&'static str, &Limitation)> {
    let mut unseen =
        Vec::from_iter(track.measurements.waits_hidden.as_ref().map(|why| ("thread states", why)));
    let (signal, tasks) = traits_of(track).tasks.unwrap_or((Signal::Threads, "thread stacks"));
    unseen.extend(refusal(track, signal).map(|why| (tasks, why)));
    if let Some((awaits, _)) = traits_of(track).awaits {
        let stream = track.stream(Signal::Tasks).filter(|stream| stream.timeline().is_none());
        unseen.extend(stream.and_then(|_| refusal(track, Signal::Tasks)).map(|why| (awaits, why)));
    }
    if cpu::demand(&track.measurements) >= cpu::BUSY_CORES {
        let stream = track
            .stream(Signal::OnCpu)
            .filter(|stream| stream.chunks.is_empty() || shows_only_the_interpreter(track));
        unseen.extend(
            stream.and_then(|stream| stream.refusals.first()).map(|why| ("where its CPU time goes", why)),
        );
    }
    unseen.extend(
        refusal(track, Signal::LiveHeap)
            .filter(|_| track.identity.heap == HeapHabit::Elastic)
            .map(|why| ("its live heap", why)),
    );
    unseen
}

/// Fills in `unseen`. A clean bill of health that leaves something out leads with that.
pub(super) fn note_unseen(recording: &Recording, examined: &[Examination], assessment: &mut Assessment) {
    let is_healthy = assessment.finding.symptom == Symptom::None;
    let looked_at = recording
        .tracks
        .iter()
        .filter(|track| !track.has_exited && !crate::runtimes::is_wrapper(name(track)));
    for (what, why) in looked_at.flat_map(unseen_in) {
        if assessment.finding.unseen.iter().all(|said| !said.starts_with(what)) {
            assessment.finding.unseen.push(format!("{what}: {}", why.message));
            if is_healthy {
                assessment.recover(why);
            }
        }
    }
    let finding = &mut assessment.finding;
    finding.unseen.extend(examined.iter().filter(|_| is_healthy).find_map(|it| it.unexplained.clone()));
    if let Some(first) = recording.left_out.first() {
        finding.unseen.push(format!("{}: {first}", counted(recording.left_out.len() as u64, "descendant")));
    }
    if is_healthy && !finding.unseen.is_empty() {
        let unseen: Vec<&str> = finding.unseen.iter().filter_map(|said| said.split(':').next()).collect();
        let seen = finding.summary.replace(", no stuck thread, no slow wait", "");
        (finding.summary, finding.confidence) =
            (format!("{} could not be seen; apart from that, {seen}", unseen.join(" and ")), Confidence::Low);
    }
}
