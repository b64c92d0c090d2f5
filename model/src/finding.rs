//! What is wrong, and where.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the measurements show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Symptom {
    /// It burns CPU.
    Cpu,
    /// Its memory keeps growing.
    Memory,
    /// Threads or goroutines pile up.
    Tasks,
    /// Open files or sockets pile up.
    Descriptors,
    /// It is stuck.
    Blocked,
    /// It is healthy.
    None,
    /// Nothing could be observed.
    Unknown,
}

impl Symptom {
    /// The name that JSON and fingerprints use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Tasks => "tasks",
            Self::Descriptors => "descriptors",
            Self::Blocked => "blocked",
            Self::None => "none",
            Self::Unknown => "unknown",
        }
    }

    /// Whether something was found to be wrong.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::None | Self::Unknown)
    }
}

/// How far a finding can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    /// Few samples, or no clear lead.
    Low,
    /// Likely, and worth a second capture.
    Medium,
    /// Many samples and a clear lead.
    High,
}

impl Confidence {
    /// The name that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// How exactly a suspect is located.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// `line` is the line that was executing.
    Line,
    /// Only the function is known; `line`, if there is one, declares it.
    Function,
}

/// A function that a share of the cost is charged to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Suspect {
    /// The function.
    pub func: String,
    /// Its file, relative to the codebase where it lies inside it.
    pub file: Option<String>,
    /// Its heaviest line.
    pub line: Option<u32>,
    /// Its share of the cost, in percent.
    pub weight: f64,
    /// What `line` means.
    pub precision: Precision,
}

impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_place(f, &self.func, self.file.as_deref(), self.line)
    }
}

impl fmt::Display for CallStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_place(f, &self.func, self.file.as_deref(), self.line)
    }
}

fn write_place(f: &mut fmt::Formatter<'_>, func: &str, file: Option<&str>, line: Option<u32>) -> fmt::Result {
    match (file, line) {
        (Some(file), Some(line)) => write!(f, "{func} ({file}:{line})"),
        (Some(file), None) => write!(f, "{func} ({file})"),
        (None, _) => f.write_str(func),
    }
}

/// One call on the way to, or under, the culprit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CallStep {
    /// The function.
    pub func: String,
    /// Its file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line of the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Whether this is the user's own code.
    pub own: bool,
}

/// A well-known trap, and the usual way out of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Advice {
    /// What the code fell into.
    pub trap: String,
    /// What usually fixes it.
    pub fix: String,
}

/// The answer of an investigation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The most urgent symptom.
    pub symptom: Symptom,
    /// The finding in one sentence.
    pub summary: String,
    /// How far it can be relied on.
    pub confidence: Confidence,
    /// The guilty line. Null for a healthy process, and where no function stands out.
    pub culprit: Option<Suspect>,
    /// The runners-up.
    pub suspects: Vec<Suspect>,
    /// The measurements behind the finding.
    pub evidence: Vec<String>,
    /// What to do next.
    pub next_actions: Vec<String>,
    /// The library or runtime function under the culprit that takes most of its cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callee: Option<String>,
    /// The heaviest path to the culprit, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub call_path: Vec<CallStep>,
    /// The trap that the callee is known for, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<Advice>,
}
