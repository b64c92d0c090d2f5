//! This side of a call: one connection, one request, one answer.

use std::io::BufReader;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use monitor_adapters::ssh::{Failure, Login, Session};
use monitor_config::{Paths, Server};
use monitor_model::{Voice, Window, bytes_text, clip};
use serde::Serialize;

use super::error::words;
use super::wire::{self, Answer, Call, Greeting, PROTOCOL, Reply, Unread};
use super::{FAR_SIDE_COMMAND, RemoteError, RemoteProblem, Served, push};
use crate::operations::Operation;
use crate::{Error, ErrorKind};

/// What an operation may take beyond its window: more than the deadlines of all the steps together.
const OVERRUN: Duration = Duration::from_secs(120);
/// A file has this long, and a second more for each [`SLOWEST_RATE`] bytes.
const TRANSFER_TIME: Duration = Duration::from_secs(30);
const SLOWEST_RATE: u64 = 128 << 10;
const MAX_DETAIL_BYTES: usize = 16 << 10;
const VERSION_LENGTH: usize = 40;

/// A server that is not this machine.
#[derive(Clone, Debug)]
pub struct Link {
    /// What the caller calls it.
    pub(super) name: String,
    /// The host of its occurrences, which is the same whoever logs in.
    pub(super) host: String,
    pub(super) server: Server,
    pub(super) voice: Voice,
    /// Whether an earlier call had to push.
    pub(super) lacks_monitor: Arc<AtomicBool>,
}

impl Link {
    pub(super) fn error(&self, problem: RemoteProblem) -> Error {
        let Server { host, port, .. } = &self.server;
        let address = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
        Box::new(RemoteError { server: self.name.clone(), address, problem }).into()
    }

    pub(crate) fn bad_answer(&self, why: impl ToString) -> Error {
        self.error(RemoteProblem::BadAnswer(words(&why.to_string())))
    }

    /// Runs an operation there. Returns its result, and the file that came with it.
    pub(crate) fn perform<O: Operation>(
        &self,
        operation: &O,
        run: &Window,
    ) -> Result<(O::Output, Vec<u8>), Error> {
        let Answer { result, attachment } = self.call(O::NAME, operation, operation.length(), run)?;
        Ok((serde_json::from_value(result).map_err(|error| self.bad_answer(error))?, attachment))
    }

    /// Runs an operation that watches for `window`. Cutting `run` cuts it there, and its answer still comes.
    pub(super) fn call<R: Served + Serialize>(
        &self,
        operation: &str,
        request: &R,
        window: Duration,
        run: &Window,
    ) -> Result<Answer, Error> {
        // A front-end asks for an operation that acts only once the user has agreed to it.
        let call = serde_json::to_value(request)
            .and_then(|request| {
                serde_json::to_vec(&Call {
                    protocol: PROTOCOL,
                    operation: operation.into(),
                    confirm: R::ACTS,
                    voice: self.voice.clone(),
                    request,
                })
            })
            .map_err(|error| Error::InvalidArgument(format!("this cannot be sent to a server: {error}")))?;
        if call.len() as u64 >= wire::MAX_REQUEST_BYTES {
            let limit = bytes_text(wire::MAX_REQUEST_BYTES as f64);
            return Err(Error::InvalidArgument(format!(
                "a request to a server may take {limit}; ask for less"
            )));
        }
        let attempt = || {
            let (mut session, version) = self.connect(run)?;
            let unsent = |error: std::io::Error| RemoteProblem::Dropped(error.to_string());
            session.get_mut().send([&call[..], b"\n"].concat()).map_err(unsent)?;
            receive(&mut session, window.saturating_add(OVERRUN), &version)
        };
        let answer = match attempt() {
            // The one that is installed has done nothing with a request that it does not know.
            Err(RemoteProblem::TooOld(_))
                if self.server.push && !self.lacks_monitor.swap(true, Ordering::Relaxed) =>
            {
                attempt()
            }
            answer => answer,
        };
        answer.map_err(|mut problem| {
            if let RemoteProblem::Failed { message, kind: ErrorKind::NotFound, .. } = &mut problem {
                // Followed here as it stands, its advice would look at the wrong machine.
                message.push_str(&format!(" (with --server {})", self.name));
            }
            self.error(problem)
        })
    }

