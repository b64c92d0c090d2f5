//! Where each Python thread is, and which of them are stuck.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Code, Files, Frame, Limitation, ProfileBuilder, ProfileKind, Task, Unit, printable};

use super::futex::FutexWait;
use super::interpreter::Interpreter;
use super::waits::{self, Wait};
use crate::runtime::clocks::{Clocks, Threads};
use crate::runtime::{Capture, Request};

/// A thread is stuck only if it does not run at all for this long.
const STUCK_FOR: Duration = Duration::from_millis(300);
/// With more CPU time than this in that while, a thread is working.
const WORK: Duration = Duration::from_millis(10);
const LARGEST_SOURCE: u64 = 4 << 20;
const MOST_SOURCES: usize = 32;

struct Thread {
    /// On this machine, where it could be worked out.
    id: Option<u32>,
    /// Its `pthread_t`.
    handle: u64,
    name: Option<String>,
    /// Outermost first.
    frames: Vec<Frame>,
    wait: Wait,
    /// The handle of the thread that holds what it waits for.
    holder: Option<u64>,
}

pub(super) fn capture(request: &Request<'_>) -> Result<Capture, Limitation> {
    let mut interpreter = Interpreter::open(request)?;
    let mut kernel = Threads::of(request.process);
    let before = kernel.clocks();
    let mut threads = look(request, &mut interpreter, &kernel)?;
    excuse_those_taking_turns(&mut threads);
    if threads.iter().any(|thread| matches!(thread.wait, Wait::Lock(_) | Wait::Progress(_))) {
        request.window.dependant(STUCK_FOR).wait(Duration::MAX);
        excuse_those_that_move(&mut threads, &kernel.clocks().since(&before));
    }
    let id_of = |thread: &Thread| thread.id.map_or(thread.handle, u64::from);
    let ids: HashMap<u64, u64> = threads.iter().map(|thread| (thread.handle, id_of(thread))).collect();
    let mut builder = ProfileBuilder::new(ProfileKind::Blocked, Unit::Count);
    let mut tasks = Vec::new();
    for thread in threads {
        let id = id_of(&thread);
        let stack = builder.stack_of(thread.frames);
        builder.add(stack, 1.0, 1);
        let (state, waits_for) = match thread.wait {
            Wait::Lock(lock) => (Task::BLOCKED, Some(printable(&lock).into_owned())),
            Wait::Progress(what) => (Task::BLOCKED, Some(what.to_owned())),
            Wait::Work | Wait::Signal => (Task::PARKED, None),
            Wait::Other if thread.id.is_some_and(|id| kernel.is_running(id)) => ("RUNNING", None),
            Wait::Other => ("WAITING", None),
        };
        let held_by = thread.holder.filter(|_| state == Task::BLOCKED).and_then(|it| ids.get(&it).copied());
        tasks.push(Task { id, name: thread.name, stack, state: state.into(), waits_for, held_by });
    }
    let mut profile = builder.finish();
    profile.tasks = tasks;
    Ok(Capture::of(&profile))
}

fn look(
    request: &Request<'_>,
    interpreter: &mut Interpreter<'_>,
    kernel: &Threads<'_>,
) -> Result<Vec<Thread>, Limitation> {
    let traces = interpreter.traces(true).ok_or_else(|| {
        let message = "its Python stacks kept changing while they were read, or it has over 4,096 threads";
        Limitation::new(Code::ProfilerFailed, message, "run it again")
    })?;
    let mut sources = Sources { files: request.process.files(), texts: HashMap::new() };
    let mut threads = Vec::new();
    for trace in traces.into_iter().filter(|trace| !trace.frames.is_empty()) {
        let (id, frames) = (interpreter.thread_id(&trace, kernel), interpreter.frames(&trace));
        let futex = id.and_then(|id| FutexWait::of(kernel, id));
        let mut holder = None;
        let wait = match (waits::in_library(&frames), futex) {
            // A wait with a timeout ends by itself.
            (Some(Wait::Lock(_) | Wait::Progress(_)) | None, None) => Wait::Other,
            (Some(wait @ (Wait::Work | Wait::Signal | Wait::Other | Wait::Progress(_))), _) => wait,
            (known, Some(futex)) => {
                let lock = futex.lock(interpreter.memory());
                holder = lock.as_ref().and_then(|lock| lock.owner);
                let line = frames.last().and_then(|leaf| sources.line(leaf)).unwrap_or_default();
                known.unwrap_or_else(|| waits::at_line(line, lock.is_some()))
            }
        };
        threads.push(Thread { id, handle: trace.thread_id, name: trace.thread_name, frames, wait, holder });
    }
    Ok(threads)
}

/// Idle workers queue at a lock while one of them, further on in the same function, waits for the next job.
fn excuse_those_taking_turns(threads: &mut [Thread]) {
    let mut furthest = HashMap::new();
    for frame in threads.iter().filter(|thread| thread.wait == Wait::Work).flat_map(|thread| &thread.frames) {
        let line = furthest.entry((frame.file.clone(), frame.function.clone())).or_insert(frame.line);
        *line = frame.line.max(*line);
    }
    for thread in threads.iter_mut().filter(|thread| matches!(thread.wait, Wait::Lock(_))) {
        let is_behind = |at: &Frame| furthest.get(&(at.file.clone(), at.function.clone())) > Some(&at.line);
        if thread.frames.last().is_some_and(is_behind) {
            thread.wait = Wait::Work;
        }
    }
}

/// A thread that has run is only contending, and one that waits for a thread at work is only waiting.
fn excuse_those_that_move(threads: &mut [Thread], used: &Clocks) {
    let cpu = |thread: &Thread| Some(used.0.get(&thread.id?)?.cpu);
    let working = threads.iter().filter(|thread| cpu(thread).is_some_and(|cpu| cpu > WORK));
    let working: Vec<u64> = working.map(|thread| thread.handle).collect();
    for thread in threads {
        let awaits_work = match thread.wait {
            Wait::Lock(_) => thread.holder.is_some_and(|holder| working.contains(&holder)),
            Wait::Progress(_) => !working.is_empty(),
            _ => continue,
        };
        if awaits_work || cpu(thread) != Some(Duration::ZERO) {
            thread.wait = Wait::Other;
        }
    }
}

struct Sources {
    files: Arc<dyn Files>,
    texts: HashMap<Arc<str>, String>,
}

impl Sources {
    fn line(&mut self, frame: &Frame) -> Option<&str> {
        let file = frame.file.as_ref()?;
        if !self.texts.contains_key(file) && self.texts.len() < MOST_SOURCES {
            let bytes = self.files.read(Path::new(&**file), LARGEST_SOURCE).unwrap_or_default();
            self.texts.insert(Arc::clone(file), String::from_utf8_lossy(&bytes).into_owned());
        }
        self.texts.get(file)?.lines().nth(frame.line?.checked_sub(1)? as usize)
    }
}
