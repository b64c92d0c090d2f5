//! One process in full.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Deployment;

/// A process's arguments, joined by spaces. They can hold secrets, so they can be searched, but neither
/// serialised nor printed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CommandLine(String);

impl CommandLine {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text, to match against. Never store or show it.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CommandLine(..)")
    }
}

/// A process with its executable and folder.
// The fields after `cwd` serve rules on the same machine, and are never serialised.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessDetails {
    /// Its pid.
    pub pid: u32,
    /// The kernel's name for it.
    pub name: String,
    /// Its script, unit and container.
    #[serde(flatten)]
    pub deployment: Deployment,
    /// Its CPU use over the interval; 100 is one core. Left out if the call was interrupted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<f64>,
    /// Its resident memory.
    pub mem_bytes: u64,
    /// `Run`, `Sleep`, `UninterruptibleDiskSleep`, `Idle`, `Stop`, `Tracing`, `Zombie` or `Unknown`.
    pub state: String,
    /// Its real uid, or `?`.
    pub user: String,
    /// Its first argument alone. Empty for a kernel thread or a zombie, and `?` when unreadable.
    pub cmd: String,
    /// Its executable, or `?`.
    pub exe: String,
    /// Its parent's pid.
    pub ppid: Option<u32>,
    /// Its threads, where the system says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// Its age in seconds.
    pub run_time: u64,
    /// Its working folder, or `?`.
    pub cwd: String,
    /// Its state as the letter that `ps` shows.
    #[serde(skip)]
    pub state_letter: char,
    /// Its real user.
    #[serde(skip)]
    pub uid: Option<u32>,
    /// The user whose rights it has.
    #[serde(skip)]
    pub effective_uid: Option<u32>,
    /// Its open files and sockets.
    #[serde(skip)]
    pub descriptors: Option<u32>,
    /// The CPU time that it has used since it started.
    #[serde(skip)]
    pub cpu_seconds: f64,
    /// Its memory as a share of all, or of the limit that monitor runs under.
    #[serde(skip)]
    pub memory_percent: Option<f64>,
    /// Whether it is a kernel thread.
    #[serde(skip)]
    pub is_kernel: bool,
    /// Whether it has exited and waits for its parent.
    #[serde(skip)]
    pub is_zombie: bool,
    /// All its arguments.
    #[serde(skip)]
    pub command_line: CommandLine,
}

impl ProcessDetails {
    /// What stands in a text field that could not be read.
    pub const UNREADABLE: &str = "?";
}