    /// A session with a monitor that speaks this protocol, and that monitor's version.
    fn connect(&self, run: &Window) -> Result<(BufReader<Session>, String), RemoteProblem> {
        use RemoteProblem::{NoMonitor, SudoAsks, SudoRefuses, TooNew, TooOld};
        if !self.lacks_monitor.load(Ordering::Relaxed) {
            match self.start(false, run) {
                // sudo may allow the copy's folder, and not the usual path.
                Err(NoMonitor { .. } | TooOld(_) | TooNew(_) | SudoAsks(_) | SudoRefuses(_))
                    if self.server.push => {}
                installed => return installed,
            }
        }
        self.start(true, run).inspect(|_| self.lacks_monitor.store(true, Ordering::Relaxed))
    }

    /// Starts the server's own monitor, or a copy of ours.
    fn start(&self, pushes: bool, run: &Window) -> Result<(BufReader<Session>, String), RemoteProblem> {
        let Server { host, user, port, key, bin, sudo, .. } = &self.server;
        let config =
            std::env::var_os("MONITOR_SSH_CONFIG").filter(|path| !path.is_empty()).map(PathBuf::from);
        let spare = Paths::from(|name| std::env::var_os(name)).state("known_hosts").ok();
        let login = Login {
            host,
            user: user.as_deref(),
            port: *port,
            key: key.as_deref(),
            config: config.as_deref(),
            spare_known_hosts: spare.as_deref(),
            compresses: pushes,
        };
        let failed = |failure: Failure| match failure {
            Failure::NoProgram(said) | Failure::Exited(said) if pushes => RemoteProblem::NotPushed(format!(
                "the copy does not start: {said}; push the static binary, to a cache that is not mounted noexec"
            )),
            failure => RemoteProblem::before_greeting(failure, bin),
        };
        // sudo's refusals are told apart by their words.
        let (script, before) =
            (push::script(), if *sudo { &["env", "LC_ALL=C", "sudo", "-n", "--"][..] } else { &[] });
        let command = match pushes {
            true => [&["sh", "-c", &script, "sh"], before].concat(),
            false => [before, &[bin, FAR_SIDE_COMMAND]].concat(),
        };
        let mut session = BufReader::new(Session::open(&login, &command, run).map_err(failed)?);
        if pushes {
            push::deliver(&mut session, run)?;
        }
        let greeting = wire::read_marked::<Greeting>(&mut session, wire::MAX_GREETING_BYTES);
        if run.cut_by().is_some() {
            return Err(RemoteProblem::Interrupted);
        }
        let greeting = greeting.map_err(|unread| match unread {
            Unread::Ended => failed(session.get_mut().failure()),
            unread => problem(unread, session.get_mut(), "start monitor"),
        })?;
        let version = words(&clip(&greeting.version, VERSION_LENGTH));
        match greeting.protocol {
            PROTOCOL => Ok((session, version)),
            ..PROTOCOL => Err(RemoteProblem::TooOld(format!("version {version}"))),
            _ => Err(RemoteProblem::TooNew(version)),
        }
    }
}

fn receive(session: &mut BufReader<Session>, time: Duration, version: &str) -> Result<Answer, RemoteProblem> {
    session.get_mut().read_within(Window::of(time));
    let reply = wire::read_marked(session, wire::MAX_REPLY_BYTES);
    match reply.map_err(|unread| problem(unread, session.get_mut(), "answer"))? {
        Reply::Done { result, attachment_bytes } => {
            session.get_mut().read_within(Window::of(transfer_time(attachment_bytes)));
            let attachment = wire::read_attachment(session, attachment_bytes)
                .map_err(|unread| problem(unread, session.get_mut(), "send its evidence"))?;
            Ok(Answer { result, attachment })
        }
        Reply::Failed { code, message, detail } => Err(RemoteProblem::Failed {
            kind: serde_json::from_value(*code).unwrap_or(ErrorKind::UpstreamError),
            message: words(&message),
            detail: if detail.to_string().len() <= MAX_DETAIL_BYTES { detail } else { Default::default() },
        }),
        Reply::Unsupported { why } => {
            Err(RemoteProblem::TooOld(format!("version {version}: {}", words(&why))))
        }
    }
}

pub(super) fn transfer_time(bytes: u64) -> Duration {
    TRANSFER_TIME.saturating_add(Duration::from_secs(bytes / SLOWEST_RATE))
}

/// `what` is what the server was to do.
pub(super) fn problem(unread: Unread, session: &mut Session, what: &'static str) -> RemoteProblem {
    match unread {
        Unread::Ended => RemoteProblem::Dropped(session.failure().words().into()),
        Unread::TimedOut => RemoteProblem::Timeout { what, seconds: session.window().length().as_secs() },
        Unread::TooLong(limit) => {
            RemoteProblem::BadAnswer(format!("it is over {}", bytes_text(limit as f64)))
        }
        Unread::Garbled(why) => RemoteProblem::BadAnswer(words(&why)),
    }
}
