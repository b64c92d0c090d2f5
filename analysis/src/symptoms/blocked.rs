//! Threads that are stuck, told apart from threads that wait for work.

use std::collections::{BTreeMap, BTreeSet};

use monitor_model::{
    Action, Confidence, Measurements, Party, Profile, Signal, Symptom, ThreadState, Track, Wait, WaitKind,
    WaitsFor,
};

use super::dumps::{self, task_name};
use super::{Fault, MOMENT, event_loop};
use crate::blame::Ledger;
use crate::runtimes::{Activity, traits_of};

const THREADS_SHOWN: usize = 8;
/// A thread has stood still if it has not run for this share of the window, or for this long.
const STILL_SHARE: f64 = 0.7;
const STILL_SECONDS: f64 = 4.0;

/// One stuck thread.
pub(super) struct Waiter {
    pub(super) name: String,
    pub(super) waits_for: String,
    pub(super) holder: Option<u64>,
    pub(super) is_lock: bool,
    pub(super) kind: WaitKind,
}

pub(super) type Waiters = BTreeMap<u64, Waiter>;

pub(super) fn is_still(thread: &ThreadState, measured: &Measurements) -> bool {
    thread.still_seconds > 0.0
        && thread.still_seconds >= (STILL_SHARE * measured.seconds()).min(STILL_SECONDS)
}

/// Whether the threads' stacks would show something that the kernel lets one suspect.
pub(crate) fn suspects_a_lock(measured: &Measurements) -> bool {
    // Most locks do not name an owner, and only a stack tells their waiters from a parked pool.
    let may_be_stuck = |wait: &Wait| {
        matches!(
            wait,
            Wait::Futex
                | Wait::Mutex { .. }
                | Wait::FileLock { .. }
                | Wait::Disk
                | Wait::Socket { is_writing: true, .. }
                | Wait::Client { is_writing: true }
                | Wait::Pipe { is_writing: true, .. }
        )
    };
    measured.threads.iter().any(|thread| is_still(thread, measured) && may_be_stuck(&thread.wait))
}

pub(super) fn examine(track: &Track) -> Option<Fault> {
    let measured = &track.measurements;
    let threads = &measured.threads;
    if !threads.is_empty()
        && threads.iter().all(|thread| thread.wait == Wait::Stopped && is_still(thread, measured))
    {
        let mut fault = Fault::new(
            Symptom::Blocked,
            "it is stopped, by a signal or a debugger".into(),
            Confidence::High,
            None,
        );
        fault.action = Some(Action::Advice("resume it with `kill -CONT`, or detach the debugger".into()));
        return Some(Fault { sure_after: 1.0, ..fault });
    }
    let tasks = traits_of(track).tasks;
    let signal = tasks.map_or(Signal::Threads, |(signal, _)| signal);
    let chunks = track.stream(signal).map_or(&[][..], |stream| &stream.chunks);
    let dumps: Vec<_> =
        chunks.iter().filter_map(|chunk| Some((chunk.at_seconds, chunk.profile.as_ref()?))).collect();
    let dump = dumps.last().map(|(_, dump)| *dump);
    let locking = dumps::stuck(track, &dumps);
    let mut waiters = waiters_in_kernel(measured, &locking);
    // The kernel knows the owner of a mutex, and a stack does not.
    for (id, waiter) in locking {
        waiters.entry(id).or_insert(waiter);
    }

    // A runtime's threads sleep on locks of its own while they wait for work, so only their stacks can tell.
    let may_all_idle = match dump {
        // A server's main thread often sleeps until a signal's handler wakes it.
        _ if tasks.is_none() => measured.handles_signals,
        Some(_) if signal == Signal::Tasks => true,
        // Beside an idle pool, or alone, a thread that waits for an event is waiting for the end.
        Some(dump) => {
            dump.tasks.len() == 1
                || dumps::activities(track, dump).iter().any(|it| *it != Activity::Signalled)
        }
        None => true,
    };
    if waiters.is_empty() && nothing_can_wake_it(measured) && !may_all_idle {
        let on_futex = threads.iter().filter(|thread| thread.wait == Wait::Futex);
        waiters.extend(
            on_futex.map(|thread| {
                waiter(thread, "a lock or a condition, and no thread is left to wake it", None)
            }),
        );
    }
    let fault = describe(&waiters, dump, track).map(|fault| Fault { signal: Some(signal), ..fault });
    fault.filter(|_| measured.seconds() >= MOMENT).or_else(|| event_loop::examine(track))
}

/// The stuck threads of a dump from a file.
pub(crate) fn from_dump(dump: &Profile, track: &Track) -> Option<Fault> {
    describe(&dumps::wanting(track, dump), Some(dump), track)
}

fn blocked(headline: String, confidence: Confidence) -> Fault {
    Fault::new(Symptom::Blocked, headline, confidence, Some(Signal::Threads))
}

