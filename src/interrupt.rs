//! Turns a signal into the end of a window, so that the target is put back and the report is still made.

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
    let hangup = (!is_under_nohup()).then_some(SIGHUP);
    let (run, mut signals) = (Window::endless(), Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?);
    let cut = run.clone();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        signals.forever().take(INSISTENT).for_each(|_| cut.cut(Cut::Interrupted));
        std::process::exit(INTERRUPTED);
    })?;
    Ok(run)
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
