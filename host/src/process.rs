//! A target: a pid and its start time.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{Files, Window, printable};

use crate::{ProcessSummary, Signal, platform};

const EXIT_POLL: Duration = Duration::from_millis(25);

/// Why a pid cannot be a target.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    /// No process has this pid.
    #[error("there is no process {0}; it may have exited, and `monitor ps` lists those that run")]
    NotFound(u32),
    /// The id is a thread's.
    #[error("{id} is a thread of process {pid}, not a process; use {pid}")]
    Thread {
        /// The id that was given.
        id: u32,
        /// The thread's process.
        pid: u32,
    },
    /// It has exited, and its parent has not collected it.
    #[error(
        "process {pid} ({name}) is a zombie: it has exited and runs no code; \
         look at its parent, {parent}, which has not collected it"
    )]
    Zombie {
        /// The zombie.
        pid: u32,
        /// Its name.
        name: String,
        /// Its parent.
        parent: u32,
    },
    /// The system does not let this user look inside it.
    #[error(
        "permission denied: process {pid} ({name}) belongs to {owner}; \
         run monitor as that user or with sudo (in a container, with CAP_SYS_PTRACE)"
    )]
    Denied {
        /// The process.
        pid: u32,
        /// Its name.
        name: String,
        /// Whose it is.
        owner: String,
    },
}

/// A process, known by its pid and its start time, so that a reused pid is a different one.
#[derive(Clone)]
pub struct Process {
    summary: ProcessSummary,
    files: Arc<dyn Files>,
}

impl std::fmt::Debug for Process {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.summary.fmt(f)
    }
}

impl Process {
    /// The living process that has `pid` now.
    pub fn open(pid: u32) -> Result<Self, ProcessError> {
        let summary = platform::summary(pid).ok_or(ProcessError::NotFound(pid))?;
        if let Some(leader) = platform::process_of_thread(pid) {
            return Err(ProcessError::Thread { id: pid, pid: leader });
        }
        if summary.is_zombie() {
            let name = printable(&summary.name).into_owned();
            return Err(ProcessError::Zombie { pid, name, parent: summary.parent });
        }
        Ok(Self { summary, files: platform::files(pid) })
    }

    /// Its pid on this machine.
    pub fn pid(&self) -> u32 {
        self.summary.pid
    }

    /// The kernel's name for it, when it was opened.
    pub fn name(&self) -> &str {
        &self.summary.name
    }

    /// Its state and counters when it was opened.
    pub fn summary(&self) -> &ProcessSummary {
        &self.summary
    }

    /// Its state and counters now, or `None` once it has exited.
    pub fn refresh(&self) -> Option<ProcessSummary> {
        platform::summary(self.pid()).filter(|now| now.started == self.summary.started && !now.is_zombie())
    }

    /// Whether it is still running. A zombie is not.
    pub fn is_alive(&self) -> bool {
        self.refresh().is_some()
    }

    /// Waits for it to exit, until the window ends. Returns whether it is gone.
    pub fn wait_for_exit(&self, window: &Window) -> bool {
        while self.is_alive() && window.wait(EXIT_POLL) {}
        !self.is_alive()
    }

    /// Fails when this user may not look inside it.
    pub fn check_access(&self) -> Result<(), ProcessError> {
        if platform::may_inspect(self.pid()) {
            return Ok(());
        }
        let owner = self.uid().map_or("another user".into(), |uid| format!("uid {uid}"));
        Err(ProcessError::Denied { pid: self.pid(), name: printable(self.name()).into_owned(), owner })
    }

    /// Its effective user.
    pub fn uid(&self) -> Option<u32> {
        platform::uid(self.pid())
    }

    /// The path of its executable, in its own root. The file may have been replaced since.
    pub fn executable(&self) -> Option<PathBuf> {
        platform::executable(self.pid())
    }

    /// The executable that it runs, even if that was deleted.
    pub fn open_executable(&self) -> io::Result<File> {
        platform::open_executable(self.pid())
    }

    /// Its working folder, in its own root.
    pub fn working_folder(&self) -> Option<PathBuf> {
        platform::working_folder(self.pid())
    }

    /// Its arguments. They can hold secrets: read them, and never store or show them.
    pub fn arguments(&self) -> Vec<OsString> {
        platform::arguments(self.pid())
    }

    /// One variable of the environment that it started with. Never store or show it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        platform::variable(self.pid(), name)
    }

    /// The files that it has open. Only Linux tells.
    pub fn open_files(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(format!("/proc/{}/fd", self.pid())).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.path().read_link().ok()).filter(|path| path.is_absolute()).collect()
    }

    /// The files whose code it has mapped, in its own root.
    pub fn libraries(&self) -> Vec<PathBuf> {
        platform::libraries(self.pid())
    }

    /// Its file system, with its rights.
    pub fn files(&self) -> Arc<dyn Files> {
        Arc::clone(&self.files)
    }

    /// Whether a path means the same to it as to monitor.
    pub fn shares_our_root(&self) -> bool {
        platform::shares_our_root(self.pid())
    }

    /// Whether it has a handler for `signal`. Most signals kill a process that has none.
    pub fn catches(&self, signal: Signal) -> bool {
        platform::catches(self.pid(), signal)
    }

    /// Sends a signal to this very process, never to a later owner of its pid, and never to a protected one.
    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        if let Some(protection) = self.protection() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, protection.to_string()));
        }
        platform::signal(self, signal)
    }
}

/// `pid` as the system takes it. 0 and numbers that would turn negative mean groups, and are refused.
pub(crate) fn system_pid(pid: u32) -> io::Result<rustix::process::Pid> {
    i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw).ok_or(rustix::io::Errno::SRCH.into())
}
