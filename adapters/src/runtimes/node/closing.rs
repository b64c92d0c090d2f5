//! Closing an inspector that monitor opened, however monitor ends.
//!
//! Every run that uses an inspector holds a shared lock on the target's folder in `/proc`, so that one run's end does
//! not cut off another.

use std::fs::File;
use std::io::{self, Read};
use std::process::Stdio;
use std::time::Duration;

use monitor_host::Process;
use monitor_model::{ProcessKey, Window};

use super::signalled::Signalled;
use super::{opened, port};
use crate::runtimes::guard::{GUARD_PATIENCE, Guard, await_end_of};

/// The hidden command that runs [`close_inspector`]. It takes a pid and a start time.
pub const CLOSE_INSPECTOR_COMMAND: &str = "close-inspector";
const POLL: Duration = Duration::from_millis(100);

pub(super) fn guard(process: &Process) -> io::Result<Guard> {
    let ProcessKey { pid, started } = process.summary().key();
    Guard::start(&[CLOSE_INSPECTOR_COMMAND, &pid.to_string(), &started.to_string()], Stdio::null())
}

/// A run's claim on a target's inspector. Where there is no `/proc`, runs do not know of each other.
pub(super) struct Claim(Option<File>);

impl Claim {
    /// Waits a moment for a run that is just closing the inspector.
    pub(super) fn shared(process: &Process) -> Self {
        let (claim, patience) = (Self::of(process), Window::of(opened::CLOSE_TIME));
        while claim
            .0
            .as_ref()
            .is_some_and(|file| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
            && patience.wait(POLL / 10)
        {}
        claim
    }

    /// `None` while another run has a claim.
    pub(super) fn sole(process: &Process) -> Option<Self> {
        Some(Self::of(process)).filter(|claim| {
            !claim
                .0
                .as_ref()
                .is_some_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
        })
    }

    fn of(process: &Process) -> Self {
        Self(File::open(format!("/proc/{}", process.pid())).ok())
    }
}

/// Once `monitor` has ended, closes the inspector of that process: at once, or when it has opened and is free.
pub fn close_inspector(key: ProcessKey, monitor: impl Read) {
    await_end_of(monitor);
    let Some(process) = Process::open(key.pid).ok().filter(|process| process.summary().key() == key) else {
        return;
    };
    let (patience, signalled) = (Window::of(GUARD_PATIENCE), Signalled::of(&process));
    // What has not opened soon after the main thread was free to open it never will.
    let close = |grace: Duration| {
        let mut since_it_could_open: Option<Window> = None;
        while process.is_alive() && patience.is_open() {
            match port::find(&process) {
                Some(listener)
                    if Claim::sole(&process).is_some_and(|_claim| opened::close(&process, &listener)) =>
                {
                    return;
                }
                Some(_) => since_it_could_open = Some(Window::of(Duration::ZERO)),
                None if since_it_could_open.as_ref().is_some_and(|window| !window.is_open()) => return,
                None if since_it_could_open.is_none() && signalled.is_awake() => {
                    since_it_could_open = Some(Window::of(grace))
                }
                None => {}
            }
            patience.wait(POLL);
        }
    };
    close(opened::OPEN_TIME);
    // Meanwhile it is left alone, since someone may well want a debugger in a loop that is stuck.
    while !signalled.has_turned() && process.is_alive() && patience.wait(POLL / 5) {}
    close(5 * POLL);
}
