//! A second process of monitor's, which puts something back however the first ends.
//!
//! It goes to work at the end of a pipe that only monitor holds.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use monitor_model::Window;

/// Longer than any window.
pub(crate) const GUARD_PATIENCE: Duration = Duration::from_secs(2 * 3600);

/// Dropping it sets it to work.
pub(crate) struct Guard(Option<Child>);

impl Guard {
    /// Starts one of monitor's hidden commands.
    pub(crate) fn start(arguments: &[&str], stdout: Stdio) -> io::Result<Self> {
        // That link still leads to monitor after an upgrade has replaced its file.
        let program =
            if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        // In a group of its own, it does not get the signals that a terminal or `timeout` sends to monitor's.
        command.arg0("monitor").args(arguments).process_group(0).current_dir("/");
        command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::null()).spawn().map(Some).map(Self)
    }

    /// Ends it, with nothing done.
    pub(crate) fn dismiss(mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }

    /// Sets it to work, and waits for a while. After that it goes on alone.
    pub(crate) fn finish(mut self, patience: &Window) {
        let Some(child) = &mut self.0 else { return };
        drop(child.stdin.take());
        while matches!(child.try_wait(), Ok(None)) && patience.wait(Duration::from_millis(1)) {}
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            drop(child.stdin.take());
            let _ = std::thread::Builder::new().spawn(move || child.wait());
        }
    }
}

/// In a guard: returns once it is to go to work.
pub(crate) fn await_end_of(monitor: impl Read) {
    let _ = io::copy(&mut monitor.take(1), &mut io::sink());
}
