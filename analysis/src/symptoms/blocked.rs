//! Threads that are stuck, told apart from threads that wait for work.

use std::collections::{BTreeMap, BTreeSet};

use monitor_model::{Aspect, Confidence, Frame, Measurements, Profile, Symptom, Task, ThreadState, Wait};

use super::{Sign, event_loop, growth};
use crate::Case;
use crate::blame::Ledger;

const THREADS_SHOWN: usize = 8;

/// One stuck thread.
struct Waiter {
    name: String,
    waits_for: String,
    holder: Option<u64>,
}

type Waiters = BTreeMap<u64, Waiter>;

/// Whether the threads' stacks would show something that the measurements suspect.
pub fn wants_stacks(measured: &Measurements) -> bool {
    // Most locks do not name an owner, and only a stack tells their waiters from a parked pool.
    measured.threads.iter().any(|thread| thread.still && thread.wait == Wait::Futex)
        || !waiters_in_kernel(measured, &Waiters::new()).is_empty()
        || nothing_can_wake_it(measured)
        || growth::threads_pile_up(measured).is_some()
}

pub(super) fn examine(measured: &Measurements, case: &Case<'_>) -> Option<Sign> {
    let threads = &measured.threads;
    if !threads.is_empty() && threads.iter().all(|thread| thread.wait == Wait::Stopped && thread.still) {
        let mut sign = blocked("it is stopped, by a signal or a debugger".into(), Confidence::High);
        sign.next_action = Some("resume it with `kill -CONT`, or detach the debugger".into());
        return Some(Sign { aspect: None, ..sign });
    }
    let dump = case.observation(Aspect::Stacks).and_then(|stacks| stacks.profile.as_ref());
    // Only a thread has a name; a goroutine's id could be any thread's.
    let is_still_thread = |task: &Task| {
        task.name.is_some() && threads.iter().any(|thread| u64::from(thread.id) == task.id && thread.still)
    };
    let locking = dump.map(|dump| waiters_by_stack(dump, case, is_still_thread)).unwrap_or_default();
    let mut waiters = waiters_in_kernel(measured, &locking);
    for (id, waiter) in dump.iter().flat_map(|dump| waiters_in_dump(dump)) {
        // A thread that the kernel saw run is only contending. JVM threads wake to poll, but name a holder.
        let has_run = threads.iter().any(|thread| u64::from(thread.id) == id && !thread.still);
        if !has_run || waiter.holder.is_some() {
            waiters.entry(id).or_insert(waiter);
        }
    }
    waiters.extend(locking);
    let all_wait_for_work = dump.is_some_and(|dump| dump.tasks.iter().all(|task| task.state == Task::PARKED));
    if waiters.is_empty() && nothing_can_wake_it(measured) && !all_wait_for_work {
        let on_futex = threads.iter().filter(|thread| thread.wait == Wait::Futex);
        waiters.extend(
            on_futex.map(|thread| {
                waiter(thread, "a lock or a condition, and no thread is left to wake it", None)
            }),
        );
    }
    describe(&waiters, dump, case).or_else(|| event_loop::examine(measured, case))
}

/// The stuck threads of a recorded dump.
pub(crate) fn from_dump(dump: &Profile, case: &Case<'_>) -> Option<Sign> {
    let mut waiters = waiters_by_stack(dump, case, |_| true);
    waiters.extend(waiters_in_dump(dump));
    describe(&waiters, Some(dump), case)
}

fn blocked(headline: String, confidence: Confidence) -> Sign {
    Sign::new(Symptom::Blocked, headline, confidence, Some(Aspect::Stacks))
}

fn nothing_can_wake_it(measured: &Measurements) -> bool {
    let waits_forever = |thread: &ThreadState| {
        thread.still && matches!(thread.wait, Wait::Futex | Wait::Join { .. } | Wait::Mutex { .. })
    };
    !measured.threads.is_empty() && measured.threads.iter().all(waits_forever)
}

fn waiter(thread: &ThreadState, waits_for: &str, holder: Option<u32>) -> (u64, Waiter) {
    let name = format!("thread {} ({})", thread.id, thread.name);
    (thread.id.into(), Waiter { name, waits_for: waits_for.into(), holder: holder.map(u64::from) })
}

/// `locking` are the threads whose stacks show that they are stuck.
fn waiters_in_kernel(measured: &Measurements, locking: &Waiters) -> Waiters {
    let by_id: BTreeMap<u32, &ThreadState> =
        measured.threads.iter().map(|thread| (thread.id, thread)).collect();
    let still = || measured.threads.iter().filter(|thread| thread.still);
    let mut waiters: Waiters = still()
        .filter_map(|thread| match &thread.wait {
            Wait::Disk => Some(waiter(thread, "a disk or a network file system", None)),
            Wait::Peer { what } => Some(waiter(thread, what, None)),
            Wait::FileLock { path } => {
                Some(waiter(thread, &format!("another process's lock on {path}"), None))
            }
            Wait::Mutex { owner } => match by_id.get(owner).map(|holder| &holder.wait) {
                None => {
                    Some(waiter(thread, &format!("a mutex whose owner, thread {owner}, has ended"), None))
                }
                Some(_) if locking.contains_key(&u64::from(*owner)) => {
                    Some(waiter(thread, "a mutex", Some(*owner)))
                }
                // Idle workers take turns at a mutex while its holder waits for the next job.
                Some(Wait::Event | Wait::Futex) if !nothing_can_wake_it(measured) => None,
                Some(Wait::Call { name }) => {
                    Some(waiter(thread, &format!("a mutex, kept across {name},"), Some(*owner)))
                }
                Some(_) => Some(waiter(thread, "a mutex", Some(*owner))),
            },
            _ => None,
        })
        .collect();
    // A join is stuck only as a link in a cycle: it holds what the joined thread needs.
    let holders: BTreeSet<u64> = waiters.values().filter_map(|waiter| waiter.holder).collect();
    waiters.extend(still().filter(|thread| holders.contains(&thread.id.into())).filter_map(|thread| {
        match thread.wait {
            Wait::Join { thread: other } => Some(waiter(thread, "the end of a thread,", Some(other))),
            _ => None,
        }
    }));
    waiters
}

