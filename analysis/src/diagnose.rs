//! The join of measurements and profiles that makes the finding.

use std::borrow::Cow;
use std::collections::HashMap;

use monitor_model::{
    Aspect, Code, CodeMap, Confidence, Finding, Frame, HeapHabit, Measurements, Observation, Precision,
    Profile, ProfileKind, Suspect, Symptom, Unit, bytes_text, seconds_text,
};

use crate::blame::{Blame, HotSpot, Ledger};
use crate::libraries::is_waiting;
use crate::symptoms::{Examination, PILE, Sign, blocked_in_dump, collector_share, collector_spins, examine};
use crate::wording;

/// Below this share, in percent, no function matters.
const MATTERS: f64 = 5.0;
/// The share of a growth, in percent, from which one function counts as its source.
const ONE_PLACE: f64 = 33.0;
const SUSPECTS: usize = 4;
/// Two shares are told apart when they differ by this many standard errors.
const SURE: f64 = 3.0;
/// A window shorter than this cannot show health.
const SHORTEST_WINDOW: f64 = 0.3;

/// What was measured of a running process.
#[derive(Clone, Copy, Debug)]
pub struct Live<'a> {
    /// The snapshot.
    pub measurements: &'a Measurements,
    /// How its runtime's heap grows.
    pub heap: HeapHabit,
}

/// Everything that a finding is made from.
#[derive(Clone, Copy, Debug)]
pub struct Case<'a> {
    /// `None` for a recording, whose kind then gives the symptom.
    pub live: Option<Live<'a>>,
    /// What the profilers saw.
    pub observations: &'a [Observation],
    /// Which code is the user's.
    pub code: &'a CodeMap,
}

impl Case<'_> {
    pub(crate) fn observation(&self, aspect: Aspect) -> Option<&Observation> {
        self.observations.iter().find(|observation| observation.aspect == aspect)
    }
}

/// A finding, and what the later steps need to know of it.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    /// The finding.
    pub finding: Finding,
    /// The observation that it rests on.
    pub aspect: Aspect,
    /// The functions that the cost is charged to, heaviest first.
    pub hot_spots: Vec<HotSpot>,
    /// The suspects that are within sampling noise of the culprit.
    pub rivals: Vec<Suspect>,
    /// The share of the CPU time that goes to collecting garbage, in percent.
    pub(crate) collector_share: f64,
}

/// Decides what is wrong, and whose fault it is.
pub fn diagnose(case: &Case<'_>) -> Diagnosis {
    let Examination { signs, doubt, pressures } = match case.live {
        Some(live) => examine(live, case),
        None => {
            Examination { signs: sign_of_recording(case).into_iter().collect(), ..Examination::default() }
        }
    };
    let mut explained: Vec<Diagnosis> = signs.iter().map(|sign| explain(sign, case)).collect();
    if let [first, second, ..] = explained.as_slice()
        && is_working_set(first, second, case)
    {
        explained.swap(0, 1);
    }
    let mut explained = explained.into_iter();
    let mut diagnosis = explained.next().unwrap_or_else(|| nothing_found(case));
    diagnosis.collector_share = collector_share(case.observations);
    let finding = &mut diagnosis.finding;
    let others = explained.map(|other| other.finding);
    finding
        .evidence
        .extend(others.map(|other| format!("also {}: {}", other.symptom.as_str(), other.summary)));
    finding.evidence.extend(pressures);
    if let Some(doubt) = doubt {
        finding.evidence.push(doubt.evidence);
        if !finding.symptom.is_fault() {
            finding.confidence = Confidence::Low;
            finding.next_actions.push(doubt.next_action);
        }
    }
    let limitations = case.observations.iter().flat_map(|observation| &observation.limitations);
    for limitation in limitations.filter(|limitation| limitation.code == Code::AttachRequired) {
        if !finding.next_actions.contains(&limitation.recovery) {
            finding.next_actions.push(limitation.recovery.clone());
        }
    }
    diagnosis
}