fn nothing_can_wake_it(measured: &Measurements) -> bool {
    let waits_forever = |thread: &ThreadState| {
        is_still(thread, measured)
            && matches!(thread.wait, Wait::Futex | Wait::Join { .. } | Wait::Mutex { .. })
    };
    !measured.threads.is_empty() && measured.threads.iter().all(waits_forever)
}

fn waiter(thread: &ThreadState, waits_for: &str, holder: Option<u32>) -> (u64, Waiter) {
    let name = format!("thread {} ({})", thread.id, thread.name);
    let kind = match thread.wait {
        Wait::Socket { .. } | Wait::Client { .. } => WaitKind::Socket,
        Wait::Pipe { .. } => WaitKind::Pipe,
        Wait::Disk | Wait::FileLock { .. } => WaitKind::File,
        _ => WaitKind::Lock,
    };
    (
        thread.id.into(),
        Waiter { name, waits_for: waits_for.into(), holder: holder.map(u64::from), is_lock: true, kind },
    )
}

/// `locking` are the threads whose stacks show that they are stuck.
fn waiters_in_kernel(measured: &Measurements, locking: &Waiters) -> Waiters {
    let by_id: BTreeMap<u32, &ThreadState> =
        measured.threads.iter().map(|thread| (thread.id, thread)).collect();
    let still = || measured.threads.iter().filter(|thread| is_still(thread, measured));
    let mut waiters: Waiters = still()
        .filter_map(|thread| match &thread.wait {
            Wait::Disk => Some(waiter(thread, "a disk or a network file system", None)),
            Wait::Socket { peer, is_writing: true } => {
                Some(waiter(thread, &format!("{peer} to accept or to read"), None))
            }
            Wait::Client { is_writing: true } => Some(waiter(thread, "room to write to a client", None)),
            Wait::Pipe { name, is_writing: true } => {
                Some(waiter(thread, &format!("room to write to {name}"), None))
            }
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
                Some(Wait::Event | Wait::Accept | Wait::Poll | Wait::Futex | Wait::TimedFutex)
                    if !nothing_can_wake_it(measured) =>
                {
                    None
                }
                Some(Wait::Timer) => Some(waiter(thread, "a mutex, kept across a sleep,", Some(*owner))),
                Some(Wait::Child) => {
                    Some(waiter(thread, "a mutex, kept across a wait for a child,", Some(*owner)))
                }
                Some(Wait::Socket { .. } | Wait::Client { .. } | Wait::Pipe { .. }) => {
                    Some(waiter(thread, "a mutex, kept across a read or a write,", Some(*owner)))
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

/// The threads that wait for each other in a circle.
pub(super) fn in_cycles(waiters: &Waiters) -> BTreeSet<u64> {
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

fn describe(waiters: &Waiters, dump: Option<&Profile>, track: &Track) -> Option<Fault> {
    let cycle = in_cycles(waiters);
    let mut fault = match (cycle.len(), waiters.len()) {
        (_, 0) => return None,
        (0, 1) => blocked("a thread is stuck".into(), Confidence::Medium),
        (0, count) => blocked(format!("{count} threads are stuck"), Confidence::Medium),
        (1, _) => {
            blocked("deadlock: a thread waits for a lock that it holds itself".into(), Confidence::High)
        }
        (count, _) => blocked(format!("deadlock: {count} threads wait for each other"), Confidence::High),
    };
    let ledger = dump.map(|dump| Ledger::of(dump, &track.code));
    let task = |id: u64| dump?.tasks.iter().find(|task| task.id == id);
    let step = |id: u64| ledger.as_ref()?.payer_of(task(id)?.stack);
    let place = |id: u64| Some(format!(" at {}", step(id)?));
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
        fault.evidence.push(format!("{}{place} waits for {}{held}", waiter.name, waiter.waits_for));
        let party = |place| Party {
            who: waiter.name.clone(),
            place,
            waits_for: format!("{}{held}", waiter.waits_for),
        };
        fault.parties.extend(step(*id).filter(|_| cycle.contains(id)).map(party));
        fault.waits_for.get_or_insert_with(|| WaitsFor {
            holder: waiter.holder.and_then(step),
            ..WaitsFor::of(waiter.kind)
        });
    }
    if waiters.len() > THREADS_SHOWN {
        fault.evidence.push(format!("{} more threads are stuck", waiters.len() - THREADS_SHOWN));
    }
    if cycle.len() > 1 {
        fault.action = Some(Action::Advice(
            "take these locks in one order everywhere; only a restart frees this process".into(),
        ));
    }
    if !cycle.is_empty() {
        fault.sure_after = 1.0;
    }
    fault.tasks =
        if cycle.is_empty() { waiters.keys().copied().collect() } else { cycle.into_iter().collect() };
    Some(fault)
}
