//! The tasks of a dump that are stuck, told apart from those that contend or wait for work.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use monitor_model::{Frame, NodeId, Profile, Task, Track, Wait, WaitKind};

use super::blocked::{Waiter, Waiters, in_cycles, is_still};
use crate::blame::Ledger;
use crate::runtimes::{Activity, traits_of};

/// A thread that is stuck on a monitor still wakes to poll it, for less than this share of its time.
const POLLING: f64 = 0.004;
/// With more than this share of a core, a thread is at work.
const WORKING: f64 = 0.04;
/// Two dumps show that a task has not moved only if they are this far apart.
const APART_SECONDS: f64 = 0.4;

fn frames_of(dump: &Profile, stack: NodeId) -> Vec<&Frame> {
    dump.frames_of(stack).map(|frame| dump.frame(frame)).collect()
}

/// What each task of a dump is doing, in their order.
pub(super) fn activities<'a>(track: &Track, dump: &'a Profile) -> Vec<Activity> {
    let mut known: HashMap<(NodeId, &str, Option<&str>, bool), Activity> = HashMap::new();
    let activity = |task: &'a Task| {
        let Task { stack, state, waits_for, held_by, .. } = task;
        let classify = || (traits_of(track).activity)(task, &frames_of(dump, *stack));
        known.entry((*stack, state, waits_for.as_deref(), held_by.is_some())).or_insert_with(classify).clone()
    };
    dump.tasks.iter().map(activity).collect()
}

pub(super) fn task_name(task: &Task) -> String {
    task.name
        .as_ref()
        .map_or_else(|| format!("task {}", task.id), |name| format!("thread {} ({name})", task.id))
}

/// The tasks that want a lock or another's result, less the idle workers among them.
pub(super) fn wanting(track: &Track, dump: &Profile) -> Waiters {
    let (activities, ledger) = (activities(track, dump), Ledger::of(dump, &track.code));
    let tasks = || dump.tasks.iter().zip(&activities);
    // Workers that share a queue wait for its lock while one of them, further on in the same function, waits for a job.
    let place = |task: &Task| ledger.payer_of(task.stack).map(|step| ((step.func, step.file), step.line));
    let others: HashMap<NodeId, &Activity> = tasks()
        .filter(|(_, it)| !matches!(it, Activity::Locking(_)))
        .map(|(task, it)| (task.stack, it))
        .collect();
    let (mut beside, mut furthest) = (HashSet::new(), HashMap::new());
    for (stack, activity) in others {
        let Some(step) = ledger.payer_of(stack) else { continue };
        if *activity == Activity::Idle {
            let line = furthest.entry((step.func.clone(), step.file.clone())).or_insert(step.line);
            *line = step.line.max(*line);
        }
        beside.insert((step.func, step.file));
    }
    let idle: HashSet<u64> =
        tasks().filter(|(_, it)| **it == Activity::Idle).map(|(task, _)| task.id).collect();
    let takes_turns = |task: &Task| {
        let Some((function, line)) =
            place(task).filter(|_| task.held_by.is_none_or(|holder| idle.contains(&holder)))
        else {
            return false;
        };
        // Where the runtime does not say what a task waits for, any wait in that function may be for the next job.
        if task.waits_for.is_some() {
            furthest.get(&function) > Some(&line)
        } else {
            beside.contains(&function)
        }
    };
    let waiter = |(task, activity): (&Task, &Activity)| {
        let (waits_for, is_lock) = match activity {
            Activity::Locking(lock) if !takes_turns(task) => (lock.clone(), true),
            Activity::Awaiting(what) => ((*what).into(), false),
            _ => return None,
        };
        let kind = if is_lock { WaitKind::Lock } else { WaitKind::Pool };
        Some((task.id, Waiter { name: task_name(task), waits_for, holder: task.held_by, is_lock, kind }))
    };
    tasks().filter_map(waiter).collect()
}

