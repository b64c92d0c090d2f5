//! Sampling the Python stacks of the threads that run.

use std::time::{Duration, Instant};

use monitor_model::{Chunk, Code, Limitation, Window};

use super::interpreter::Interpreter;
use crate::runtimes::tally::{Tally, jittered};
use crate::runtimes::{Opened, Probe, Request};

const INTERVAL: Duration = Duration::from_millis(8);
/// The pause after a sample is at least this many times its cost, which grows with the threads.
const REST: u32 = 4;
/// After this many looks at busy threads with no Python frame among them, the system's sampler takes over.
const LOOKS_WITHOUT_PYTHON: u32 = 50;

struct Sampling<'a> {
    interpreter: Interpreter<'a>,
    tally: Tally<'a>,
    looks_without_python: u32,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    Ok(Box::new(Sampling {
        interpreter: Interpreter::open(request)?,
        tally: Tally::start(request.process),
        looks_without_python: 0,
    }))
}

impl Probe for Sampling<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let Self { interpreter, tally, looks_without_python } = self;
        loop {
            let started = Instant::now();
            let Some(running) = tally.running() else { break };
            if !running.is_empty() && !sample(interpreter, tally, &running) {
                *looks_without_python += 1;
            }
            if tally.is_empty() && *looks_without_python >= LOOKS_WITHOUT_PYTHON {
                return Err(no_python_frames(tally.lost > u64::from(LOOKS_WITHOUT_PYTHON / 2)));
            }
            if !by.wait(jittered(INTERVAL.max(started.elapsed() * REST))) {
                break;
            }
        }
        Ok(Chunk::of(tally.profile(&[])))
    }
}

/// Returns whether any of the running threads has Python frames.
fn sample(interpreter: &mut Interpreter<'_>, tally: &mut Tally<'_>, running: &[u32]) -> bool {
    let holder = (running.len() == 1).then(|| interpreter.gil_holder()).flatten();
    let holder = holder.filter(|trace| trace.id == running.first().copied());
    let Some(traces) = holder.map(|trace| vec![trace]).or_else(|| interpreter.traces(false)) else {
        tally.lost += 1;
        return false;
    };
    let mut has_python = false;
    for trace in traces {
        let id = trace.id;
        if !id.map_or(trace.owns_gil, |id| running.contains(&id)) {
            continue;
        }
        has_python = true;
        // Without the GIL it is in a C extension, unless it has gone to sleep since it was seen running.
        if trace.owns_gil || id.is_some_and(|id| tally.threads.is_running(id)) {
            tally.add(id, trace.frames);
        }
    }
    has_python
}

fn no_python_frames(is_unreadable: bool) -> Limitation {
    if is_unreadable {
        let message = "its Python stacks could not be read: it may have started another program";
        return Limitation::new(Code::ProfilerFailed, message, "run it again");
    }
    Limitation::new(
        Code::ProfilerFailed,
        "its busy threads run no Python code",
        "look at the native library or the embedding program that started those threads",
    )
}
