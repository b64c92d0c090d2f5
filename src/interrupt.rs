//! Turns Ctrl-C into the end of a window, so that the target is put back and the report is still made.

use anyhow::Result;
use monitor_model::{Cut, Window};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Putting the target back takes a moment, so an impatient second signal is ignored. This many end monitor.
const INSISTENT: usize = 4;
const INTERRUPTED: i32 = 130;

/// A window that a signal cuts.
pub(crate) fn interruptible() -> Result<Window> {
    let (run, mut signals) = (Window::endless(), Signals::new([SIGINT, SIGTERM, SIGHUP])?);
    let cut = run.clone();
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        signals.forever().take(INSISTENT).for_each(|_| cut.cut(Cut::Interrupted));
        std::process::exit(INTERRUPTED);
    })?;
    Ok(run)
}