/// A busy job, such as a compiler, grows all over as it works. A leak has one place that keeps it.
fn is_working_set(growth: &Diagnosis, busy: &Diagnosis, case: &Case<'_>) -> bool {
    (growth.finding.symptom, busy.finding.symptom) == (Symptom::Memory, Symptom::Cpu)
        && growth.hot_spots.first().is_some_and(|top| top.suspect.weight < ONE_PLACE)
        && !collector_spins(case.observations)
}

fn without_culprit(symptom: Symptom, summary: String, confidence: Confidence, aspect: Aspect) -> Diagnosis {
    let finding = Finding {
        symptom,
        summary,
        confidence,
        culprit: None,
        suspects: Vec::new(),
        evidence: Vec::new(),
        next_actions: Vec::new(),
        callee: None,
        call_path: Vec::new(),
        advice: None,
    };
    Diagnosis { finding, aspect, hot_spots: Vec::new(), rivals: Vec::new(), collector_share: 0.0 }
}

fn nothing_found(case: &Case<'_>) -> Diagnosis {
    let aspect = case.observations.first().map_or(Aspect::Cpu, |observation| observation.aspect);
    let Some(Live { measurements: measured, .. }) = case.live else {
        let summary = "every thread of the recording waits, and none is shown to be stuck";
        return without_culprit(Symptom::None, summary.into(), Confidence::Low, aspect);
    };
    let observed =
        measured.cores_busy().zip(measured.readings.last()).filter(|_| measured.seconds() >= SHORTEST_WINDOW);
    let Some((cores, last)) = observed else {
        let summary = "nothing could be observed: the window ended before the process was measured";
        return without_culprit(Symptom::Unknown, summary.into(), Confidence::Low, aspect);
    };
    let seconds = seconds_text(measured.seconds());
    let unread = case.observation(Aspect::Stacks).filter(|stacks| stacks.provider.is_none());
    let unread =
        unread.and_then(|stacks| stacks.limitations.first()).filter(|why| why.code != Code::Unsupported);
    let stuck = if unread.is_some() { "" } else { ", no stuck thread" };
    let summary = format!("nothing wrong was seen in {seconds}: no busy CPU, no steady growth{stuck}");
    let confidence =
        if measured.seconds() >= 20.0 && unread.is_none() { Confidence::High } else { Confidence::Medium };
    let mut diagnosis = without_culprit(Symptom::None, summary, confidence, aspect);
    let counts = [(last.threads, "threads"), (last.descriptors, "descriptors")];
    let counts = counts.into_iter().filter_map(|(count, what)| Some(format!(", {} {what}", count?)));
    let resident = bytes_text(last.rss_bytes as f64);
    diagnosis
        .finding
        .evidence
        .push(format!("{cores:.2} cores busy, {resident} resident{}", counts.collect::<String>()));
    let unseen =
        unread.map(|why| format!("what its threads or tasks wait for was not seen: {}", why.message));
    diagnosis.finding.evidence.extend(unseen);
    diagnosis.finding.next_actions.push("investigate again while the slow work is running".into());
    diagnosis
}

fn sign_of_recording(case: &Case<'_>) -> Option<Sign> {
    let observation = case.observations.first()?;
    let profile = observation.profile.as_ref()?;
    let symptom = match profile.kind {
        ProfileKind::Heap => Symptom::Memory,
        ProfileKind::Tasks => {
            // Tasks at a lock come first, unless something else has piled up beyond them.
            let deepest_pile = profile.stacks().map(|(_, count)| count).fold(0.0, f64::max);
            let outweighs_pile = |stuck: &Sign| {
                stuck.tasks.len() > 1 && deepest_pile < PILE.max(stuck.tasks.len() as f64 + 1.0)
            };
            if let Some(stuck) = blocked_in_dump(profile, case).filter(outweighs_pile) {
                return Some(Sign { aspect: Some(observation.aspect), ..stuck });
            }
            Symptom::Tasks
        }
        ProfileKind::Blocked if profile.tasks.is_empty() => Symptom::Blocked,
        ProfileKind::Blocked => return blocked_in_dump(profile, case),
        _ => Symptom::Cpu,
    };
    let sign = Sign::new(symptom, wording::recording(profile), Confidence::High, Some(observation.aspect));
    Some(sign).filter(|sign| !relevant_stacks(profile, sign).is_empty())
}

