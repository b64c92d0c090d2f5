//! Deno, through its inspector. A signal would kill it, so it must have been started with `--inspect`.

use monitor_host::Process;
use monitor_model::{Code, HeapHabit, Limitation};

use crate::runtimes::inspector::{Dialect, InspectOption, Reached, V8};
use crate::runtimes::{EntryPoint, Request, Runtime, executable_name, script_argument, script_path};

const USUAL_PORT: u16 = 9229;

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "deno",
    heap: HeapHabit::Elastic,
    executable_is_own: false,
    recognises: |process| executable_name(process) == "deno",
    entry_point,
    profilers: &[Deno::CPU, Deno::HEAP_SIZE, Deno::ALLOCATIONS, Deno::HOLDERS, Deno::OPENS, Deno::AWAITS],
};

fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let script = script_argument(
        super::before_code(&arguments, &["eval"]),
        &["-c", "--config", "--import-map", "--port", "--host"],
        &["run", "serve"],
    );
    EntryPoint { script: script.and_then(|script| script_path(process, script)), name: None }
}

struct Deno;

impl V8 for Deno {
    const PROVIDER: &str = "deno-inspector";
    const DIALECT: Dialect = Dialect { is_node: false, loses_positions: true, maps_stacks: true };

    fn reach<'a>(request: &'a Request<'a>) -> Result<Box<dyn Reached + 'a>, Limitation> {
        let option = InspectOption::among(&request.process.arguments());
        let listener = option.and_then(|option| option.listener(request.process, USUAL_PORT));
        Ok(Box::new(listener.ok_or_else(|| {
            let message = "it has no inspector open, so its JavaScript frames cannot be seen";
            Limitation::new(Code::NoProfilingPort, message, "restart it with --inspect=127.0.0.1:0")
        })?))
    }
}
