//! What is wrong, and where.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the measurements show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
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
    /// Its requests or jobs spend most of their time off the CPU, and that is slow.
    Waiting,
    /// It crashed. Only a replay finds this.
    Crash,
    /// It is healthy.
    None,
    /// Nothing could be observed.
    Unknown,
}

impl Symptom {
    /// Whether something is piling up.
    pub fn is_growth(self) -> bool {
        matches!(self, Self::Memory | Self::Tasks | Self::Descriptors)
    }

    /// The name that JSON and fingerprints use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Tasks => "tasks",
            Self::Descriptors => "descriptors",
            Self::Blocked => "blocked",
            Self::Waiting => "waiting",
            Self::Crash => "crash",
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

/// Where the cost lies in the library under the culprit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// The deepest function of that package on more than half of the culprit's weight.
    pub func: String,
    /// Its file, within the package's folder.
    pub file: Option<String>,
    /// Its heaviest line.
    pub line: Option<u32>,
    /// Its share of the cost, in percent.
    pub weight: f64,
    /// The package, as it is installed.
    pub package: Option<String>,
    /// Its version.
    pub version: Option<String>,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_place(f, &self.func, self.file.as_deref(), self.line)?;
        self.package.iter().try_for_each(|package| write!(f, " of {package}"))?;
        self.version.iter().try_for_each(|version| write!(f, " {version}"))
    }
}

/// The kinds of thing that work waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// A peer, a client or a name server.
    Socket,
    /// A lock inside the process.
    Lock,
    /// A free connection or worker, or another worker's result.
    Pool,
    /// The other end of a pipe.
    Pipe,
    /// A child process.
    Child,
    /// A file lock, or the disk.
    File,
    /// The end of a sleep.
    Timer,
}

/// What the culprit waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitsFor {
    /// Its kind.
    pub kind: WaitKind,
    /// The peer's address, or the file.
    pub peer: Option<String>,
    /// The process at the other end, if it is on this machine.
    pub pid: Option<u32>,
    /// Its name.
    pub process: Option<String>,
    /// How often it is called.
    pub calls_per_second: Option<f64>,
    /// How long a call takes.
    pub mean_ms: Option<f64>,
    /// Where the holder of a lock is.
    pub holder: Option<CallStep>,
    /// The finding of the process at the other end, in the same shape as this one.
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub finding: Option<Box<Finding>>,
}

/// The global, field or container that holds a leak.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeptBy {
    /// Its name, or the path to it.
    pub name: String,
    /// The entries that it gains in a second, where they can be counted.
    pub growth_per_second: Option<f64>,
}

/// A part of the time that requests or jobs take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TimeShare {
    /// `running`, or what is waited for.
    pub what: String,
    /// In percent.
    pub weight: f64,
}

/// One of the threads or tasks of a deadlock.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    /// Which.
    pub who: String,
    /// Where it is.
    pub place: CallStep,
    /// What it waits for, and who has that.
    pub waits_for: String,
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
    /// Where the cost lies in the library under it.
    #[serde(default)]
    pub cause: Option<Cause>,
    /// What it waits for.
    #[serde(default)]
    pub waits_for: Option<WaitsFor>,
    /// What holds a leak.
    #[serde(default)]
    pub kept_by: Option<KeptBy>,
    /// Where the time of requests or jobs goes, the largest part first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub time: Vec<TimeShare>,
    /// The sides of a deadlock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deadlock: Vec<Party>,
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
    /// For growth, the time until the nearest limit.
    #[serde(default)]
    pub seconds_left: Option<f64>,
    /// What could not be looked at.
    #[serde(default)]
    pub unseen: Vec<String>,
}

impl WaitsFor {
    /// One of which only the kind is known.
    pub fn of(kind: WaitKind) -> Self {
        Self {
            kind,
            peer: None,
            pid: None,
            process: None,
            calls_per_second: None,
            mean_ms: None,
            holder: None,
            finding: None,
        }
    }
}

impl TimeShare {
    /// The part that is on a CPU, or ready for one.
    pub const RUNNING: &str = "running";
}

impl Finding {
    /// A finding that blames no line, and has nothing to add.
    pub fn new(symptom: Symptom, summary: impl Into<String>, confidence: Confidence) -> Self {
        Self {
            symptom,
            summary: summary.into(),
            confidence,
            culprit: None,
            cause: None,
            kept_by: None,
            waits_for: None,
            time: Vec::new(),
            deadlock: Vec::new(),
            suspects: Vec::new(),
            evidence: Vec::new(),
            next_actions: Vec::new(),
            callee: None,
            call_path: Vec::new(),
            advice: None,
            seconds_left: None,
            unseen: Vec::new(),
        }
    }
}
