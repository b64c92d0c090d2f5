//! Where each Java thread is, and who holds the lock that it wants.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use monitor_host::{Threads, WaitMeter};
use monitor_model::{Chunk, Limitation, Profile, Span, Task, Timeline, Wait};

use super::attach::Jvm;
use crate::runtimes::stacks::Stacks;
use crate::runtimes::{Opened, Request, dumped, taking};

/// A look pauses the JVM, and its CPU profile may be doing so too.
const REST: u32 = 40;
/// A dump of virtual threads pauses one at a time.
const REST_OF_VIRTUAL: u32 = 25;
const EACH_VIRTUAL: Duration = Duration::from_micros(100);

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let jvm = Jvm::attach(request, "names each thread's line, and who holds each lock")?;
    let (mut meter, mut timeline) = (WaitMeter::of(request.process.pid()), Timeline::resting(REST));
    let (mut dump, mut stacks, mut are_not_java) = (None::<Profile>, Stacks::default(), HashSet::new());
    taking(move |by| {
        let looked = timeline.record(by, || {
            // The JVM's own threads are always stirring. While no other has, it is not paused.
            let has_moved = meter.look().iter().any(|it| it.has_moved && !are_not_java.contains(&it.id));
            let dump = match &mut dump {
                Some(dump) if !has_moved => dump,
                stale => stale.insert(with_outer_ids(jvm.threads(false)?.body, &meter.threads)),
            };
            let mut tasks: HashMap<u64, &Task> = dump.tasks.iter().map(|task| (task.id, task)).collect();
            are_not_java =
                meter.last().iter().map(|it| it.id).filter(|id| !tasks.contains_key(&(*id).into())).collect();
            let seen = meter.last().iter().filter_map(|thread| {
                let task = tasks.remove(&thread.id.into())?;
                Some((
                    Task { span: thread.task().span, ..task.clone() },
                    stacks.share(dump.stack(task.stack)),
                ))
            });
            Ok::<_, Limitation>(seen.collect())
        });
        let is_new = looked.or_else(|why| if by.cut_by().is_some() { Ok(false) } else { Err(why) })?;
        let mut last = Chunk { profile: dump.clone(), ..Chunk::default() };
        if dump.iter().flat_map(|dump| &dump.tasks).any(lacks_an_owner) && request.has_rested() && is_new {
            match jvm.threads(true) {
                Ok(with_owners) => last.profile = Some(with_outer_ids(with_owners.body, &meter.threads)),
                Err(why) => last.limitations.push(why),
            }
        }
        Ok(dumped(last, Some(timeline.profile(|stack| stack.to_vec())), is_new))
    })
}

/// Its virtual threads, which the usual dump leaves out.
pub(super) fn open_virtual<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let jvm = Jvm::attach(request, "names each virtual thread's line")?;
    let (mut timeline, mut stacks) = (Timeline::resting(REST_OF_VIRTUAL), Stacks::default());
    // Nothing tells how many there are before the first dump, but most have a connection.
    let mut cost = EACH_VIRTUAL * request.process.reading().and_then(|now| now.descriptors).unwrap_or(0);
    taking(move |by| {
        let looked = timeline.record(by, || {
            request.afford_work("a dump of its virtual threads", cost)?;
            let dump = jvm.virtual_threads()?;
            cost = EACH_VIRTUAL * dump.tasks.len() as u32;
            let seen = dump.tasks.iter().map(|task| {
                let wait = if task.state == "RUNNABLE" { Wait::Nothing } else { Wait::Unknown };
                (
                    Task { span: Some(Span::of(wait, None)), ..task.clone() },
                    stacks.share(dump.stack(task.stack)),
                )
            });
            Ok::<_, Limitation>(seen.collect())
        });
        looked.or_else(|why| if by.cut_by().is_some() { Ok(false) } else { Err(why) })?;
        Ok(Chunk { timeline: Some(timeline.profile(|stack| stack.to_vec())), ..Chunk::default() })
    })
}

fn with_outer_ids(mut dump: Profile, kernel: &Threads) -> Profile {
    let outer = |inner: u64| kernel.outer_id(inner).map(u64::from);
    dump.tasks.retain_mut(|task| {
        task.held_by = task.held_by.and_then(outer);
        outer(task.id).map(|id| task.id = id).is_some()
    });
    dump
}

/// Only a dump that walks the heap names the owner of a `ReentrantLock`.
fn lacks_an_owner(task: &Task) -> bool {
    let is_owned = |lock: &str| lock.starts_with("java.util.concurrent.locks.Reentrant");
    task.held_by.is_none() && task.waits_for.as_deref().is_some_and(is_owned)
}
