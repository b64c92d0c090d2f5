//! What the threads of a dump from a file are doing. Several dumps tell those that are stuck from those that are slow.

use std::collections::{BTreeMap, HashMap, HashSet};

use monitor_model::{Confidence, NodeId, Profile, Symptom, Task, TimeShare, Track, counted};

use super::file::waiting_for;
use crate::blame::Ledger;
use crate::symptoms::{Fault, blocked_in_dump};
use crate::waits::{Awaited, Doing, wall};

fn looks(task: &Task) -> u32 {
    task.span.as_ref().and_then(|span| span.looks).unwrap_or(1)
}

fn has_moved(task: &Task) -> bool {
    task.span.as_ref().is_some_and(|span| span.moves > Some(0))
}

/// The tasks at a lock: stuck, unless the dumps show that they get their turns.
pub(super) fn at_locks(dump: &Profile, track: &Track) -> Option<Fault> {
    let mut fault = blocked_in_dump(dump, track).or_else(|| before_a_monitor(dump))?;
    let tasks: Vec<&Task> =
        dump.tasks.iter().filter(|task| fault.tasks.binary_search(&task.id).is_ok()).collect();
    let dumps = dump.tasks.iter().map(looks).max().unwrap_or(1);
    if fault.confidence == Confidence::High || dumps == 1 {
        let advice = "one dump cannot tell stuck from slow; replay two or three, taken some seconds apart";
        fault.evidence.extend((fault.confidence < Confidence::High).then(|| advice.into()));
        return Some(fault);
    }
    // Those that were there in every dump show it. Others may have joined them.
    let lasting: Vec<_> = tasks.iter().filter(|task| looks(task) == dumps && !has_moved(task)).collect();
    if 2 * lasting.len() >= tasks.iter().filter(|task| looks(task) == dumps).count().max(1)
        && !holder_works(dump, &tasks)
    {
        fault.evidence.push(format!(
            "{} not moved in {dumps} dumps",
            if lasting.len() == 1 {
                "1 of them has".into()
            } else {
                format!("{} of them have", lasting.len())
            }
        ));
        // Two dumps can find a slow lock with the same holder.
        let is_sure = dumps > 2 && fault.confidence > Confidence::Low;
        return Some(Fault {
            confidence: if is_sure { Confidence::High } else { fault.confidence },
            ..fault
        });
    }
    let there: HashSet<NodeId> = tasks.iter().map(|task| task.stack).collect();
    let mut slow = waiting_for(dump, Awaited::Lock, &there, time(&Awaited::Lock, tasks.len(), 1));
    slow.evidence = [
        fault.evidence,
        vec![format!("the lock is slow and not stuck: its holder or its waiters move in {dumps} dumps")],
    ]
    .concat();
    Some(slow)
}

fn time(awaited: &Awaited, waiting: usize, others: usize) -> BTreeMap<String, f64> {
    [(awaited.noun(), waiting as f64), (TimeShare::RUNNING.into(), others as f64)].into()
}

/// In a dump with no states: several threads at one line of a function, from which one other has called further.
fn before_a_monitor(dump: &Profile) -> Option<Fault> {
    let mut alike: HashMap<_, Vec<u64>> = HashMap::new();
    for task in dump.tasks.iter().filter(|task| task.state == Task::UNSTATED) {
        alike.entry(dump.frames_of(task.stack).next()?).or_default().push(task.id);
    }
    let (top, mut tasks) = alike
        .into_iter()
        .filter(|(top, _)| dump.frame(*top).line.is_some())
        .max_by_key(|(top, tasks)| (tasks.len(), *top))?;
    let is_inside = |task: &&Task| {
        dump.frames_of(task.stack).skip(1).any(|it| dump.frame(it).function == dump.frame(top).function)
    };
    (tasks.len() > 1 && dump.tasks.iter().filter(is_inside).count() == 1).then_some(())?;
    tasks.sort_unstable();
    let mut fault = Fault::new(
        Symptom::Blocked,
        format!("{} threads seem to wait for a monitor", tasks.len()),
        Confidence::Low,
        None,
    );
    fault.evidence.push("this dump has no states; one from `jcmd PID Thread.print` would show them".into());
    Some(Fault { tasks, ..fault })
}

fn holder_works(dump: &Profile, waiters: &[&Task]) -> bool {
    let holders: HashSet<u64> = waiters.iter().filter_map(|task| task.held_by).collect();
    dump.tasks.iter().any(|task| holders.contains(&task.id) && has_moved(task))
}

/// With none at a lock: the threads that run the user's code, or those that wait in it, whichever are more.
pub(super) fn at_work(dump: &Profile, track: &Track) -> Option<Fault> {
    let (ledger, doing_at) = (Ledger::of(dump, &track.code), wall::doing_in_dump(track, dump));
    let (mut running, mut waits) = (Vec::new(), Vec::new());
    for task in dump.tasks.iter().filter(|task| ledger.payer_of(task.stack).is_some()) {
        match doing_at(task) {
            Doing::Running => running.push(task),
            Doing::Waiting(awaited, _) => waits.push((awaited, task)),
            Doing::Idle => {}
        }
    }
    waits.sort_by(|a, b| a.0.cmp(&b.0));
    let most = waits
        .chunk_by(|a, b| a.0 == b.0)
        .max_by_key(|alike| alike.len())
        .filter(|alike| alike.len() > running.len());
    let (tasks, mut fault) = match most {
        Some(alike) => {
            let there = alike.iter().map(|(_, task)| task.stack).collect();
            (
                alike.iter().map(|(_, task)| *task).collect(),
                waiting_for(dump, alike[0].0.clone(), &there, time(&alike[0].0, alike.len(), running.len())),
            )
        }
        None => {
            let headline = format!("{} at work", counted(running.len() as u64, "thread"));
            let mut fault = Fault::new(Symptom::Cpu, headline, Confidence::Medium, Some(dump.kind.signal()));
            fault.tasks = running.iter().map(|task| task.id).collect();
            fault.tasks.sort_unstable();
            (running, fault)
        }
    };
    match tasks.iter().map(|task| looks(task)).max()? {
        1 => {
            fault.confidence = if tasks.len() > 2 { Confidence::Medium } else { Confidence::Low };
            fault
                .evidence
                .push("a dump shows one instant; replay two or three, taken some seconds apart".into());
        }
        dumps => {
            fault.confidence = if tasks.iter().any(|task| task.state == Task::UNSTATED) {
                Confidence::Low
            } else {
                fault.confidence
            };
            let still = tasks.iter().filter(|task| looks(task) == dumps && !has_moved(task)).count();
            fault
                .evidence
                .push(format!("{still} of {} there stood at one line in all {dumps} dumps", tasks.len()));
        }
    }
    Some(fault)
}
