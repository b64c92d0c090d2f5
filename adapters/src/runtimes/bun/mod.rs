//! Bun, through WebKit's inspector protocol. A signal would kill it, so it must have been started with `--inspect`.

mod cpu;
mod heap;

use monitor_host::{OwnedListener, Process};
use monitor_model::{Code, HeapHabit, Limitation, Signal};

use crate::runtimes::inspector::InspectOption;
use crate::runtimes::{EntryPoint, Profiler, Runtime, executable_name, script_argument, script_path};

const PROVIDER: &str = "bun-inspector";
const USUAL_PORT: u16 = 6499;

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "bun",
    heap: HeapHabit::Elastic,
    executable_is_own: false,
    recognises: |process| matches!(executable_name(process).as_str(), "bun" | "bun.exe" | "bun-profile"),
    entry_point,
    profilers: &[
        Profiler {
            provider: PROVIDER,
            method: "inspector_cpu",
            signal: Signal::OnCpu,
            is_inside: true,
            open: cpu::open,
        },
        Profiler {
            provider: PROVIDER,
            method: "heap_size",
            signal: Signal::LiveHeap,
            is_inside: true,
            open: heap::open,
        },
        Profiler {
            provider: PROVIDER,
            method: "none",
            signal: Signal::Allocations,
            is_inside: false,
            open: heap::allocations,
        },
    ],
};

fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let script = script_argument(
        super::before_code(&arguments, &["-e", "-p", "--eval", "--print"]),
        &["-r", "--preload", "-c", "--config", "--cwd"],
        &["run"],
    );
    EntryPoint { script: script.and_then(|script| script_path(process, script)), name: None }
}

/// Bun does not list the path of its WebSocket, so it has to be the one that it was given.
fn find(process: &Process) -> Result<(OwnedListener, String), Limitation> {
    let missing = |why| {
        Limitation::new(Code::NoProfilingPort, why, "restart it with --inspect=127.0.0.1:0/<a secret path>")
    };
    let from_variable =
        || process.variable("BUN_INSPECT").map(|value| InspectOption::parse(&value.to_string_lossy()));
    let option = InspectOption::among(&process.arguments()).or_else(from_variable);
    let found = option.and_then(|option| Some((option.listener(process, USUAL_PORT)?, option.path)));
    let (listener, path) =
        found.ok_or_else(|| missing("it has no inspector open, so its JavaScript frames cannot be seen"))?;
    Ok((
        listener,
        path.ok_or_else(|| missing("its inspector has a random path, which it printed only to its stderr"))?,
    ))
}
