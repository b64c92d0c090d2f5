//! The attach protocol: one command to a connection.
//!
//! ```text
//! > 1\0threaddump\0-l\0\0\0
//! < 0\n2026-01-05 10:00:00\nFull thread dump OpenJDK 64-Bit Server VM …
//! ```

use std::cell::Cell;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

use monitor_formats::OldObjects;
use monitor_host::Signal;
use monitor_model::{Code, Limitation, Profile, Window, printable, read_capped};
use rustix::net::{SendFlags, send};

use super::counters::heap_bytes;
use super::rendezvous::{Made, Rendezvous};
use crate::runtimes::{Attach, Pause, Request, Shared};

const OPEN_TIME: Duration = Duration::from_secs(5);
/// How long a cut still waits for the listener: a JVM that finds the request gone dumps to its own output.
const OPEN_TIME_ONCE_CUT: Duration = Duration::from_millis(500);
const REPLY_TIME: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(5);
const LARGEST_REPLY: usize = 64 << 20;

const DUMP: Pause = Pause { what: "a thread dump", per_million: Duration::from_secs(100) };
const FINDING_OWNERS: Pause =
    Pause { what: "finding the owners of its locks", per_million: Duration::from_micros(1500) };
const FINDING_PATHS: Pause =
    Pause { what: "finding what holds its old objects", per_million: Duration::from_micros(3000) };
const COUNTING: Pause = Pause { what: "counting its live objects", per_million: Duration::from_micros(2500) };

/// The captures of one JVM take turns, by pid: it serves one command at a time, and a second SIGQUIT would
/// make it print its threads.
static TURNS: Shared<u32, Mutex<Pauses>> = Shared::new();

/// How long monitor's commands have kept the JVM's own threads busy.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pauses {
    pub(super) for_dumps: Duration,
    pub(super) for_collections: Duration,
}

pub(super) struct Jvm<'a> {
    request: &'a Request<'a>,
    attach: Attach,
    was_slow: Cell<bool>,
    place: Rendezvous<'a>,
    turn: Arc<Mutex<Pauses>>,
}

/// What a command printed or showed, and how long the JVM took over it.
pub(super) struct Reply<T> {
    pub(super) body: T,
    pub(super) cost: Duration,
}

fn unreadable(error: impl std::fmt::Display) -> Limitation {
    Limitation::new(Code::BadCapture, format!("its dump cannot be read: {error}"), "run it again")
}

impl<'a> Jvm<'a> {
    /// `adds` says what attaching gives this capture.
    pub(super) fn attach(request: &'a Request<'a>, adds: &str) -> Result<Self, Limitation> {
        let attach =
            request.attach("a JVM shows its Java frames and its heap only to a tool that attaches", adds)?;
        let turn = TURNS.get(request.process.pid());
        let jvm = Self {
            request,
            attach,
            was_slow: Cell::new(false),
            place: Rendezvous::of(request.process).map_err(unreachable)?,
            turn,
        };
        // Finding out whether it listens takes a connection, which is used up by the cheapest command there is.
        jvm.command("jcmd", "VM.uptime", None, |pauses| &mut pauses.for_dumps)?;
        Ok(jvm)
    }

    /// The pauses so far, unless a command is running that does not end in time.
    pub(super) fn pauses(&self) -> Option<Pauses> {
        self.take_turn(&self.request.run.dependant(REPLY_TIME)).ok().map(|pauses| *pauses)
    }

    /// Its threads, by the ids of its own pid namespace. Finding the owners of `java.util.concurrent` locks
    /// walks the whole heap.
    pub(super) fn threads(&self, with_owners: bool) -> Result<Reply<Profile>, Limitation> {
        self.request.touched.add("took thread dumps through its attach socket");
        let process = self.request.process;
        let (argument, pause) = match with_owners {
            true => ("-l", (FINDING_OWNERS, heap_bytes(process))),
            false => ("", (DUMP, process.refresh().and_then(|now| now.threads).unwrap_or(0).into())),
        };
        let Reply { body, cost } =
            self.command("threaddump", argument, Some(pause), |pauses| &mut pauses.for_dumps)?;
        // A dump waits for a collection that is under way, so one slow dump proves nothing.
        if !self.was_slow.replace(self.request.afford(DUMP, pause.1).is_err() && !with_owners) {
            self.request.forgive(DUMP);
        }
        Ok(Reply { body: monitor_formats::decode(body.as_bytes()).map_err(unreadable)?.profile, cost })
    }

