//! Reads a running program's two streams without ever blocking on them.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use monitor_model::{Code, Cut, Limitation, Window, clip, printable};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::group::Group;

/// A program that writes more than this to either stream is ended.
pub(super) const STREAM_LIMIT: usize = 32 << 20;
/// How much of the start of stderr is kept.
pub(super) const STDERR_KEPT: usize = 64 << 10;
/// How soon an exit or a cut is noticed while the program is silent.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// What a program left when it exited.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Output {
    /// The status and the start of stderr, to follow "failed with".
    pub(crate) fn complaint(&self) -> String {
        // The usage text that follows an error helps nobody here.
        let said = excerpt(self.stderr.split("\nUsage:").next().unwrap_or_default());
        if said.is_empty() { self.status.to_string() } else { format!("{} ({said})", self.status) }
    }
}

/// A program's words as one short line that is safe to show.
pub(crate) fn excerpt(text: &str) -> String {
    let words = clip(text, 2000).split_whitespace().collect::<Vec<_>>().join(" ");
    clip(&printable(&words), 300).into_owned()
}

/// Why a program was not heard to its end. The text follows the program's name.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("did not answer within {:.1} s", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("was stopped early")]
    Cut(Cut, Duration),
    #[error("wrote more than {} MiB and was stopped", STREAM_LIMIT >> 20)]
    Overflow,
}

impl RunError {
    pub(super) fn ended(window: &Window) -> Self {
        window.cut_by().map_or(Self::Timeout(window.length()), |cut| Self::Cut(cut, window.elapsed()))
    }

    /// As a limitation of `call`. Whatever is neither a timeout nor a cut gets the code `failed`.
    pub(crate) fn limitation(&self, call: &str, failed: Code, recovery: impl Into<String>) -> Limitation {
        let code = match self {
            Self::Cut(cut, elapsed) => return cut.limitation(*elapsed),
            Self::Timeout(_) => Code::Timeout,
            Self::Io(_) | Self::Overflow => failed,
        };
        Limitation::new(code, format!("{call} {self}"), recovery)
    }
}

#[derive(Debug)]
struct Stream {
    pipe: Option<PipeReader>,
    kept: Vec<u8>,
    keep: usize,
    total: usize,
}

impl Stream {
    fn new(pipe: PipeReader, keep: usize) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&pipe, true)?;
        Ok(Self { pipe: Some(pipe), kept: Vec::new(), keep, total: 0 })
    }

    /// Takes what is in the pipe now.
    fn drain(&mut self) -> Result<(), RunError> {
        let mut chunk = [0; 16 << 10];
        while let Some(pipe) = &mut self.pipe {
            match pipe.read(&mut chunk) {
                Ok(0) => self.pipe = None,
                Ok(length) => {
                    self.total += length;
                    if self.total > STREAM_LIMIT {
                        return Err(RunError::Overflow);
                    }
                    self.kept.extend_from_slice(&chunk[..length.min(self.keep - self.kept.len())]);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }
}

/// A program that was started. Dropping it kills its whole process group.
#[derive(Debug)]
pub(crate) struct Running {
    group: Group,
    stdout: Stream,
    stderr: Stream,
}

impl Running {
    pub(super) fn start(mut command: Command) -> Result<Self, RunError> {
        let ((stdout, their_stdout), (stderr, their_stderr)) = (io::pipe()?, io::pipe()?);
        let (stdout, stderr) = (Stream::new(stdout, STREAM_LIMIT)?, Stream::new(stderr, STDERR_KEPT)?);
        command.stdin(Stdio::null()).stdout(their_stdout).stderr(their_stderr);
        Ok(Self { group: Group::spawn(command)?, stdout, stderr })
    }

    /// Reads until the program exits, the window ends or stdout is `enough`. Returns the status if it exited.
    pub(crate) fn read_until(
        &mut self,
        window: &Window,
        enough: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<ExitStatus>, RunError> {
        loop {
            // The exit ends the wait, not the end of the pipes, which a descendant may hold open. It is
            // checked first, so that all that was written before it is read.
            let status = self.group.program.try_wait()?;
            self.stdout.drain()?;
            self.stderr.drain()?;
            if status.is_some() || !window.is_open() || enough(&self.stdout.kept) {
                return Ok(status);
            }
            let open = [&self.stdout.pipe, &self.stderr.pipe].into_iter().flatten();
            let mut open: Vec<_> = open.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
            match poll(&mut open, Some(&TICK)) {
                Ok(_) | Err(rustix::io::Errno::INTR) => {}
                Err(error) => return Err(RunError::Io(error.into())),
            }
        }
    }

    /// Sends what Ctrl-C would, for a program that then completes its output.
    pub(crate) fn interrupt(&mut self) {
        // Until it is reaped, its pid cannot be another's.
        if matches!(self.group.program.try_wait(), Ok(None)) {
            let _ = kill_process(Pid::from_child(&self.group.program), Signal::INT);
        }
    }

    /// Reads until the program exits, or kills it when the window ends.
    pub(crate) fn finish(mut self, window: &Window) -> Result<Output, RunError> {
        let status = self.read_until(window, |_| false)?.ok_or_else(|| RunError::ended(window))?;
        let stderr = String::from_utf8_lossy(&self.stderr.kept).into_owned();
        Ok(Output { status, stdout: self.stdout.kept, stderr })
    }
}
