//! Turns a signal into the end of a window, so that the target is put back and the report is still made.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use monitor_feed::Cancel;
use monitor_model::{Cut, Window};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Putting the target back takes a moment, so an impatient second signal is ignored. This many end monitor.
const INSISTENT: usize = 4;
const INTERRUPTED: i32 = 130;
/// After a signal, how long a command of the feed may take to end by itself.
const GRACE: Duration = Duration::from_secs(10);

/// A window that a signal cuts.
pub(crate) fn interruptible() -> Result<Window> {
    Ok(Turns::new()?.all)
}

/// Windows of which Ctrl-C cuts only the latest. Any other signal cuts them all.
pub(crate) struct Turns {
    all: Window,
    latest: Arc<Mutex<Window>>,
}

impl Turns {
    pub(crate) fn new() -> Result<Self> {
        let hangup = (!is_under_nohup()).then_some(SIGHUP);
        let (mut signals, all) =
            (Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?, Window::endless());
        let turns = Self { latest: Arc::new(Mutex::new(all.clone())), all: all.clone() };
        let latest = Arc::clone(&turns.latest);
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            let mut unheeded = 0;
            for signal in signals.forever() {
                let latest = latest.lock().unwrap_or_else(PoisonError::into_inner);
                unheeded = if latest.is_open() { 1 } else { unheeded + 1 };
                if unheeded == INSISTENT {
                    std::process::exit(INTERRUPTED);
                }
                if signal == SIGINT { &latest } else { &all }.cut(Cut::Interrupted);
            }
        })?;
        Ok(turns)
    }

    pub(crate) fn next(&self) -> Window {
        let next = self.all.dependant(Duration::MAX);
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = next.clone();
        next
    }
}

/// For the feed, which has no target to put back: given by Ctrl-C or SIGTERM.
pub(crate) fn stop_signal() -> Result<Cancel> {
    let (stop, mut signals) = (Cancel::new(), Signals::new([SIGINT, SIGTERM])?);
    let theirs = stop.clone();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        let signal = signals.forever().next().unwrap_or(SIGTERM);
        theirs.cancel();
        // A write to a pipe that nobody reads cannot be cancelled.
        std::thread::sleep(GRACE);
        std::process::exit(128 + signal);
    })?;
    Ok(stop)
}

/// A handler for SIGHUP would undo `nohup`, which has it ignored.
#[allow(unsafe_code, reason = "no safe wrapper reads a signal's disposition")]
fn is_under_nohup() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a call without a new action only writes the old one to it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
