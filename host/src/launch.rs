//! A command that monitor starts, and ends again.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use monitor_model::{CommandEnding, Window};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::{Process, descendants, list_processes, platform};

const GRACE: Duration = Duration::from_secs(2);

/// A running command. Dropping it ends the command and everything that it started.
#[derive(Debug)]
pub struct Launched {
    child: Child,
    started: Instant,
}

impl Launched {
    /// Starts `program`. Its output goes to monitor's stderr, so that stdout holds the report alone.
    pub fn start(program: &OsString, arguments: &[OsString]) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stdout(io::stderr()).process_group(0);
        #[cfg(target_os = "linux")]
        crate::linux::end_with_monitor(&mut command);
        Ok(Self { child: command.spawn()?, started: Instant::now() })
    }

    /// The command's pid.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// How the command ended, if it has. It stays uncollected, so that its group's id cannot be reused.
    pub fn ending(&self) -> Option<CommandEnding> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(Pid::from_child(&self.child)), options).ok()??;
        Some(CommandEnding { exit_status: status.exit_status(), signal: status.terminating_signal() })
    }

    /// The same, once it has ended or `window` has.
    pub fn wait(&self, window: &Window) -> Option<CommandEnding> {
        if let Ok(process) = Process::open(self.pid()) {
            process.wait_for_exit(window);
        }
        self.ending()
    }

    /// How long ago it was started.
    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        let (group, all) = (Pid::from_child(&self.child), list_processes());
        let in_group = |pid| platform::process_group(pid) == Some(self.pid());
        // The group has the orphans, and the descendants have those that left the group.
        let members =
            all.iter().map(|process| process.pid).filter(|pid| *pid == self.pid() || in_group(*pid));
        let pids: BTreeSet<u32> =
            members.chain(descendants(self.pid(), &all).iter().map(|process| process.pid)).collect();
        let family: Vec<Process> = pids.into_iter().filter_map(|pid| Process::open(pid).ok()).collect();
        for signal in [Signal::TERM, Signal::KILL] {
            let _ = kill_process_group(group, signal);
            let grace = Window::of(GRACE);
            // Many programs take a second SIGTERM as the order to quit without cleaning up.
            for process in family.iter().filter(|process| !in_group(process.pid())) {
                let _ = process.signal(signal);
            }
            for process in &family {
                process.wait_for_exit(&grace);
            }
        }
        let _ = self.child.try_wait();
    }
}