fn waiters_in_dump(dump: &Profile) -> Waiters {
    let stuck = dump.tasks.iter().filter(|task| task.state == Task::BLOCKED || task.held_by.is_some());
    stuck
        .map(|task| {
            let waits_for = task.waits_for.clone().unwrap_or_else(|| "a lock".into());
            (task.id, Waiter { name: task_name(task), waits_for, holder: task.held_by })
        })
        .collect()
}

/// The tasks among `candidates` whose stacks show them taking a lock.
fn waiters_by_stack(dump: &Profile, case: &Case<'_>, candidates: impl Fn(&Task) -> bool) -> Waiters {
    let locks: Vec<bool> = dump.frames().iter().map(Frame::takes_lock).collect();
    let (locking, others): (Vec<&Task>, Vec<&Task>) =
        dump.tasks.iter().partition(|task| dump.frames_of(task.stack).any(|frame| locks[frame.index()]));
    let ledger = Ledger::of(dump, case.code);
    let function = |task: &Task| ledger.payer_of(task.stack).map(|step| step.func);
    // Workers that share a queue wait for its lock while one of them, in the same function, waits for a job.
    let with_holder: BTreeSet<_> = others.into_iter().filter_map(function).collect();
    let stuck = locking
        .into_iter()
        .filter(|task| candidates(task) && function(task).is_none_or(|name| !with_holder.contains(&name)));
    stuck
        .map(|task| (task.id, Waiter { name: task_name(task), waits_for: "a lock".into(), holder: None }))
        .collect()
}

fn task_name(task: &Task) -> String {
    task.name
        .as_ref()
        .map_or_else(|| format!("task {}", task.id), |name| format!("thread {} ({name})", task.id))
}

/// The threads that wait for each other in a circle.
fn deadlocked(waiters: &Waiters) -> BTreeSet<u64> {
    let mut circling: BTreeSet<u64> = waiters.keys().copied().collect();
    // A member of a cycle is the holder that another member waits for; peel off those that are not.
    loop {
        let holders = circling.iter().filter_map(|id| waiters.get(id)?.holder);
        let still_circling: BTreeSet<u64> = holders.filter(|holder| circling.contains(holder)).collect();
        if still_circling == circling {
            return circling;
        }
        circling = still_circling;
    }
}

fn describe(waiters: &Waiters, dump: Option<&Profile>, case: &Case<'_>) -> Option<Sign> {
    let cycle = deadlocked(waiters);
    let mut sign = match (cycle.len(), waiters.len()) {
        (_, 0) => return None,
        (0, 1) => blocked("a thread is stuck".into(), Confidence::Medium),
        (0, count) => blocked(format!("{count} threads are stuck"), Confidence::Medium),
        (1, _) => {
            blocked("deadlock: a thread waits for a lock that it holds itself".into(), Confidence::High)
        }
        (count, _) => blocked(format!("deadlock: {count} threads wait for each other"), Confidence::High),
    };
    let ledger = dump.map(|dump| Ledger::of(dump, case.code));
    let task = |id: u64| dump?.tasks.iter().find(|task| task.id == id);
    let place = |id: u64| Some(format!(" at {}", ledger.as_ref()?.payer_of(task(id)?.stack)?));
    let (circling, others): (Vec<_>, Vec<_>) = waiters.iter().partition(|(id, _)| cycle.contains(id));
    for (id, waiter) in circling.into_iter().chain(others).take(THREADS_SHOWN) {
        let held = waiter.holder.map(|holder| {
            let known = waiters
                .get(&holder)
                .map(|holder| holder.name.clone())
                .or_else(|| task(holder).map(task_name));
            let place = place(holder).filter(|_| !waiters.contains_key(&holder)).unwrap_or_default();
            format!(" held by {}{place}", known.unwrap_or_else(|| format!("thread {holder}")))
        });
        let (place, held) = (place(*id).unwrap_or_default(), held.unwrap_or_default());
        sign.evidence.push(format!("{}{place} waits for {}{held}", waiter.name, waiter.waits_for));
    }
    if waiters.len() > THREADS_SHOWN {
        sign.evidence.push(format!("{} more threads are stuck", waiters.len() - THREADS_SHOWN));
    }
    if cycle.len() > 1 {
        sign.next_action =
            Some("take these locks in one order everywhere; only a restart frees this process".into());
    }
    sign.tasks =
        if cycle.is_empty() { waiters.keys().copied().collect() } else { cycle.into_iter().collect() };
    Some(sign)
}
