//! The symptom of a profile from a file, which has no measurements: its kind gives it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use monitor_model::{Confidence, NodeId, Profile, ProfileKind, Symptom, TimeShare, Track};

use super::dump;
use super::explain::relevant_stacks;
use crate::blame::Tally;
use crate::symptoms::waiting::Delay;
use crate::symptoms::{Fault, PILE, blocked_in_dump};
use crate::waits::{Awaited, Doing, wall};
use crate::wording;

pub(super) fn fault_of(track: &Track) -> Option<Fault> {
    let profile = track.profiles().next()?;
    let signal = Some(profile.kind.signal());
    let symptom = match profile.kind {
        ProfileKind::Heap => Symptom::Memory,
        ProfileKind::Descriptors => Symptom::Descriptors,
        ProfileKind::Starts => Symptom::Tasks,
        ProfileKind::Tasks => {
            // Tasks at a lock come first, unless something else has piled up beyond them.
            let deepest_pile = profile.stacks().map(|(_, count)| count).fold(0.0, f64::max);
            let outweighs_pile = |stuck: &Fault| {
                stuck.tasks.len() > 1 && deepest_pile < PILE.max(stuck.tasks.len() as f64 + 1.0)
            };
            if blocked_in_dump(profile, track).is_some_and(|stuck| outweighs_pile(&stuck)) {
                return dump::at_locks(profile, track).map(|fault| Fault { signal, ..fault });
            }
            Symptom::Tasks
        }
        ProfileKind::Blocked if profile.tasks.is_empty() => Symptom::Blocked,
        ProfileKind::Blocked => {
            let fault = dump::at_locks(profile, track).or_else(|| dump::at_work(profile, track));
            return fault.map(|fault| Fault { signal, ..fault });
        }
        ProfileKind::Crash => {
            let task = profile.tasks.first()?;
            let fault = Fault::new(Symptom::Crash, task.state.clone(), Confidence::High, signal);
            return Some(Fault { tasks: vec![task.id], ..fault });
        }
        ProfileKind::Cpu | ProfileKind::Wall => match waits_in(track, profile) {
            Some(waits) => return Some(Fault { signal, ..waits }),
            None => Symptom::Cpu,
        },
    };
    let fault = Fault::new(symptom, wording::recording(profile), Confidence::High, signal);
    relevant_stacks(track, &fault).is_some_and(|stacks| !stacks.is_empty()).then_some(fault)
}

/// What a wall-clock profile's work mostly waits for, if it waits for longer than it runs.
fn waits_in(track: &Track, profile: &Profile) -> Option<Fault> {
    let (doings, mut time, mut waits) = (wall::doings(track, profile)?, BTreeMap::new(), Tally::default());
    for (_, weight, doing) in &doings {
        doing.label().into_iter().for_each(|label| *time.entry(label).or_insert(0.0) += weight);
        if let Doing::Waiting(awaited, _) = doing {
            waits.add(awaited, *weight);
        }
    }
    let running = time.get(TimeShare::RUNNING).copied().unwrap_or(0.0);
    let (awaited, _) =
        waits.ranked().into_iter().next().filter(|_| time.values().sum::<f64>() >= 2.0 * running)?;
    let is_there = |doing: &Doing| matches!(doing, Doing::Waiting(other, _) if other == awaited);
    let there: HashSet<NodeId> =
        doings.iter().filter(|(_, _, doing)| is_there(doing)).map(|(stack, ..)| *stack).collect();
    Some(waiting_for(profile, awaited.clone(), &there, time))
}

/// The fault of waiting at the stacks that are `there`.
pub(super) fn waiting_for(
    profile: &Profile,
    awaited: Awaited,
    there: &HashSet<NodeId>,
    time: BTreeMap<String, f64>,
) -> Fault {
    let stacks = profile.reweighted(|stack, weight| if there.contains(&stack) { weight } else { 0.0 });
    let delay = Delay { time, ..Delay::new(awaited, stacks, 0.0) };
    let fault = Fault::new(Symptom::Waiting, wording::recording(profile), Confidence::Medium, None);
    Fault { delay: Some(Arc::new(delay)), ..fault }
}
