//! A running interpreter's stacks, through py-spy.

use std::collections::HashMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Code, Frame, Limitation, Window, printable};
use py_spy::config::LockingStrategy;
use py_spy::python_process_info::{PythonProcessInfo, get_python_version};
use py_spy::{Config, PythonSpy, StackTrace};
use remoteprocess::ProcessMemory;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use crate::runtime::clocks::Threads;
use crate::runtime::{Request, executable_name};

const OLDEST: (u64, u64) = (3, 3);
const NEWEST: (u64, u64) = (3, 15);
const OPEN_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);
/// A running interpreter changes what is being read, so a failure is tried again.
const TRIES: usize = 3;
/// A process younger than this may not have set up its interpreter yet.
const STARTING_SECONDS: f64 = 1.0;
/// Where a `pthread_t` keeps the kernel's id of its thread: in glibc, then in musl.
const THREAD_ID_OFFSETS: &[u64] = if cfg!(target_arch = "x86_64") { &[720, 48, 56] } else { &[208, 32] };

pub(super) struct Interpreter<'a> {
    process: &'a Process,
    spy: PythonSpy,
    paths: HashMap<String, Arc<str>>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn open(request: &Request<'a>) -> Result<Self, Limitation> {
        let process = request.process;
        process.check_access().map_err(|error| denied(&error.to_string()))?;
        super::binaries::check(process)?;
        let patience = request.window.dependant(OPEN_TIME);
        let mut tries = 1;
        let spy = loop {
            let is_starting = process.refresh().is_some_and(|now| now.age_seconds < STARTING_SECONDS);
            match find_in_time(process, &patience) {
                Err(failure)
                    if failure.code == Code::ProfilerFailed
                        && (tries < TRIES || is_starting)
                        && patience.wait(POLL) =>
                {
                    tries += 1;
                }
                found => break found?,
            }
        };
        request.touched.add("read its Python stacks from its memory, without stopping it");
        Ok(Self { process, spy, paths: HashMap::new() })
    }

    /// Every thread's stack, with its name if `named`.
    pub(super) fn traces(&mut self, named: bool) -> Option<Vec<StackTrace>> {
        (self.spy.config.gil_only, self.spy.config.collect_thread_names) = (false, named);
        self.read()
    }

    /// The stack of the thread that holds the GIL, which costs the same however many threads there are.
    pub(super) fn gil_holder(&mut self) -> Option<StackTrace> {
        (self.spy.config.gil_only, self.spy.config.collect_thread_names) = (true, false);
        self.read()?.pop()
    }

    fn read(&mut self) -> Option<Vec<StackTrace>> {
        (0..TRIES).find_map(|_| catch_unwind(AssertUnwindSafe(|| self.spy.get_stack_traces().ok())).ok()?)
    }

    pub(super) fn memory(&self) -> &remoteprocess::Process {
        &self.spy.process
    }

    /// A thread's id on this machine. Python records it only from 3.11, and then not always anew after a fork.
    pub(super) fn thread_id(&self, trace: &StackTrace, threads: &Threads<'_>) -> Option<u32> {
        trace.os_thread_id.and_then(|inner| threads.outer_id(inner)).or_else(|| {
            THREAD_ID_OFFSETS.iter().find_map(|offset| {
                let address = usize::try_from(trace.thread_id.checked_add(*offset)?).ok()?;
                threads.outer_id(self.memory().copy_struct::<u32>(address).ok()?.into())
            })
        })
    }

    /// Outermost first.
    pub(super) fn frames(&mut self, trace: &StackTrace) -> Vec<Frame> {
        let frames = trace.frames.iter().rev().map(|frame| Frame {
            file: Some(self.path(&frame.filename)),
            line: u32::try_from(frame.line).ok().filter(|line| *line > 0),
            ..Frame::named(frame.name.as_str())
        });
        frames.collect()
    }

    /// A relative path stays so if the process has left the folder that it was relative to.
    fn path(&mut self, given: &str) -> Arc<str> {
        const MOST_PATHS: usize = 10_000;
        if let Some(known) = self.paths.get(given) {
            return Arc::clone(known);
        }
        let absolute = || {
            let joined: PathBuf = self.process.working_folder()?.join(given).components().collect();
            self.process.files().exists(&joined).then(|| joined.to_string_lossy().into())
        };
        let is_relative = Path::new(given).is_relative() && !given.starts_with('<');
        let path: Arc<str> = is_relative.then(absolute).flatten().unwrap_or_else(|| given.into());
        if self.paths.len() < MOST_PATHS {
            self.paths.insert(given.to_owned(), Arc::clone(&path));
        }
        path
    }
}

