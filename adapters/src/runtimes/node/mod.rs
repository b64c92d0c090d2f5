//! Node, through its inspector or from its memory.

mod closing;
#[cfg(target_os = "linux")]
mod main_loop;
#[cfg(target_os = "linux")]
pub(crate) mod memory;
mod opened;
mod port;
mod signalled;

use monitor_host::Process;
use monitor_model::{HeapHabit, Limitation};
#[cfg(target_os = "linux")]
use {crate::runtimes::Profiler, monitor_model::Signal, monitor_sampler::Made};

pub use self::closing::{CLOSE_INSPECTOR_COMMAND, close_inspector};
use self::opened::Inspector;
use crate::runtimes::inspector::{Dialect, Reached, V8};
use crate::runtimes::{
    EntryPoint, Executable, Request, Runtime, existing_path, is_called, script_argument, script_path,
};

const OPTIONS_WITH_VALUES: &[&str] = &[
    "-r",
    "--require",
    "--import",
    "--loader",
    "--experimental-loader",
    "-e",
    "--eval",
    "-p",
    "--print",
    "-C",
    "--conditions",
    "--env-file",
    "--title",
    "--inspect-port",
    "--watch-path",
];

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "node",
    heap: HeapHabit::Elastic,
    executable_is_own: false,
    recognises,
    entry_point,
    profilers: &[
        #[cfg(target_os = "linux")]
        Node::CPU_IF_CHEAP,
        #[cfg(target_os = "linux")]
        Profiler::outside("memory", "sample", Signal::OnCpu, |request| memory::open(request, None)),
        Node::CPU,
        Node::HEAP_SIZE,
        Node::ALLOCATIONS,
        Node::HOLDERS,
        Node::OPENS,
        #[cfg(target_os = "linux")]
        Profiler::outside("breakpoints", "opens", Signal::Opens, |request| {
            memory::open(request, Some(Made::Descriptors))
        }),
        #[cfg(target_os = "linux")]
        Profiler::outside("breakpoints", "starts", Signal::Starts, |request| {
            memory::open(request, Some(Made::Threads))
        }),
        Node::AWAITS,
    ],
};

fn recognises(process: &Process) -> bool {
    // A renamed or single-executable Node still exports `node::Start`.
    is_called(process, &["node", "nodejs"]) || Executable::of(process).exports("_ZN4node5StartEiPPc")
}

fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let script = script_argument(
        super::before_code(&arguments, &["-e", "-p", "-pe", "--eval", "--print"]),
        OPTIONS_WITH_VALUES,
        &[],
    )
    .and_then(|argument| {
        let with = |ending: &str| [argument, ending.as_ref()].into_iter().collect::<std::ffi::OsString>();
        [".js", "/index.js", ""]
            .iter()
            .find_map(|ending| existing_path(process, with(ending)))
            .or_else(|| script_path(process, argument))
    });
    EntryPoint { script, name: None }
}

struct Node;

impl V8 for Node {
    const PROVIDER: &str = "node-inspector";
    const DIALECT: Dialect = Dialect { is_node: true, loses_positions: false, maps_stacks: false };

    /// One that monitor has opened for another probe is no cheaper than it was.
    #[cfg(target_os = "linux")]
    fn is_preferred(request: &Request<'_>) -> bool {
        !opened::is_ours(request.process)
            && port::find(request.process).is_some()
            && memory::inspector_keeps_lines(request)
    }

    fn reach<'a>(request: &'a Request<'a>) -> Result<Box<dyn Reached + 'a>, Limitation> {
        Ok(Box::new(Inspector::reach(request)?))
    }
}
