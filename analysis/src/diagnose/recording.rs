//! The symptom of a recording, which has no measurements: the kind of profile gives it.

use monitor_model::{Confidence, ProfileKind, Symptom};

use super::Case;
use super::explain::relevant_stacks;
use crate::symptoms::{PILE, Sign, blocked_in_dump};
use crate::wording;

pub(super) fn sign_of_recording(case: &Case<'_>) -> Option<Sign> {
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
