//! A running interpreter's stacks, through py-spy.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use monitor_host::{Process, tracing_denied};
use monitor_model::{Code, Frame, Limitation, Window, printable};
use py_spy::config::LockingStrategy;
use py_spy::python_process_info::{PythonProcessInfo, get_python_version};
use py_spy::{Config, PythonSpy, StackTrace};
use remoteprocess::ProcessMemory;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::paths::Paths;
use super::{LIBRARY, free_threaded};
use crate::runtimes::Request;
use crate::runtimes::reading::{Image, Live, StackReader};

const OLDEST: (u64, u64) = (3, 3);
const NEWEST: (u64, u64) = (3, 15);
const OPEN_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(20);
/// A running interpreter changes what is being read, so a failure is tried again.
const TRIES: usize = 3;
/// A process younger than this may not have set up its interpreter yet.
const STARTING_SECONDS: f64 = 1.0;

/// One thread at one look.
pub(super) struct Trace {
    /// Its `pthread_t`.
    pub(super) handle: u64,
    /// Its id on this machine.
    pub(super) id: Option<u32>,
    pub(super) name: Option<String>,
    pub(super) owns_gil: bool,
    /// Outermost first.
    pub(super) frames: Vec<Frame>,
}

enum Source {
    Spy(Box<PythonSpy>),
    FreeThreaded(free_threaded::Reader),
}

pub(super) struct Interpreter<'a> {
    source: Source,
    image: Rc<Live>,
    paths: Paths<'a>,
}

impl<'a> Interpreter<'a> {
    pub(super) fn open(request: &Request<'a>) -> Result<Self, Limitation> {
        let process = request.process;
        let spy = (!is_free_threaded(process)).then(|| search(request, find)).transpose()?;
        let image = Live::of(process, LIBRARY)?;
        let source = match spy {
            Some(spy) => Source::Spy(Box::new(spy)),
            None => Source::FreeThreaded(free_threaded::Reader::of(image.clone())?),
        };
        request.touched.add("read its Python stacks from its memory, without stopping it");
        Ok(Self { source, image, paths: Paths::of(process) })
    }

    /// Every thread that runs Python, with its name if `named`.
    pub(super) fn traces(&mut self, named: bool) -> Option<Vec<Trace>> {
        self.read(false, named)
    }

    /// The thread that holds the GIL, which costs the same however many threads there are.
    pub(super) fn gil_holder(&mut self) -> Option<Trace> {
        self.read(true, false)?.pop()
    }

    fn read(&mut self, gil_only: bool, named: bool) -> Option<Vec<Trace>> {
        let mut traces: Vec<Trace> = match &mut self.source {
            Source::FreeThreaded(_) if gil_only => return None,
            Source::FreeThreaded(reader) => {
                let stacks = (0..TRIES).find_map(|_| reader.stacks(&|_| true))?.into_iter();
                stacks
                    .map(|it| Trace {
                        handle: 0,
                        id: Some(it.thread),
                        name: None,
                        owns_gil: false,
                        frames: it.frames,
                    })
                    .collect()
            }
            Source::Spy(spy) => {
                (spy.config.gil_only, spy.config.collect_thread_names) = (gil_only, named);
                let read = |_| catch_unwind(AssertUnwindSafe(|| spy.get_stack_traces().ok())).ok()?;
                (0..TRIES).find_map(read)?.into_iter().map(|trace| self.trace(trace)).collect()
            }
        };
        traces.retain(|trace| !trace.frames.is_empty());
        // The innermost frames are the best witnesses of a file.
        traces
            .iter_mut()
            .flat_map(|trace| trace.frames.iter_mut().rev())
            .for_each(|frame| self.paths.place(frame));
        Some(traces)
    }

