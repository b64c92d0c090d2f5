//! What every runtime's adapter provides, and the order in which profilers are tried.

pub mod profilers;

mod adding;
mod arguments;
mod bun;
mod deno;
mod executable;
mod go;
mod guard;
pub(crate) mod http;
pub(crate) mod inspector;
pub(crate) mod jvm;
pub(crate) mod native;
pub(crate) mod node;
mod permit;
pub(crate) mod php;
mod probes;
pub(crate) mod python;
#[cfg(target_os = "linux")]
pub(crate) mod reading;
mod releases;
pub(crate) mod ruby;
mod shared;
mod stacks;
#[cfg(target_os = "linux")]
pub(crate) mod tally;
mod unread;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Chunk, HeapHabit, Limitation, Signal, Window};

pub(crate) use arguments::{before_code, existing_path, option_value, script_argument, script_path};
pub(crate) use executable::{Executable, executable_name, has_library, is_called};
pub use go::{RESTORE_RATE_COMMAND, restore_rate};
pub use inspector::{END_SESSION_COMMAND, end_session};
pub use node::{CLOSE_INSPECTOR_COMMAND, close_inspector};
pub use permit::Permit;
pub(crate) use permit::{Attach, Pause};
pub use probes::Probes;

pub(crate) use shared::Shared;

/// The first that recognises a process is its runtime. The last recognises all.
static RUNTIMES: &[&Runtime] = &[
    &node::RUNTIME,
    &deno::RUNTIME,
    &bun::RUNTIME,
    &jvm::RUNTIME,
    &python::RUNTIME,
    &ruby::RUNTIME,
    &php::RUNTIME,
    &unread::PERL,
    &unread::LUA,
    &unread::DOTNET,
    &unread::ERLANG,
    &unread::PYPY,
    &unread::R,
    &go::RUNTIME,
    &native::RUNTIME,
];

/// A language runtime: how to recognise it, and how to profile it.
#[derive(Debug)]
pub struct Runtime {
    /// Its name in a report.
    pub name: &'static str,
    /// How its heap grows.
    pub heap: HeapHabit,
    /// Whether the executable is the user's program, and not an interpreter.
    pub executable_is_own: bool,
    pub(crate) recognises: fn(&Process) -> bool,
    pub(crate) entry_point: fn(&Process) -> EntryPoint,
    /// Best first. The system's sampler follows them.
    pub(crate) profilers: &'static [Profiler],
}

/// What a process was started to run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryPoint {
    /// The script or archive, in the target's root. It exists or has a script's extension, so it is no secret argument.
    pub script: Option<PathBuf>,
    /// The name of the module or class, where that names the program better than the script does.
    pub name: Option<String>,
}

impl EntryPoint {
    /// That of any process, for a listing. A shell's is its script.
    pub fn of(process: &Process) -> Self {
        let arguments = process.arguments();
        // Recognising a runtime reads its executable, and only arguments or a title can name a script.
        if arguments.len() < 2 && !arguments.iter().any(|title| title.as_encoded_bytes().contains(&b' ')) {
            return Self::default();
        }
        if !is_called(process, &["sh", "bash", "dash", "zsh", "ksh"]) {
            return Runtime::of(process).entry_point(process);
        }
        let mut options = arguments.iter().skip(1).map_while(|word| word.to_str()?.strip_prefix('-'));
        let runs_text = options.any(|letters| !letters.starts_with('-') && letters.contains(['c', 's']));
        // As in `-euo pipefail`.
        let sets_option = |word: &&str| {
            word.starts_with(['-', '+']) && !word.starts_with("--") && word.ends_with(['o', 'O'])
        };
        let with_values = arguments.iter().filter_map(|word| word.to_str()).filter(sets_option);
        let with_values = Vec::from_iter(with_values.chain(["--rcfile", "--init-file"]));
        let script = script_argument(&arguments, &with_values, &[]).filter(|_| !runs_text);
        Self { script: script.and_then(|script| existing_path(process, script)), name: None }
    }
}

impl Runtime {
    /// The runtime of a process. Anything that is not recognised is native code.
    pub fn of(process: &Process) -> &'static Self {
        RUNTIMES
            .iter()
            .find(|runtime| (runtime.recognises)(process))
            .map_or(&crate::runtimes::native::RUNTIME, |found| found)
    }

    /// Every runtime.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        RUNTIMES.iter().copied()
    }

    /// What the process was started to run.
    pub fn entry_point(&self, process: &Process) -> EntryPoint {
        (self.entry_point)(process)
    }
}

