//! "Could not", as data.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stable name for a kind of limitation. Programs branch on this, never on the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The target exited during the run.
    TargetExited,
    /// The run was interrupted.
    Interrupted,
    /// The target did nothing that could be sampled.
    TargetIdle,
    /// The target's runtime is reachable, but does not run the commands that it is sent.
    Unresponsive,
    /// A step or a tool did not answer in time.
    Timeout,
    /// The operating system refused.
    PermissionDenied,
    /// More could be seen with `--attach`.
    AttachRequired,
    /// A probe would have paused the target for longer than is allowed.
    OverBudget,
    /// The target has no port that a profiler could use.
    NoProfilingPort,
    /// A port could not be proven to be the target's.
    PortNotOwned,
    /// A profiler was reached, and failed.
    ProfilerFailed,
    /// This platform, runtime or version cannot do it.
    Unsupported,
    /// The capture was empty or could not be decoded.
    BadCapture,
    /// Code has no symbols or no line information.
    MissingSymbols,
    /// Some samples were dropped.
    LostSamples,
    /// The source is not on this machine, or cannot be read.
    SourceUnavailable,
    /// The step had nothing to work on.
    NothingToDo,
    /// The user turned the step off.
    Disabled,
    /// An optional companion tool is not installed.
    CompanionMissing,
    /// A companion has no index of the codebase.
    IndexMissing,
    /// A companion's index is older than the code.
    IndexStale,
    /// A companion or recorder failed, or does not follow its contract.
    CompanionFailed,
    /// Evidence or an occurrence could not be stored.
    StoreFailed,
    /// A fault in monitor itself.
    Internal,
    /// A code that a later version wrote.
    #[serde(other)]
    Other,
}

/// What could not be observed or done, why, and what would help.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Limitation {
    /// The kind of limitation.
    #[serde(rename = "limitation_code")]
    pub code: Code,
    /// What happened.
    #[serde(rename = "limitation")]
    pub message: String,
    /// What to do about it.
    pub recovery: String,
}

impl Limitation {
    /// Both texts start in lower case and have no full stop, so that they can be joined.
    pub fn new(code: Code, message: impl Into<String>, recovery: impl Into<String>) -> Self {
        Self { code, message: message.into(), recovery: recovery.into() }
    }

    /// This limitation followed by another. The code stays the first one's.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        for (text, more) in [(&mut self.message, &other.message), (&mut self.recovery, &other.recovery)] {
            if !text.contains(more.as_str()) {
                *text = if text.is_empty() { more.clone() } else { format!("{text}; {more}") };
            }
        }
        self
    }

    /// All of them as one, or `None` when there are none.
    pub fn join(limitations: impl IntoIterator<Item = Self>) -> Option<Self> {
        limitations.into_iter().reduce(|first, next| first.and(&next))
    }
}

impl fmt::Display for Limitation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.recovery)
    }
}

impl std::error::Error for Limitation {}
