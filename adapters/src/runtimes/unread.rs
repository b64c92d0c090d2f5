//! Interpreters and virtual machines whose frames monitor cannot read. Each is named, with the tool that can.

use monitor_host::Process;
use monitor_model::{Code, HeapHabit, Limitation, Signal};

use crate::runtimes::{
    EntryPoint, Profiler, Runtime, existing_path, has_library, is_called, script_argument,
};

macro_rules! unread {
    ($name:literal, $title:literal, $tool:literal, $recognises:expr) => {
        Runtime {
            name: $name,
            heap: HeapHabit::Exact,
            executable_is_own: false,
            recognises: $recognises,
            entry_point,
            profilers: &[Profiler {
                provider: "perf-events",
                method: "sample",
                signal: Signal::OnCpu,
                is_inside: false,
                open: |_| {
                    let message = concat!("it runs ", $title, ", whose frames monitor cannot read");
                    Err(Limitation::new(Code::Unsupported, message, concat!("profile it with ", $tool)))
                },
            }],
        }
    };
}

pub(super) static PERL: Runtime = unread!("perl", "Perl", "Devel::NYTProf", |it| is_called(it, &["perl"]));
pub(super) static LUA: Runtime =
    unread!("lua", "Lua", "`luajit -jp`, or a sampler on `debug.sethook`", |it| is_called(
        it,
        &["lua", "luajit"]
    ));
pub(super) static DOTNET: Runtime =
    unread!("dotnet", ".NET", "`dotnet-trace collect -p PID`", |it| has_library(it, "libcoreclr."));
pub(super) static ERLANG: Runtime =
    unread!("erlang", "Erlang's virtual machine", "`eprof` or `recon`, from a remote shell", |it| is_called(
        it,
        &["beam", "beam.smp"]
    ));
pub(super) static PYPY: Runtime = unread!("pypy", "PyPy", "vmprof", |it| has_library(it, "libpypy"));
pub(super) static R: Runtime =
    unread!("r", "R", "`Rprof`", |it| has_library(it, "libR.so") && is_called(it, &["r"]));

fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let script = script_argument(
        super::before_code(&arguments, &["-e", "-E", "-ne", "-pe"]),
        &["-I", "-l", "-root", "-bindir"],
        &["exec"],
    );
    EntryPoint { script: script.and_then(|script| existing_path(process, script)), name: None }
}
