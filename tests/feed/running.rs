//! A command that keeps running, and the lines that it prints.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use crate::server::DEADLINE;

/// It gets SIGKILL when this is dropped.
pub(crate) struct Running {
    pub(crate) child: Child,
    stdout: Mutex<Receiver<String>>,
    stderr: Mutex<Receiver<String>>,
}

fn lines_of(pipe: impl Read + Send + 'static) -> Mutex<Receiver<String>> {
    let (send, lines) = channel();
    thread::spawn(move || {
        BufReader::new(pipe).lines().map_while(Result::ok).try_for_each(|it| send.send(it))
    });
    Mutex::new(lines)
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) =
            (lines_of(child.stdout.take().unwrap()), lines_of(child.stderr.take().unwrap()));
        Self { child, stdout, stderr }
    }

    /// The next line, apart from a watcher's sign of life.
    #[track_caller]
    pub(crate) fn line(&self) -> String {
        loop {
            match self.stdout.lock().unwrap().recv_timeout(DEADLINE) {
                Ok(line) if line.starts_with("HEAD ") => {}
                Ok(line) => return line,
                Err(cause) => panic!("no line came ({cause}); stderr: {}", self.warning()),
            }
        }
    }

    /// The next line on stderr.
    #[track_caller]
    pub(crate) fn warning(&self) -> String {
        self.stderr.lock().unwrap().recv_timeout(DEADLINE).unwrap_or_default()
    }

    pub(crate) fn terminate(mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// One field of an `OBS` line.
#[track_caller]
pub(crate) fn field<'a>(line: &'a str, name: &str) -> &'a str {
    let found = line.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    found.unwrap_or_else(|| panic!("no {name} in {line}"))
}
