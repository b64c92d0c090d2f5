//! One remote program, spoken to through its standard streams. Every read has a deadline.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use monitor_model::{Cut, Window};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::arguments::{Route, remote_command};
use super::{CONNECT_TIME, Failure, Login};
use crate::Environment;

/// What authentication and the login shell's profile may take, once connected.
const LOGIN_TIME: Duration = Duration::from_secs(15);
/// How long ssh may take to exit once its streams are closed.
const EXIT_TIME: Duration = Duration::from_secs(2);
/// How much of the end of stderr is kept.
const STDERR_KEPT: usize = 16 << 10;
/// How soon a cut is noticed while the program is silent.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
const PAUSE: Duration = Duration::from_millis(2);

/// A running `ssh`. Reading gives the remote program's stdout, and fails with [`ErrorKind::TimedOut`] once
/// the current window is over. Dropping it ends the connection.
#[derive(Debug)]
pub struct Session {
    ssh: Child,
    stdout: ChildStdout,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    stderr_reader: Option<JoinHandle<()>>,
    reading: Window,
    /// The remote program's stdin is open for as long as this is.
    input: Window,
}

impl Session {
    /// Starts a command on a server. Reads are bounded by the time that a login may take, and by
    /// `run`. Cutting `run` also closes the program's stdin.
    pub fn open(login: &Login<'_>, words: &[&str], run: &Window) -> Result<Self, Failure> {
        let client = Environment::default().find("ssh").ok_or(Failure::NoClient)?;
        let route = Route::to(&client, login, run)?;
        let mut command = Command::new(client.path());
        command.args(&route.arguments).arg(remote_command(words));
        // In a group of its own, ssh outlives a Ctrl-C, and brings back what was captured until then. Should
        // monitor be killed, the end of stdin ends the remote program, and ssh with it.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let unstarted = |cause| Failure::Setup(format!("ssh could not be started: {cause}"));
        let mut ssh = command.spawn().map_err(unstarted)?;
        let (stdout, stderr) = ssh
            .stdout
            .take()
            .zip(ssh.stderr.take())
            .ok_or_else(|| unstarted(ErrorKind::BrokenPipe.into()))?;
        let mut session = Self {
            ssh,
            stdout,
            stderr: Arc::default(),
            stderr_reader: None,
            reading: run.dependant(CONNECT_TIME * (route.jumps as u32 + 1) + LOGIN_TIME),
            input: run.dependant(Duration::MAX),
        };
        let kept = Arc::clone(&session.stderr);
        session.stderr_reader =
            Some(Builder::new().spawn(move || keep_end(stderr, &kept)).map_err(unstarted)?);
        Ok(session)
    }

    /// Writes a part of the program's input, within the current window.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let stdin = self.ssh.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?;
        // A pipe that is ready takes this much without blocking.
        for chunk in bytes.chunks(rustix::pipe::PIPE_BUF) {
            wait_until_ready(PollFd::new(stdin, PollFlags::OUT), &self.reading)?;
            stdin.write_all(chunk)?;
        }
        Ok(())
    }

    /// Writes the rest of the program's input, in the background, and leaves its stdin open.
    pub fn send(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let (mut stdin, open) = (self.ssh.stdin.take().ok_or(ErrorKind::BrokenPipe)?, self.input.clone());
        // A write that fails shows as the end of the output.
        Builder::new().spawn(move || stdin.write_all(&bytes).is_ok() && open.wait(Duration::MAX)).map(drop)
    }

    /// The window of the reads that follow.
    pub fn read_within(&mut self, window: Window) {
        self.reading = window;
    }

    /// The window that bounds the reads now.
    pub fn window(&self) -> &Window {
        &self.reading
    }

    /// Why the output ended when more was expected.
    pub fn failure(&mut self) -> Failure {
        let status = self.close();
        // A shared connection's master may hold stderr open for good.
        let patience = Window::of(EXIT_TIME / 2);
        while self.stderr_reader.as_ref().is_some_and(|reader| !reader.is_finished()) && patience.wait(PAUSE)
        {
        }
        let mut stderr = self.stderr.lock().unwrap_or_else(PoisonError::into_inner);
        Failure::of(status, &String::from_utf8_lossy(stderr.make_contiguous()))
    }

    /// Closes stdin and reaps ssh. Returns its status, unless it had to be killed.
    fn close(&mut self) -> Option<i32> {
        self.input.cut(Cut::Interrupted);
        drop(self.ssh.stdin.take());
        let patience = Window::of(if self.reading.is_open() { EXIT_TIME } else { Duration::ZERO });
        while matches!(self.ssh.try_wait(), Ok(None)) {
            if !patience.wait(PAUSE) {
                // It is not reaped yet, so the id is still its own.
                let _ = kill_process_group(Pid::from_child(&self.ssh), Signal::KILL);
                break;
            }
        }
        self.ssh.wait().ok()?.code()
    }
}

impl Read for Session {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        wait_until_ready(PollFd::new(&self.stdout, PollFlags::IN), &self.reading)?;
        self.stdout.read(buffer)
    }
}

fn wait_until_ready(stream: PollFd<'_>, window: &Window) -> io::Result<()> {
    let mut streams = [stream];
    while window.is_open() {
        match poll(&mut streams, Some(&TICK)) {
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            ready => return Ok(ready.map(drop)?),
        }
    }
    Err(ErrorKind::TimedOut.into())
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}

fn keep_end(mut stderr: ChildStderr, kept: &Mutex<VecDeque<u8>>) {
    let mut chunk = [0; 4096];
    loop {
        match stderr.read(&mut chunk) {
            Ok(length @ 1..) => {
                let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
                kept.extend(&chunk[..length]);
                let excess = kept.len().saturating_sub(STDERR_KEPT);
                kept.drain(..excess);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