    fn trace(&self, trace: StackTrace) -> Trace {
        let frames = trace.frames.iter().rev().map(|frame| Frame {
            file: Some(frame.filename.as_str().into()),
            line: u32::try_from(frame.line).ok().filter(|line| *line > 0),
            ..Frame::named(frame.name.as_str())
        });
        let (id, frames) = (self.thread_id(&trace), frames.collect());
        Trace { handle: trace.thread_id, id, name: trace.thread_name, owns_gil: trace.owns_gil, frames }
    }

    /// A thread's id on this machine. Python records it only from 3.11, and then not always anew after a fork.
    fn thread_id(&self, trace: &StackTrace) -> Option<u32> {
        let image: &dyn Image = &*self.image;
        let recorded = trace.os_thread_id.and_then(|inner| image.thread(inner.try_into().ok()?));
        recorded.or_else(|| image.thread_of_handle(trace.thread_id))
    }
}

/// The minor version of a Python 3, and the addresses of some of its symbols.
pub(super) fn symbols<const N: usize>(
    request: &Request<'_>,
    names: [&'static str; N],
) -> Result<(u64, [u64; N]), Limitation> {
    if is_free_threaded(request.process) {
        return Err(unsupported(
            "it runs a free-threaded build of Python, whose objects monitor cannot read".into(),
        ));
    }
    search(request, move |process| {
        let memory = readable(process)?;
        let info = PythonProcessInfo::new(&memory).map_err(|error| failed(&error.to_string()))?;
        let version = get_python_version(&info, &memory).map_err(|error| failed(&error.to_string()))?;
        Ok((version.minor, names.map(|name| info.get_symbol(name).copied().unwrap_or(0))))
    })
}

fn search<T: Send + 'static>(
    request: &Request<'_>,
    find: impl Fn(&Process) -> Result<T, Limitation> + Copy + Send + 'static,
) -> Result<T, Limitation> {
    let process = request.process;
    process.check_access().map_err(|error| denied(&error.to_string()))?;
    super::binaries::check(process)?;
    let (patience, mut tries) = (request.run.dependant(OPEN_TIME), 1);
    loop {
        let is_starting = process.refresh().is_some_and(|now| now.age_seconds < STARTING_SECONDS);
        match find_in_time(process, &patience, find) {
            Err(failure)
                if failure.code == Code::ProfilerFailed
                    && (tries < TRIES || is_starting)
                    && patience.wait(POLL) =>
            {
                tries += 1;
            }
            found => return found,
        }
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
fn find_in_time<T: Send + 'static>(
    process: &Process,
    patience: &Window,
    find: impl Fn(&Process) -> Result<T, Limitation> + Copy + Send + 'static,
) -> Result<T, Limitation> {
    let (process, (sender, receiver)) = (process.clone(), mpsc::channel());
    let search = move || {
        drop(sender.send({
            let process = &process;
            process.as_owner(move || keep_ptrace_right().map(|()| find(process)))
        }))
    };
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

fn readable(process: &Process) -> Result<remoteprocess::Process, Limitation> {
    let pid = py_spy::Pid::try_from(process.pid()).map_err(|error| failed(&error.to_string()))?;
    let memory = remoteprocess::Process::new(pid).map_err(|error| failed(&error.to_string()))?;
    // The kernel checks the right to read before it checks the address.
    if let Err(remoteprocess::Error::IOError(error)) = memory.copy(0, 1)
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        return Err(tracing_denied());
    }
    Ok(memory)
}

fn find(process: &Process) -> Result<PythonSpy, Limitation> {
    // Only locking attaches with ptrace, only short names look at the target's folders, and only `gil_only`
    // at this point prints.
    let config = Config { blocking: LockingStrategy::NonBlocking, full_filenames: true, ..Config::default() };
    let memory = readable(process)?;
    PythonSpy::new(memory.pid, &config).map_err(|error| {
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

pub(super) fn unsupported(message: String) -> Limitation {
    Limitation::new(Code::Unsupported, message, "upgrade monitor, or run the program on another Python")
}

pub(super) fn is_free_threaded(process: &Process) -> bool {
    Live::of(process, LIBRARY).is_ok_and(|image| free_threaded::offsets(&*image).is_some())
}
