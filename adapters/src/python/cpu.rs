//! Sampling the Python stacks of the threads that run.

use std::time::{Duration, Instant};

use monitor_model::{Code, Limitation};

use super::interpreter::Interpreter;
use crate::runtime::tally::{Tally, jittered};
use crate::runtime::{Capture, Request};

const INTERVAL: Duration = Duration::from_millis(8);
/// The pause after a sample is at least this many times its cost, which grows with the threads.
const REST: u32 = 4;
/// After this many looks at busy threads with no Python frame among them, the system's sampler takes over.
const LOOKS_WITHOUT_PYTHON: u32 = 50;

pub(super) fn profile(request: &Request<'_>) -> Result<Capture, Limitation> {
    let mut interpreter = Interpreter::open(request)?;
    let mut tally = Tally::start(request.process);
    let mut looks_without_python = 0;
    loop {
        let started = Instant::now();
        let Some(running) = tally.running() else { break };
        if !running.is_empty() && !sample(&mut interpreter, &mut tally, &running) {
            looks_without_python += 1;
        }
        if tally.is_empty() && looks_without_python >= LOOKS_WITHOUT_PYTHON {
            return Err(no_python_frames(tally.lost > u64::from(LOOKS_WITHOUT_PYTHON / 2)));
        }
        if !request.window.wait(jittered(INTERVAL.max(started.elapsed() * REST))) {
            break;
        }
    }
    Ok(Capture::of(&tally.finish()))
}

/// Returns whether any of the running threads has Python frames.
fn sample(interpreter: &mut Interpreter<'_>, tally: &mut Tally<'_>, running: &[u32]) -> bool {
    let holder = (running.len() == 1).then(|| interpreter.gil_holder()).flatten();
    let holder =
        holder.filter(|trace| interpreter.thread_id(trace, &tally.threads) == running.first().copied());
    let Some(traces) = holder.map(|trace| vec![trace]).or_else(|| interpreter.traces(false)) else {
        tally.lost += 1;
        return false;
    };
    let mut has_python = false;
    for trace in traces.iter().filter(|trace| !trace.frames.is_empty()) {
        let id = interpreter.thread_id(trace, &tally.threads);
        if !id.map_or(trace.owns_gil, |id| running.contains(&id)) {
            continue;
        }
        has_python = true;
        // Without the GIL it is in a C extension, unless it has gone to sleep since it was seen running.
        if trace.owns_gil || id.is_some_and(|id| tally.threads.is_running(id)) {
            tally.add(id, interpreter.frames(trace));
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
