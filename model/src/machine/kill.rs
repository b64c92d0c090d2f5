//! What came of a request to end processes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ProcessRow;

/// What was seen of a process after the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum KillOutcome {
    /// It is gone, or a zombie.
    Terminated,
    /// It still runs.
    StillRunning,
    /// There was no such process, or it can no longer be seen.
    Unknown,
}

/// What came of one pid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KillResult {
    /// The pid that was given.
    pub pid: u32,
    /// Whether the process was seen to be gone.
    pub killed: bool,
    /// What was seen.
    pub outcome: KillOutcome,
    /// The signal that was asked for: `SIGTERM` or `SIGKILL`.
    pub signal: String,
    /// How long it was watched after the signal.
    pub waited_ms: u64,
    /// Why no signal was sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What to do about a process that is still there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_action: Option<String>,
}

/// The check that comes before any signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KillSafety {
    /// The processes that the pids named.
    pub processes: Vec<ProcessRow>,
    /// Whether any is protected.
    pub has_protected: bool,
    /// Whether any is system-owned, or of an owner that cannot be read.
    pub has_system: bool,
    /// One line for each that may not be ended.
    pub safety_warnings: Vec<String>,
}

/// What came of the whole list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KillReport {
    /// Whether every process was seen to be gone.
    pub killed: bool,
    /// One for each distinct pid, in the order given; none when refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<KillResult>,
    /// Whether the list was refused, and nothing signalled.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// Why it was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Of a refusal: whether a process is protected, and not only system-owned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protected: Option<bool>,
    /// Of a refusal: one line for each process that caused it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub safety_warnings: Vec<String>,
    /// The check that came first.
    pub safety: KillSafety,
}

impl KillReport {
    /// The `reason` of a refusal.
    pub const REFUSAL: &str =
        "refused: target is a protected or system-owned process; this tool cannot terminate it";
}

impl KillResult {
    /// What became of the process, and what to do next.
    pub fn describe(&self) -> String {
        let seen = self.error.clone().unwrap_or_else(|| match self.outcome {
            KillOutcome::Terminated => format!("ended after {}", self.signal),
            KillOutcome::StillRunning => format!("still running after {}", self.signal),
            KillOutcome::Unknown => format!("was sent {}", self.signal),
        });
        self.next_action.as_ref().map_or(seen.clone(), |action| format!("{seen}: {action}"))
    }
}