    /// The JVM writes this dump only to a file.
    pub(super) fn virtual_threads(&self) -> Result<Profile, Limitation> {
        let (scratch, file) = self.scratch()?;
        self.request.touched.add("had it dump its virtual threads to a file in its /tmp, and removed that");
        let order = format!("Thread.dump_to_file -overwrite -format=json /tmp/{}", scratch.name);
        self.order(&order, None)?;
        let dump = read_capped(file, LARGEST_REPLY as u64).map_err(unreadable)?;
        monitor_formats::decode_virtual_threads(&dump).map_err(unreadable)
    }

    /// An empty file in its `/tmp`, which goes when the first of the two is dropped.
    pub(super) fn scratch(&self) -> Result<(Made<'_>, File), Limitation> {
        self.place.scratch().map_err(unreachable)
    }

    /// Runs a command of `jcmd`, and charges its work to the budget.
    pub(super) fn order(&self, order: &str, pause: Option<(Pause, f64)>) -> Result<String, Limitation> {
        let run = || self.command("jcmd", order, pause, |pauses| &mut pauses.for_dumps);
        Ok(if pause.is_some() { run() } else { self.request.spend(run).0 }?.body)
    }

    /// The same for one that puts something back, also once the run has been cut.
    pub(super) fn order_at_the_end(&self, order: &str) {
        if let Ok(Some(stream)) = self.place.connect() {
            let _ = exchange(stream, &format!("1\0jcmd\0{order}\0\0\0"), &Window::of(OPEN_TIME));
        }
    }

    pub(super) fn afford_paths(&self) -> Result<(), Limitation> {
        self.request.afford(FINDING_PATHS, heap_bytes(self.request.process))
    }

    /// What a recording has sampled so far. Finding what holds it walks the whole heap.
    pub(super) fn old_objects(&self, recording: &str, with_paths: bool) -> Result<OldObjects, Limitation> {
        let (scratch, file) = self.scratch()?;
        let order =
            format!("JFR.dump name={recording} filename=/tmp/{} path-to-gc-roots={with_paths}", scratch.name);
        self.order(&order, with_paths.then(|| (FINDING_PATHS, heap_bytes(self.request.process))))?;
        let recorded = read_capped(file, LARGEST_REPLY as u64).map_err(unreadable)?;
        monitor_formats::decode_old_objects(&recorded).map_err(unreadable)
    }

    /// Its live objects by class, after a full collection.
    pub(super) fn histogram(&self) -> Result<Reply<String>, Limitation> {
        let pause = Some((COUNTING, heap_bytes(self.request.process)));
        let reply = self.command("inspectheap", "-live", pause, |pauses| &mut pauses.for_collections)?;
        self.request.touched.add("forced full collections to count its live objects");
        Ok(reply)
    }

