//! Where each Python thread is, and which lock it wants.

use std::collections::HashMap;

use monitor_host::{Memory, Region, ThreadLook, WaitMeter};
use monitor_model::{Chunk, Code, Limitation, ProfileBuilder, ProfileKind, Task, Timeline, Unit, Wait};

use super::interpreter::{Interpreter, Trace};
use super::sources::Sources;
use super::{futex, locks};
use crate::runtimes::stacks::{Stack, Stacks};
use crate::runtimes::{Opened, Request, dumped, taking};

/// A busy program's stacks change as they are read, so a few looks in a row may fail.
const MOST_FAILURES: u32 = 8;

#[derive(Clone)]
struct Thread {
    task: Task,
    /// Its `pthread_t`.
    handle: u64,
    stack: Stack,
    /// The lock that it wants, as its line spells it.
    wants: Option<String>,
    /// The handle of that lock's owner, where it has one.
    owner: Option<u64>,
}

struct Reader<'a> {
    interpreter: Interpreter<'a>,
    meter: WaitMeter,
    memory: Memory,
    /// The GIL is among them, and no lock of the program's is.
    globals: Vec<Region>,
    sources: Sources,
    stacks: Stacks,
    /// As of the last look.
    threads: Vec<Thread>,
    failures: u32,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (process, mut timeline) = (request.process, Timeline::default());
    let mut reader = Reader {
        interpreter: Interpreter::open(request)?,
        meter: WaitMeter::of(process.pid()),
        memory: process.memory(),
        globals: process.globals(&["libpython"]),
        sources: Sources::of(process),
        stacks: Stacks::default(),
        threads: Vec::new(),
        failures: 0,
    };
    taking(move |by| {
        let is_new = timeline.record(by, || reader.look())?;
        let (mut builder, mut tasks) = (ProfileBuilder::new(ProfileKind::Blocked, Unit::Count), Vec::new());
        for thread in &reader.threads {
            let stack = builder.stack_of(thread.stack.iter().cloned());
            builder.add(stack, 1.0, 1);
            tasks.push(Task { stack, span: None, ..thread.task.clone() });
        }
        let mut profile = builder.finish();
        profile.tasks = tasks;
        Ok(dumped(Chunk::of(profile), Some(timeline.profile(|stack: &Stack| stack.to_vec())), is_new))
    })
}

impl Reader<'_> {
    fn look(&mut self) -> Result<Vec<(Task, Stack)>, Limitation> {
        let looks: HashMap<u64, ThreadLook> =
            self.meter.look().iter().map(|it| (it.id.into(), it.clone())).collect();
        if self.failures > 0 || looks.values().any(|look| look.has_moved) {
            match self.interpreter.traces(true) {
                Some(traces) => self.update(traces, &looks),
                None if self.failures < MOST_FAILURES && !self.threads.is_empty() => self.failures += 1,
                None => {
                    let message =
                        "its Python stacks kept changing while they were read, or it has over 4,096 threads";
                    return Err(Limitation::new(Code::ProfilerFailed, message, "run it again"));
                }
            }
        }
        let seen = self.threads.iter().filter_map(|thread| {
            let look = looks.get(&thread.task.id)?;
            let mut span = look.task().span?;
            if self.wants_the_gil(look) {
                span.wait = Wait::Nothing;
            }
            Some((Task { span: Some(span), ..thread.task.clone() }, thread.stack.clone()))
        });
        Ok(seen.collect())
    }

    fn wants_the_gil(&self, look: &ThreadLook) -> bool {
        let futex = look.call.filter(|call| call.number == libc::SYS_futex).map(|call| call.arguments[0]);
        futex.is_some_and(|address| {
            self.globals.iter().any(|region| (region.start..region.end).contains(&address))
        })
    }

    fn update(&mut self, traces: Vec<Trace>, looks: &HashMap<u64, ThreadLook>) {
        let mut earlier: HashMap<u64, Thread> =
            self.threads.drain(..).map(|thread| (thread.task.id, thread)).collect();
        for trace in traces {
            let id = trace.id.map_or(trace.handle, u64::from);
            let look = looks.get(&id);
            let unmoved =
                earlier.remove(&id).filter(|_| self.failures == 0 && look.is_some_and(|it| !it.has_moved));
            let thread = unmoved.unwrap_or_else(|| self.read(id, trace, look));
            self.threads.push(thread);
        }
        let mut holders = HashMap::new();
        for index in 0..self.threads.len() {
            let thread = &self.threads[index];
            self.threads[index].task.held_by = *holders
                .entry((thread.wants.clone(), thread.owner))
                .or_insert_with(|| holder(thread, &self.threads, &mut self.sources));
        }
        self.failures = 0;
    }

    fn read(&mut self, id: u64, trace: Trace, look: Option<&ThreadLook>) -> Thread {
        let stack = self.stacks.share(trace.frames);
        let call = look.filter(|look| !self.wants_the_gil(look)).and_then(|look| look.call);
        let endless = call.filter(futex::is_endless);
        let lock = endless.and_then(|call| futex::lock_of(&call, self.memory));
        let line = endless.and_then(|_| self.sources.lines_to(stack.last()?).pop()).unwrap_or_default();
        let wants = locks::taken_at(line, lock.is_some());
        let state = match call {
            None => "RUNNING",
            Some(_) if wants.is_some() || lock.is_some() => Task::BLOCKED,
            Some(_) if locks::takes_from_queue(line) => Task::PARKED,
            Some(_) => "WAITING",
        };
        let task = Task {
            name: Some(trace.name.unwrap_or_else(|| "unnamed".into())),
            waits_for: (state == Task::BLOCKED).then(|| locks::described(wants.as_deref())),
            ..Task::new(id, monitor_model::NodeId::ROOT, state)
        };
        Thread { task, handle: trace.handle, stack, wants, owner: lock.and_then(|lock| lock.owner) }
    }
}

/// The owner of the lock that a thread wants, else the one thread that is inside a `with` of that name.
fn holder(waiter: &Thread, all: &[Thread], sources: &mut Sources) -> Option<u64> {
    const MOST_SEARCHED: usize = 64;
    if let Some(owner) = waiter.owner {
        return all.iter().find(|thread| thread.handle == owner).map(|thread| thread.task.id);
    }
    let wanted = waiter.wants.as_ref().filter(|_| all.len() <= MOST_SEARCHED)?;
    // A name such as `self._lock` means another lock in another file.
    let is_shared = !wanted.starts_with("self.");
    let file = &waiter.stack.last()?.file;
    let mut holds = |thread: &&Thread| {
        let mut frames = thread.stack.iter().filter(|frame| is_shared || frame.file == *file);
        frames.any(|frame| locks::held_around(&sources.lines_to(frame)).contains(wanted))
    };
    let holders: Vec<&Thread> = all.iter().filter(&mut holds).collect();
    if let [only] = holders[..] { Some(only.task.id) } else { None }
}
