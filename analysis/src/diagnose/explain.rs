//! From a symptom to the stacks that explain it, or to the reason why none can.

use std::borrow::Cow;
use std::collections::HashMap;

use monitor_model::{Aspect, Code, Profile, ProfileKind, Symptom, Unit};

use super::culprit::name_culprit;
use super::{Case, Diagnosis, without_culprit};
use crate::blame::Ledger;
use crate::libraries::is_waiting;
use crate::symptoms::Sign;
use crate::wording;

/// The stacks that the symptom is about.
pub(super) fn relevant_stacks<'a>(profile: &'a Profile, sign: &Sign) -> Cow<'a, Profile> {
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

pub(super) fn explain(sign: &Sign, case: &Case<'_>) -> Diagnosis {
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
            let mut limitations = observation.iter().flat_map(|observation| &observation.limitations);
            let (why, recovery) = match limitations.find(|limitation| limitation.code == Code::LostSamples) {
                Some(lost) => (lost.message.as_str(), lost.recovery.as_str()),
                None => (
                    "in threads that the runtime's profiler does not see, such as its pool or collector",
                    "`monitor profile PID --type sample` shows those threads",
                ),
            };
            diagnosis.finding.summary = format!("{}, but {why}", sign.headline);
            diagnosis.finding.next_actions.push(recovery.into());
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