fn denied(why: &str) -> Limitation {
    Limitation::new(
        Code::PermissionDenied,
        format!("its memory cannot be read: {why}"),
        "run monitor with sudo (in a container, with CAP_SYS_PTRACE), or set kernel.yama.ptrace_scope to 0",
    )
}

fn failed(why: &str) -> Limitation {
    let message = format!("no running Python interpreter was found in it: {}", printable(why));
    Limitation::new(Code::ProfilerFailed, message, "run it again once its Python code has started")
}

/// py-spy has no deadlines, so it searches on a thread that can be left behind.
fn find_in_time(process: &Process, patience: &Window) -> Result<PythonSpy, Limitation> {
    let (process, (sender, receiver)) = (process.clone(), mpsc::channel());
    let search = move || drop(sender.send(process.as_owner(|| keep_ptrace_right().map(|()| find(&process)))));
    std::thread::Builder::new().spawn(search).map_err(|error| failed(&error.to_string()))?;
    loop {
        match receiver.recv_timeout(POLL) {
            Ok(found) => return found.map_err(|error| denied(&error.to_string()))?,
            Err(RecvTimeoutError::Disconnected) => return Err(failed("py-spy failed on what it read")),
            Err(RecvTimeoutError::Timeout) if patience.is_open() => {}
            Err(RecvTimeoutError::Timeout) => {
                let late = || Limitation { code: Code::Timeout, ..failed("the search took too long") };
                return Err(patience.cut_by().map_or_else(late, |cut| cut.limitation(patience.elapsed())));
            }
        }
    }
}

/// py-spy opens the target's files with the target's rights, but reading its memory takes monitor's.
fn keep_ptrace_right() -> io::Result<()> {
    let mut ours = capabilities(None)?;
    ours.effective |= ours.permitted & CapabilitySet::SYS_PTRACE;
    Ok(set_capabilities(None, ours)?)
}

fn find(process: &Process) -> Result<PythonSpy, Limitation> {
    // Only locking attaches with ptrace, only short names look at the target's folders, and only `gil_only`
    // at this point prints.
    let config = Config { blocking: LockingStrategy::NonBlocking, full_filenames: true, ..Config::default() };
    let pid = py_spy::Pid::try_from(process.pid()).map_err(|error| failed(&error.to_string()))?;
    let memory = remoteprocess::Process::new(pid).map_err(|error| failed(&error.to_string()))?;
    // The kernel checks the right to read before it checks the address.
    if let Err(remoteprocess::Error::IOError(error)) = memory.copy(0, 1)
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        return Err(denied(&error.to_string()));
    }
    if is_free_threaded(process) {
        return Err(unsupported("it runs a free-threaded build of Python, which monitor cannot read".into()));
    }
    PythonSpy::new(pid, &config).map_err(|error| {
        let version = PythonProcessInfo::new(&memory).and_then(|info| get_python_version(&info, &memory));
        let (age, (major, minor)) = match version.map(|version| (version.major, version.minor)) {
            Ok(version) if version > NEWEST => ("new", version),
            Ok(version) if version < OLDEST && version != (2, 7) => ("old", version),
            _ => return failed(&error.to_string()),
        };
        let known = format!("{}.{} to {}.{}", OLDEST.0, OLDEST.1, NEWEST.0, NEWEST.1);
        unsupported(format!("its Python {major}.{minor} is too {age}: this monitor reads {known}"))
    })
}

fn unsupported(message: String) -> Limitation {
    Limitation::new(Code::Unsupported, message, "upgrade monitor, or run the program on another Python")
}

/// `python3.13t`, or `libpython3.13t.so.1.0`.
fn is_free_threaded(process: &Process) -> bool {
    let mut libraries = process.libraries().into_iter().filter(|path| super::is_libpython(path));
    (super::is_interpreter(process) && executable_name(process).ends_with('t'))
        || libraries.any(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains("t.so")))
}