    fn take_turn(&self, patience: &Window) -> Result<MutexGuard<'_, Pauses>, Limitation> {
        loop {
            match self.turn.try_lock() {
                Ok(turn) => return Ok(turn),
                Err(TryLockError::Poisoned(turn)) => return Ok(turn.into_inner()),
                Err(TryLockError::WouldBlock) if patience.wait(POLL / 5) => {}
                Err(TryLockError::WouldBlock) => return Err(late(patience)),
            }
        }
    }

    fn command(
        &self,
        name: &str,
        argument: &str,
        pause: Option<(Pause, f64)>,
        account: fn(&mut Pauses) -> &mut Duration,
    ) -> Result<Reply<String>, Limitation> {
        let patience = self.request.run.dependant(REPLY_TIME);
        let mut pauses = self.take_turn(&patience)?;
        pause.map(|(pause, size)| self.request.afford(pause, size)).transpose()?;
        let stream = self.place.connect().map_err(unreachable)?.map_or_else(|| self.start_listener(), Ok)?;
        self.request.touched.add("connected to its attach socket");
        let started = Instant::now();
        let ask = || exchange(stream, &format!("1\0{name}\0{argument}\0\0\0"), &patience);
        let reply = match pause {
            Some((pause, size)) => self.request.pause(pause, size, ask),
            None => ask(),
        };
        let cost = started.elapsed();
        *account(&mut pauses) += cost;
        match String::from_utf8_lossy(&reply?).split_once('\n') {
            Some(("0", body)) => Ok(Reply { body: body.to_owned(), cost }),
            Some((status, _)) => {
                let status: String = printable(status).chars().take(8).collect();
                Err(failed(format!("it refused `{name}` with status {status}")))
            }
            None => Err(failed(format!("it hung up on `{name}`"))),
        }
    }

    fn start_listener(&self) -> Result<UnixStream, Limitation> {
        let Request { process, run: window, touched, .. } = *self.request;
        super::refusal::check(process)?;
        if let Some(cut) = window.cut_by() {
            return Err(cut.limitation(window.elapsed()));
        }
        let _trigger = self.place.trigger().map_err(unreachable)?;
        self.attach.signal(process, Signal::QUIT).map_err(unreachable)?;
        touched.add("sent SIGQUIT, with an .attach_pid file in its /tmp for that moment, to start its attach listener");
        let patience = Window::of(OPEN_TIME);
        while patience.wait(POLL) && process.is_alive() {
            if let Some(stream) = self.place.connect().map_err(unreachable)? {
                touched.add(
                    "left its attach listener running, with a .java_pid socket in its /tmp: it cannot be closed",
                );
                return Ok(stream);
            }
            if window.cut_by().is_some() && patience.elapsed() > OPEN_TIME_ONCE_CUT {
                break;
            }
        }
        Err(Limitation::new(
            Code::NoProfilingPort,
            "SIGQUIT started no attach listener; it may have printed its threads to its own output instead",
            "look for that dump in its log, and give it to `monitor replay`",
        ))
    }
}

fn exchange(mut stream: UnixStream, command: &str, patience: &Window) -> Result<Vec<u8>, Limitation> {
    let broken = |error: io::Error| failed(format!("its attach socket failed: {error}"));
    stream.set_read_timeout(Some(POLL * 4)).map_err(broken)?;
    send(&stream, command.as_bytes(), SendFlags::NOSIGNAL).map_err(|error| broken(error.into()))?;
    let (mut reply, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
    while patience.is_open() {
        match stream.read(&mut chunk) {
            Ok(0) => return Ok(reply),
            Ok(_) if reply.len() > LARGEST_REPLY => {
                return Err(failed(format!("its reply is over the limit of {} MiB", LARGEST_REPLY >> 20)));
            }
            Ok(length) => reply.extend_from_slice(&chunk[..length]),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(broken(error)),
        }
    }
    Err(late(patience))
}

fn failed(message: String) -> Limitation {
    Limitation::new(Code::ProfilerFailed, message, "run it again")
}

fn late(patience: &Window) -> Limitation {
    let timeout = || {
        let message = format!("it did not answer on its attach socket in {} s", REPLY_TIME.as_secs());
        Limitation::new(Code::Timeout, message, "it may be stopped or in a long collection; run it again")
    };
    patience.cut_by().map_or_else(timeout, |cut| cut.limitation(patience.elapsed()))
}

fn unreachable(error: io::Error) -> Limitation {
    let (code, recovery) = match error.kind() {
        ErrorKind::InvalidData => (Code::PortNotOwned, "remove that file, or give the JVM a /tmp of its own"),
        ErrorKind::PermissionDenied => {
            (Code::PermissionDenied, "run monitor as its user or with sudo, and let it write to its /tmp")
        }
        ErrorKind::WouldBlock => (Code::Timeout, "its listener is busy or stopped; run it again"),
        _ => (Code::NoProfilingPort, "give it a /tmp that it can write to"),
    };
    Limitation::new(code, format!("it cannot be attached to: {error}"), recovery)
}