/// The stacks that the symptom is about.
fn relevant_stacks<'a>(profile: &'a Profile, sign: &Sign) -> Cow<'a, Profile> {
    if !sign.tasks.is_empty() {
        let mut counts = HashMap::new();
        let stuck = profile.tasks.iter().filter(|task| sign.tasks.binary_search(&task.id).is_ok());
        stuck.for_each(|task| *counts.entry(task.stack).or_insert(0.0) += 1.0);
        return Cow::Owned(profile.reweighted(|stack, _| counts.get(&stack).copied().unwrap_or(0.0)));
    }
    if profile.kind != ProfileKind::Wall {
        return Cow::Borrowed(profile);
    }
    let waiting: Vec<bool> = profile.frames().iter().map(|frame| is_waiting(&frame.function)).collect();
    let only_waits = |stack| profile.frames_of(stack).next().is_some_and(|leaf| waiting[leaf.index()]);
    Cow::Owned(profile.reweighted(|stack, weight| if only_waits(stack) { 0.0 } else { weight }))
}

fn explain(sign: &Sign, case: &Case<'_>) -> Diagnosis {
    let aspect = sign.aspect.unwrap_or(Aspect::Cpu);
    let mut diagnosis = without_culprit(sign.symptom, sign.headline.clone(), sign.confidence, aspect);
    let observation = sign.aspect.and_then(|aspect| case.observation(aspect));
    diagnosis.finding.evidence = sign.evidence.clone();
    diagnosis
        .finding
        .evidence
        .extend(observation.iter().flat_map(|observation| observation.notes.iter().cloned()));
    let profile =
        observation.and_then(|seen| seen.profile.as_ref()).map(|profile| relevant_stacks(profile, sign));
    match profile.filter(|profile| !profile.is_empty()) {
        Some(profile) if misses_the_work(&profile, sign, case) => {
            let elsewhere =
                "but in threads that the runtime's profiler does not see, such as its pool or collector";
            diagnosis.finding.summary = format!("{}, {elsewhere}", sign.headline);
            diagnosis
                .finding
                .next_actions
                .push("`monitor profile PID --type sample` shows those threads".into());
        }
        Some(profile) => {
            name_culprit(&mut diagnosis, sign, &profile, Ledger::of(&profile, case.code).blame())
        }
        None => {
            if let Some(limitation) = observation.and_then(|observation| observation.limitations.first()) {
                diagnosis.finding.summary =
                    format!("{}; the line is not known, because {}", sign.headline, limitation.message);
                diagnosis.finding.next_actions.push(limitation.recovery.clone());
            }
            diagnosis.finding.evidence.extend(busy_meanwhile(sign, case));
        }
    }
    diagnosis.finding.next_actions.extend(sign.next_action.clone());
    diagnosis
}

/// Where nothing shows who allocates, what ran meanwhile is a place to start, and is called no more than that.
fn busy_meanwhile(sign: &Sign, case: &Case<'_>) -> Option<String> {
    let cpu = case
        .observation(Aspect::Cpu)?
        .profile
        .as_ref()
        .filter(|cpu| sign.symptom == Symptom::Memory && cpu.samples() >= 20)?;
    let top = Ledger::of(cpu, case.code).blame().spots.into_iter().next().filter(|top| top.is_own)?.suspect;
    Some(format!(
        "a lead, not proof: while it grew, {top} had {:.0}% of {}",
        top.weight,
        wording::samples(cpu)
    ))
}

