//! The report of one run.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CommandEnding, Correlation, Finding, Issue, Limitation, Novelty, Occurrence, ProcessIdentity,
    ProfileKind, Receipt, RunContext, SemanticHit, Stash, Symptom, Unit, WindowSummary,
};

/// The seven steps, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepName {
    /// The process, its runtime, codebase and service.
    Identify,
    /// The measurements.
    Snapshot,
    /// The stacks.
    Profile,
    /// The source behind the hot spots.
    Correlate,
    /// Call sites and similar code.
    Semantic,
    /// The bundle.
    Stash,
    /// The occurrence.
    Issue,
}

impl StepName {
    /// The name that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Identify => "identify",
            Self::Snapshot => "snapshot",
            Self::Profile => "profile",
            Self::Correlate => "correlate",
            Self::Semantic => "semantic",
            Self::Stash => "stash",
            Self::Issue => "issue",
        }
    }
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// It did its job, perhaps with a limitation.
    Ok,
    /// It could not.
    Failed,
    /// It had nothing to do.
    Skipped,
}

/// One step of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Which step.
    pub step: StepName,
    /// How it ended.
    pub status: StepStatus,
    /// How long it took.
    pub duration_ms: u64,
    /// What it produced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// What it could not do.
    #[serde(flatten)]
    pub limitation: Option<Limitation>,
}

/// Whether every step did its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// No step failed.
    Complete,
    /// A step failed.
    Partial,
}

/// A function and the cost of its own code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Symbol {
    /// The function.
    pub func: String,
    /// Its file, or empty.
    pub file: String,
    /// Its heaviest line, else its declaration, else 0.
    pub line: u32,
    /// Its self weight, in percent.
    pub weight: f64,
}

/// A profile in brief. The whole of it is in the bundle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileSummary {
    /// The process, unless this is a replayed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// What its weights measure.
    #[serde(rename = "type")]
    pub kind: ProfileKind,
    /// When it was taken, or replayed.
    #[schemars(with = "String")]
    pub taken: Timestamp,
    /// The file that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// How many observations it stands on.
    pub samples: u64,
    /// Samples that the profiler dropped.
    #[serde(default)]
    pub lost_samples: u64,
    /// The sum of its weights.
    pub total: f64,
    /// The unit of `total`.
    pub unit: Unit,
    /// The heaviest functions, by self weight.
    pub symbols: Vec<Symbol>,
}

/// One process of a service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    /// Its pid.
    pub pid: u32,
    /// Its parent's.
    pub parent: u32,
    /// The kernel's name for it.
    pub name: String,
    /// What is most wrong with it.
    pub symptom: Symptom,
    /// The cores that it kept busy.
    pub cpu_cores: f64,
}

/// The report of `monitor investigate` and `monitor replay`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Investigation {
    /// [`Investigation::SCHEMA`].
    pub schema: String,
    /// The process that the finding is about, unless this is a replayed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The server that the process runs on, by its name in the settings. `pid` and `process` are that server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// When the run began.
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// Whether every step did its job.
    pub verdict: Verdict,
    /// The run in one sentence.
    pub note: String,
    /// The project.
    pub project: String,
    /// The service.
    pub service: String,
    /// What is wrong, and where.
    pub finding: Finding,
    /// For an agent, the finding's `next_actions` as values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next: Vec<crate::NextStep>,
    /// How long the target was watched, unless this is a replayed file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<WindowSummary>,
    /// Every process of the service that was looked at.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<Member>,
    /// The seven steps.
    pub steps: Vec<Step>,
    /// All that was done to the target.
    pub touched: Vec<String>,
    /// How the command ended, if monitor started one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<CommandEnding>,
    /// The labels of the run.
    pub context: RunContext,
    /// The target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessIdentity>,
    /// How the profile was taken, such as `inspector_cpu`, `pprof_heap` or `sample`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile_method: Option<String>,
    /// The profile behind the finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileSummary>,
    /// The hot spots in the source.
    #[serde(default)]
    pub correlations: Vec<Correlation>,
    /// Call sites of the culprit, and code like it.
    #[serde(default)]
    pub semantic_hits: Vec<SemanticHit>,
    /// The bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stash: Option<Stash>,
    /// Why there is no bundle, or no copy in file.cheap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stash_error: Option<String>,
    /// The issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<Issue>,
    /// What this run meant for the issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub novelty: Option<Novelty>,
    /// The occurrence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub occurrence: Option<Occurrence>,
    /// Why no occurrence was recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue_error: Option<String>,
}

impl Investigation {
    /// The name and version of this shape.
    pub const SCHEMA: &str = "monitor.investigation/1";
    /// The service of a recording that names none. A file's name is never used: it differs from run to run.
    pub const UNNAMED: &str = "unknown";

    /// The source of the cause's line.
    pub fn cause_code(&self) -> Option<&Correlation> {
        let cause = self.finding.cause.as_ref()?;
        self.correlations.iter().find(|spot| (&spot.func, &spot.file) == (&cause.func, &cause.file))
    }

    /// The source and history of the culprit's line.
    pub fn culprit_code(&self) -> Option<&Correlation> {
        let culprit = self.finding.culprit.as_ref()?;
        self.correlations.iter().find(|spot| (&spot.func, &spot.file) == (&culprit.func, &culprit.file))
    }
}
