//! A stream of children, each too short to be sick, that together burn CPU.

use std::collections::BTreeMap;

use monitor_model::{Action, Confidence, Recording, Signal, Symptom, Track, seconds_text};

use super::{Fault, MOMENT, cpu};

/// Fewer than this are jobs to be judged one by one.
const FEWEST: u32 = 3;
/// Children that run one after another use less than a core, since each has to be started and collected.
const BUSY_CORES: f64 = 0.6;
const NAMES_SHOWN: usize = 4;

/// The descendants that began and ended within the window, or were ending as it opened.
pub(crate) fn short_lived(recording: &Recording) -> impl Iterator<Item = usize> {
    (1..recording.tracks.len()).filter(|index| recording.tracks[*index].has_exited)
}

/// The cores that collected children kept busy, by the accounts of the parents that remain.
pub(crate) fn cores(recording: &Recording) -> f64 {
    let collected = |track: &Track| {
        let (first, last) = track.measurements.readings.first().zip(track.measurements.readings.last())?;
        Some(last.children_cpu_seconds? - first.children_cpu_seconds?)
    };
    let remaining =
        recording.tracks.iter().enumerate().filter(|(index, track)| *index == 0 || !track.has_exited);
    // A child brings the CPU time of its whole life, also from before the window.
    let earlier = short_lived(recording).map(|index| &recording.tracks[index].measurements);
    let earlier =
        earlier.filter_map(|measured| measured.readings.first().filter(|first| first.at_seconds == 0.0));
    let earlier: f64 =
        earlier.map(|first| first.cpu_seconds + first.children_cpu_seconds.unwrap_or(0.0)).sum();
    (remaining.filter_map(|(_, track)| collected(track)).sum::<f64>() - earlier).max(0.0)
        / recording.seconds.max(MOMENT)
}

pub(crate) fn examine(recording: &Recording) -> Option<Fault> {
    let mut names: BTreeMap<&str, u32> =
        recording.glimpsed.iter().map(|(name, count)| (name.as_str(), *count)).collect();
    for index in short_lived(recording) {
        *names.entry(recording.tracks[index].identity.name.as_deref().unwrap_or_default()).or_default() += 1;
    }
    let (target, cores) = (&recording.tracks.first()?.measurements, cores(recording));
    let is_crowded = target.host.cpu_percent.is_some_and(|busy| busy > 90.0);
    let enough =
        if is_crowded { cpu::BUSY_CORES } else { BUSY_CORES - target.cores_busy()?.min(cpu::BUSY_CORES) };
    if cores < enough || names.values().sum::<u32>() < FEWEST {
        return None;
    }
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let commonest: Vec<&str> = names.iter().take(NAMES_SHOWN).map(|(name, _)| *name).collect();
    let headline = format!("short-lived children ({}) keep {cores:.1} cores busy", commonest.join(", "));
    let seen: Vec<String> =
        names.iter().take(2 * NAMES_SHOWN).map(|(name, count)| format!("{name} {count} times")).collect();
    let mut fault = Fault::new(Symptom::Cpu, headline.clone(), Confidence::High, Some(Signal::OnCpu));
    fault.evidence = vec![
        format!("{headline} for {}", seconds_text(recording.seconds)),
        format!("seen at least: {}", seen.join(", ")),
    ];
    fault.action =
        Some(Action::Advice("find the loop that starts them, and do its work in fewer processes".into()));
    Some(fault)
}