/// Whether the profile saw so little of the CPU time that its leader says nothing of the rest.
fn misses_the_work(profile: &Profile, sign: &Sign, case: &Case<'_>) -> bool {
    let (Some(live), Some(duration)) = (case.live, profile.duration) else { return false };
    let cores_seen = profile.total_weight() / duration.as_nanos() as f64;
    (sign.symptom, profile.unit, profile.kind) == (Symptom::Cpu, Unit::Nanoseconds, ProfileKind::Cpu)
        && live.measurements.cores_busy().is_some_and(|cores| cores_seen < 0.2 * cores.min(1.0))
}

/// How many standard errors the first share is ahead of the second.
fn lead(first: &Suspect, second: Option<&Suspect>, samples: f64) -> f64 {
    let (first, second) = (first.weight / 100.0, second.map_or(0.0, |second| second.weight / 100.0));
    (first - second) * (samples / (first + second)).sqrt()
}

fn name_culprit(diagnosis: &mut Diagnosis, sign: &Sign, profile: &Profile, blame: Blame) {
    let finding = &mut diagnosis.finding;
    let is_census = !sign.tasks.is_empty();
    if sign.symptom == Symptom::Cpu || profile.lost_samples > 0 {
        finding.evidence.push(wording::samples(profile));
    }
    let mut suspects = blame.spots.iter().map(|spot| spot.suspect.clone());
    let Some(top) = blame.spots.first().filter(|top| is_census || top.suspect.weight >= MATTERS) else {
        finding.summary = wording::cannot_tell(sign, &blame, profile);
        finding.confidence = Confidence::Low;
        finding.suspects = suspects.take(SUSPECTS).collect();
        diagnosis.hot_spots = blame.spots;
        return;
    };
    let (culprit, samples) = (&top.suspect, profile.samples() as f64);
    finding.summary = wording::accuse(sign, top, profile);
    finding.culprit = suspects.next();
    finding.suspects = suspects.take(SUSPECTS).collect();
    finding.callee = top.callee.as_ref().map(|callee| callee.func.clone());
    finding.call_path.clone_from(&top.path);
    // Samples of one run are not independent, so a near tie is also any lead of under a tenth.
    let is_rival = |other: &&Suspect| {
        is_census || lead(culprit, Some(other), samples) < SURE || other.weight > 0.9 * culprit.weight
    };
    let comparable = |other: &&Suspect| other.weight >= culprit.weight / 2.0;
    diagnosis.rivals = finding.suspects.iter().filter(is_rival).filter(comparable).cloned().collect();

    let lead = lead(culprit, finding.suspects.first(), samples);
    let is_nameless = culprit.func.starts_with('[');
    let is_dominant =
        culprit.weight >= 25.0 && culprit.weight >= blame.runtime_share / 2.0 && top.is_own && !is_nameless;
    let of_the_line = match samples {
        _ if is_census => Confidence::High,
        100.0.. if lead >= SURE && diagnosis.rivals.is_empty() && is_dominant => Confidence::High,
        20.0.. if lead >= SURE / 2.0 => Confidence::Medium,
        _ => Confidence::Low,
    };
    finding.confidence = of_the_line.min(sign.confidence);

    if let Some(rival) = diagnosis.rivals.first().filter(|_| !is_census) {
        finding.evidence.push(format!("{rival} is within sampling noise of it, at {:.0}%", rival.weight));
    }
    if is_nameless {
        finding.evidence.push("that code has no symbols, so only its file can be named".into());
    } else if !top.is_own {
        finding.evidence.push("none of your own code is on its stacks: it is a library's".into());
    }
    if blame.runtime_share >= 20.0 {
        finding.evidence.push(wording::outside_own_code(&blame, sign.symptom, profile));
    }
    if let Some(starter) = top.path.iter().find(|step| step.func.starts_with(Frame::STARTED_BY)) {
        finding.evidence.push(format!("they were {starter}"));
    }
    finding.next_actions.push(match (&culprit.file, culprit.line, culprit.precision) {
        (Some(file), Some(line), Precision::Line) => format!("start at {file}:{line}"),
        _ => format!("start in {culprit}; the profile does not show which of its lines"),
    });
    diagnosis.hot_spots = blame.spots;
}
