//! Ruby 3 and later, read from its memory. The target is never paused.

#[cfg(target_os = "linux")]
mod object;
#[cfg(target_os = "linux")]
pub(crate) mod stacks;
#[cfg(target_os = "linux")]
mod threads;

use monitor_host::Process;

use crate::runtimes::{
    EntryPoint, Profiler, Runtime, existing_path, has_library, is_called, script_argument,
};

pub(crate) const LIBRARY: &str = "libruby";

pub(crate) static RUNTIME: Runtime = Runtime {
    name: "ruby",
    heap: monitor_model::HeapHabit::Exact,
    executable_is_own: false,
    recognises: |process| is_called(process, &["ruby"]) || has_library(process, LIBRARY),
    entry_point,
    profilers: PROFILERS,
};

#[cfg(target_os = "linux")]
const PROFILERS: &[Profiler] = {
    use monitor_model::{Limitation, Signal};

    use crate::runtimes::Request;
    use crate::runtimes::reading::{Live, polled};
    fn reader(request: &Request<'_>) -> Result<stacks::Reader, Limitation> {
        stacks::Reader::of(Live::of(request.process, LIBRARY)?)
    }
    &[
        Profiler::outside("memory", "sample", Signal::OnCpu, |request| {
            polled::cpu(request, reader(request)?, None)
        }),
        Profiler::outside("memory", "stacks", Signal::Threads, |request| {
            polled::threads(request, reader(request)?)
        }),
    ]
};

#[cfg(not(target_os = "linux"))]
const PROFILERS: &[Profiler] = &[];

/// Servers write a title over their arguments: `puma 6.4.2 (tcp://0.0.0.0:3000) [shop]`, `unicorn worker[0]`.
fn entry_point(process: &Process) -> EntryPoint {
    let arguments = process.arguments();
    let title = arguments.first().map(|first| first.to_string_lossy()).unwrap_or_default();
    let first_word = title.split([' ', ':']).next().unwrap_or_default();
    match ["puma", "unicorn", "unicorn_rails", "pitchfork", "sidekiq", "resque"]
        .into_iter()
        .find(|it| *it == first_word)
    {
        Some(server) => EntryPoint { script: None, name: Some(server.into()) },
        None => {
            let script =
                script_argument(super::before_code(&arguments, &["-e"]), &["-I", "-r", "-C", "-E"], &[]);
            EntryPoint { script: script.and_then(|script| existing_path(process, script)), name: None }
        }
    }
}
