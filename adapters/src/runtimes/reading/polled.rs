//! The probes of a runtime whose stacks are read again and again while it runs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use monitor_host::WaitMeter;
use monitor_model::{Chunk, Code, Limitation, ProfileBuilder, ProfileKind, Task, Timeline, Unit, Wait};

use super::StackReader;
use crate::runtimes::stacks::{Stack, Stacks};
use crate::runtimes::tally::{Tally, jittered};
use crate::runtimes::{Opened, Request, dumped, taking};

const INTERVAL: Duration = Duration::from_millis(6);
/// The pause after a sample is at least this many times its cost, which grows with the threads.
const REST: u32 = 4;
/// After this many looks at busy threads with no frame of the language among them, the system's sampler takes over.
const LOOKS_IN_VAIN: u32 = 50;
const READ: &str = "read its stacks from its memory, without stopping it";

/// Where its CPU time goes. `doubt` is why its lines may be wrong.
pub(crate) fn cpu<'a>(
    request: &'a Request<'a>,
    mut reader: impl StackReader + 'a,
    doubt: Option<&'static str>,
) -> Opened<'a> {
    request.touched.add(READ);
    let (mut tally, mut looks) = (Tally::start(request.process), 0);
    taking(move |by| {
        loop {
            let started = Instant::now();
            let Some(running) = tally.running() else { break };
            if !running.is_empty() {
                looks += 1;
                let stacks = reader.stacks(&|thread| running.contains(&thread));
                tally.lost += u64::from(stacks.is_none());
                for stack in stacks.into_iter().flatten().filter(|stack| !stack.frames.is_empty()) {
                    // It may have gone to sleep since it was seen running.
                    if tally.threads.is_running(stack.thread) {
                        tally.add(Some(stack.thread), stack.frames);
                    }
                }
            }
            if tally.is_empty() && looks >= LOOKS_IN_VAIN {
                return Err(in_vain(tally.lost > u64::from(looks / 2)));
            }
            if !by.wait(jittered(INTERVAL.max(started.elapsed() * REST))) {
                break;
            }
        }
        let notes = Vec::from_iter(doubt.map(String::from));
        Ok(Chunk { notes, may_hide_calls: doubt.is_some(), ..Chunk::of(tally.profile(&[])) })
    })
}

fn in_vain(is_unreadable: bool) -> Limitation {
    let (message, recovery) = match is_unreadable {
        true => (
            "its interpreter's stacks make no sense to this monitor",
            "upgrade monitor, or use the runtime's own profiler",
        ),
        false => (
            "its busy threads run no interpreted code",
            "look at the native library or the program that started those threads",
        ),
    };
    Limitation::new(Code::ProfilerFailed, message, recovery)
}

/// Where each thread is, and what it waits for.
pub(crate) fn threads<'a>(request: &'a Request<'a>, mut reader: impl StackReader + 'a) -> Opened<'a> {
    request.touched.add(READ);
    let (mut meter, mut timeline) = (WaitMeter::of(request.process.pid()), Timeline::default());
    let (mut shared, mut known) = (Stacks::default(), HashMap::<u32, (Stack, bool)>::new());
    let mut last: Vec<(Task, Stack)> = Vec::new();
    taking(move |by| {
        let is_new = timeline.record(by, || {
            let looks: HashMap<u32, _> = meter.look().iter().map(|it| (it.id, it.clone())).collect();
            meter.hidden.clone().map_or(Ok(()), Err)?;
            known.retain(|id, _| looks.get(id).is_some_and(|look| !look.has_moved));
            for stack in reader.stacks(&|id| !known.contains_key(&id)).into_iter().flatten() {
                // A stack that was read after its thread had moved on is not that of the wait.
                let call = looks.get(&stack.thread).and_then(|look| look.call);
                if call.is_none() || meter.threads.call(stack.thread).ok().flatten() == call {
                    known.insert(stack.thread, (shared.share(stack.frames), stack.is_ready));
                }
            }
            let seen = meter.last().iter().filter_map(|look| {
                let ((stack, is_ready), mut task) = (known.get(&look.id)?, look.task());
                let span = task.span.as_mut()?;
                if *is_ready && matches!(span.wait, Wait::Futex | Wait::TimedFutex | Wait::Mutex { .. }) {
                    span.wait = Wait::Nothing;
                }
                let state = if span.wait == Wait::Nothing { "RUNNING" } else { "WAITING" }.into();
                Some((Task { state, held_by: None, waits_for: None, ..task }, stack.clone()))
            });
            last = seen.collect();
            Ok::<_, Limitation>(last.clone())
        })?;
        let (mut builder, mut tasks) = (ProfileBuilder::new(ProfileKind::Blocked, Unit::Count), Vec::new());
        for (task, stack) in &last {
            let stack = builder.stack_of(stack.iter().cloned());
            builder.add(stack, 1.0, 1);
            tasks.push(Task { stack, span: None, ..task.clone() });
        }
        let mut profile = builder.finish();
        profile.tasks = tasks;
        Ok(dumped(Chunk::of(profile), Some(timeline.profile(|stack: &Stack| stack.to_vec())), is_new))
    })
}
