//! Where each Java thread is, and which of them are stuck rather than contending.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use monitor_model::{Frame, Limitation, Profile, Task};

use super::attach::Jvm;
use crate::runtime::clocks::{Clocks, Threads};
use crate::runtime::{Capture, Request};

const STUCK_FOR: Duration = Duration::from_millis(500);
/// A thread that is stuck on a monitor still wakes to poll it, at intervals that grow to a second.
const MOST_POLLS: u64 = 6;
const POLLING_CPU: Duration = Duration::from_millis(2);
/// With more CPU time than this, a lock's holder is at work, and the CPU profile shows on what.
const WORK: Duration = Duration::from_millis(20);

pub(super) fn capture(request: &Request<'_>) -> Result<Capture, Limitation> {
    let jvm = Jvm::attach(request, "names each thread's line, and who holds each lock")?;
    let mut kernel = Threads::of(request.process);
    let mut look = |with_owners| {
        let mut dump = jvm.threads(with_owners)?.body;
        let clocks = kernel.clocks();
        let outer = |inner: u64| kernel.outer_id(inner).map(u64::from);
        dump.tasks.retain_mut(|task| {
            task.held_by = task.held_by.and_then(outer);
            outer(task.id).map(|id| task.id = id).is_some()
        });
        Ok::<_, Limitation>((dump, clocks))
    };
    let (mut dump, mut clocks) = look(false)?;
    let with_owners = dump.tasks.iter().any(|task| is_parked_on_lock(task) && task.held_by.is_none());
    if with_owners {
        (dump, clocks) = look(true)?;
    }
    let mut stuck = HashSet::new();
    if dump.tasks.iter().any(wants_lock) {
        request.window.dependant(STUCK_FOR).wait(Duration::MAX);
        match request.window.cut_by().is_none().then(|| look(with_owners)) {
            Some(Ok((later, later_clocks))) => {
                stuck = stayed(&dump, &later, &later_clocks.since(&clocks));
                dump = later;
            }
            _ => stuck = in_cycles(&dump),
        }
    }
    for task in &mut dump.tasks {
        if stuck.contains(&task.id) {
            task.state = Task::BLOCKED.into();
        } else if wants_lock(task) {
            (task.state, task.held_by) = ("CONTENDING".into(), None);
        }
    }
    Ok(Capture::of(&dump))
}

/// What it waits for, without the address: the collector moves objects.
fn lock_class(task: &Task) -> &str {
    task.waits_for.as_deref().and_then(|lock| lock.split(" <").next()).unwrap_or_default()
}

/// A `ReentrantLock` or one of its relatives, with no timeout. Conditions and latches are how threads idle.
fn is_parked_on_lock(task: &Task) -> bool {
    let class = lock_class(task).strip_prefix("java.util.concurrent.locks.").unwrap_or_default();
    task.state == "WAITING" && (class.starts_with("Reentrant") || class == "StampedLock")
}

fn wants_lock(task: &Task) -> bool {
    task.state == Task::BLOCKED
        || task.held_by.is_some()
        || is_parked_on_lock(task)
        || lock_class(task).starts_with("the initialization of ")
}

/// The threads that both dumps show at one place, behind one holder, and that did not run in between.
fn stayed(earlier: &Profile, later: &Profile, used: &Clocks) -> HashSet<u64> {
    let clock = |id: u64| used.0.get(&u32::try_from(id).ok()?);
    let still = |id| clock(id).is_some_and(|clock| clock.cpu <= POLLING_CPU && clock.turns <= MOST_POLLS);
    let works = |id| clock(id).is_some_and(|clock| clock.cpu > WORK);
    let (before, after) = (waits(earlier), waits(later));
    let has_stayed = |task: &Task| {
        before.get(&task.id) == after.get(&task.id) && still(task.id) && !task.held_by.is_some_and(works)
    };
    // If one waiter got the lock, the rest are a queue that moves.
    let waiters = || earlier.tasks.iter().filter(|task| wants_lock(task));
    let moving: HashSet<_> = waiters().filter(|task| !has_stayed(task)).map(|task| &task.waits_for).collect();
    let queued = waiters().filter(|task| !moving.contains(&task.waits_for)).map(|task| task.id);
    queued.chain(in_cycles(earlier).intersection(&in_cycles(later)).copied()).collect()
}

fn waits(dump: &Profile) -> HashMap<u64, (&str, Option<u64>, Vec<&Frame>)> {
    let frames = |task: &Task| dump.frames_of(task.stack).map(|frame| dump.frame(frame)).collect();
    let waiters = dump.tasks.iter().filter(|task| wants_lock(task));
    waiters.map(|task| (task.id, (lock_class(task), task.held_by, frames(task)))).collect()
}

/// The threads that wait for each other with no timeout, which one dump is enough to prove.
fn in_cycles(dump: &Profile) -> HashSet<u64> {
    let untimed = dump.tasks.iter().filter(|task| task.state != "TIMED_WAITING");
    let mut holders: HashMap<u64, u64> = untimed.filter_map(|task| Some((task.id, task.held_by?))).collect();
    loop {
        let (count, awaited) = (holders.len(), holders.values().copied().collect::<HashSet<u64>>());
        holders.retain(|id, _| awaited.contains(id));
        if holders.len() == count {
            return holders.into_keys().collect();
        }
    }
}