/// One way to get one signal.
#[derive(Debug)]
pub(crate) struct Profiler {
    /// Its name on a receipt.
    pub(crate) provider: &'static str,
    /// Its name as a report's `profile_method`.
    pub(crate) method: &'static str,
    pub(crate) signal: Signal,
    /// Whether the target does work for it, and so gains threads, descriptors and memory.
    pub(crate) is_inside: bool,
    pub(crate) open: for<'a> fn(&'a Request<'a>) -> Opened<'a>,
}

impl Profiler {
    /// One for which the target does no work.
    #[cfg(target_os = "linux")]
    const fn outside(
        provider: &'static str,
        method: &'static str,
        signal: Signal,
        open: for<'a> fn(&'a Request<'a>) -> Opened<'a>,
    ) -> Self {
        Self { provider, method, signal, is_inside: false, open }
    }
}

pub(crate) type Opened<'a> = Result<Box<dyn Probe + 'a>, Limitation>;

/// A profiler at work. It has no threshold and no verdict, and does not know how long the window is. Dropping it
/// puts the target back.
pub(crate) trait Probe {
    /// Records until `by` ends, and returns what it then has. One that only counts or looks does that at the end.
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation>;

    /// The inspector that it uses.
    fn address(&self) -> Option<SocketAddr> {
        None
    }

    /// Puts the target back, and says what could not be.
    fn close(self: Box<Self>) -> Option<Limitation> {
        None
    }
}

/// The refusal of a profiler that leaves a process to the next, which nobody needs to be told.
#[cfg(target_os = "linux")]
pub(crate) fn pass() -> Limitation {
    Limitation::new(monitor_model::Code::NothingToDo, "", "")
}

/// A probe that is one function.
pub(crate) fn taking<'a>(take: impl FnMut(&Window) -> Result<Chunk, Limitation> + 'a) -> Opened<'a> {
    struct Taking<F>(F);
    impl<F: FnMut(&Window) -> Result<Chunk, Limitation>> Probe for Taking<F> {
        fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
            self.0(by)
        }
    }
    Ok(Box::new(Taking(take)))
}

/// A probe that calls `look` at the end of each slice, unless that was cut.
pub(crate) fn looking<'a>(mut look: impl FnMut() -> Result<Chunk, Limitation> + 'a) -> Opened<'a> {
    taking(move |by| {
        by.wait(Duration::MAX);
        if by.cut_by().is_some() { Ok(Chunk::default()) } else { look() }
    })
}

/// A timeline, with the dump that its last look made. An old dump would pass for threads that have not moved.
#[cfg(target_os = "linux")]
pub(crate) fn dumped(dump: Chunk, timeline: Option<monitor_model::Profile>, is_new: bool) -> Chunk {
    Chunk { timeline, ..if is_new { dump } else { Chunk::default() } }
}

/// What to watch, and what may be done to it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The target.
    pub process: &'a Process,
    /// It has no end of its own. It is cut when the run is interrupted, or the target wants to exit.
    pub run: &'a Window,
    /// What may be done to it.
    pub permit: &'a Permit,
    /// The profiling port, if the user named one. It still has to be the target's.
    pub address: Option<SocketAddr>,
    /// Where all that is done to the target is written down.
    pub touched: &'a Touched,
}

/// All that was done to a target, each thing once, and the longest pause among them.
#[derive(Debug, Default)]
pub struct Touched(Mutex<(Vec<String>, Option<Duration>)>);

impl Touched {
    fn state(&self) -> MutexGuard<'_, (Vec<String>, Option<Duration>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes one thing down.
    pub fn add(&self, what: impl Into<String>) {
        let (what, (list, _)) = (what.into(), &mut *self.state());
        if !list.contains(&what) {
            list.push(what);
        }
    }

    fn paused(&self, time: Duration) {
        let (_, longest) = &mut *self.state();
        *longest = Some(time).max(*longest);
    }

    /// What has been done, in order.
    pub fn list(&self) -> Vec<String> {
        let (list, longest) = self.state().clone();
        let pause = longest
            .map(|time| format!("paused it for at most {} ms at a time", time.as_micros().div_ceil(1000)));
        list.into_iter().chain(pause).collect()
    }
}