/// Of those that are [`wanting`] in a live process's latest dump, the ones that have got nowhere.
pub(super) fn stuck(track: &Track, dumps: &[(f64, &Profile)]) -> Waiters {
    let Some(&(at, dump)) = dumps.last() else { return Waiters::new() };
    let (measured, mut waiters) = (&track.measurements, wanting(track, dump));
    // Only a thread has a name; a goroutine's id could be any thread's.
    let are_threads = dump.tasks.iter().any(|task| task.name.is_some());
    let threads: BTreeMap<u64, _> =
        measured.threads.iter().filter(|_| are_threads).map(|it| (u64::from(it.id), it)).collect();
    let uses_more =
        |id: u64, share: f64| threads.get(&id).is_some_and(|it| it.cpu_seconds > share * measured.seconds());
    // What is awaited can come from any thread that runs, or waits for something outside.
    let may_deliver = threads.values().any(|thread| {
        !matches!(thread.wait, Wait::Futex | Wait::Join { .. } | Wait::Mutex { .. }) && {
            let is_awaiter = |id| waiters.contains_key(&id);
            !is_awaiter(thread.id.into())
                && (uses_more(thread.id.into(), WORKING) || is_pool_worker(dump, thread.id))
        }
    });
    waiters.retain(|_, waiter| {
        !waiter.holder.is_some_and(|holder| uses_more(holder, WORKING)) && (waiter.is_lock || !may_deliver)
    });
    if are_threads && !traits_of(track).polls_locks {
        // A wait with a timeout ends by itself.
        waiters.retain(|id, _| {
            threads.get(id).is_some_and(|it| {
                is_still(it, measured) && matches!(it.wait, Wait::Futex | Wait::Mutex { .. })
            })
        });
        return waiters;
    }
    let earlier: Vec<&Profile> =
        dumps.iter().filter(|(then, _)| at - then >= APART_SECONDS).map(|(_, dump)| *dump).collect();
    let (circling, mut moving) = (in_cycles(&waiters), BTreeSet::new());
    // The collector moves objects, so a lock goes by its class.
    let lock = |waiter: &Waiter| waiter.waits_for.split(" <").next().unwrap_or_default().to_owned();
    let stacks: HashMap<u64, NodeId> = dump.tasks.iter().map(|task| (task.id, task.stack)).collect();
    let mut stayed: BTreeSet<u64> =
        waiters.keys().copied().filter(|id| !earlier.is_empty() && !uses_more(*id, POLLING)).collect();
    for before in earlier {
        let (wanted, mut are_same) = (wanting(track, before), HashMap::new());
        stayed.retain(|id| wanted.contains_key(id));
        for (task, waiter) in before.tasks.iter().filter_map(|task| Some((task, wanted.get(&task.id)?))) {
            let is_there = |now: &NodeId| {
                *are_same
                    .entry((task.stack, *now))
                    .or_insert_with(|| frames_of(before, task.stack) == frames_of(dump, *now))
            };
            let has_stayed = stayed.contains(&task.id)
                && waiters.get(&task.id).is_some_and(|now| now.holder == waiter.holder);
            // If one waiter got the lock, the rest are a queue that moves.
            if !(has_stayed && stacks.get(&task.id).is_some_and(is_there)) {
                moving.insert(lock(waiter));
            }
        }
    }
    waiters.retain(|id, waiter| {
        circling.contains(id) || (stayed.contains(id) && !moving.contains(&lock(waiter)))
    });
    waiters
}

/// Whether a thread is running a job of an executor, whose result another may await.
fn is_pool_worker(dump: &Profile, id: u32) -> bool {
    let task = dump.tasks.iter().find(|task| task.id == u64::from(id));
    task.is_some_and(|task| {
        frames_of(dump, task.stack)
            .iter()
            .any(|frame| frame.file.as_deref().is_some_and(|file| file.ends_with("futures/thread.py")))
    })
}
