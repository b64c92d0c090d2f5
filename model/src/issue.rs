//! A fault, and each time it was seen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, RunContext, Suspect, Symptom};

/// Where an issue is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IssueStatus {
    /// It needs attention.
    Open,
    /// It was fixed. A later occurrence reopens it.
    Resolved,
    /// Occurrences are counted, and reopen nothing.
    Ignored,
    /// It is no fault: it holds the runs of a service that found nothing. Lists leave it out unless asked.
    Healthy,
}

impl IssueStatus {
    /// Every status.
    pub const ALL: [Self; 4] = [Self::Open, Self::Resolved, Self::Ignored, Self::Healthy];

    /// The name that JSON and the store use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Resolved => "resolved",
            Self::Ignored => "ignored",
            Self::Healthy => "healthy",
        }
    }
}

/// What an occurrence meant for its issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    /// It opened the issue.
    New,
    /// The issue was known.
    Recurred,
    /// It reopened a resolved issue.
    Regressed,
    /// This very capture was recorded before, so nothing changed.
    AlreadyRecorded,
    /// The run found no fault, which is no news.
    Healthy,
}

/// The run that opened an issue, or brought it back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Debut {
    /// `new` or `regressed`.
    pub novelty: Novelty,
    /// Its commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_sha: Option<String>,
    /// Its CI run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

impl Debut {
    /// `None` for a run that has no label to know it by.
    pub fn of(novelty: Novelty, context: &RunContext) -> Option<Self> {
        let (git_sha, run_id) = (context.git_sha.clone(), context.run_id.clone());
        (git_sha.is_some() || run_id.is_some()).then_some(Self { novelty, git_sha, run_id })
    }

    /// Whether `context` is of the same commit, or the same CI run.
    pub fn is_repeated_by(&self, context: &RunContext) -> bool {
        let same = |ours: &Option<String>, theirs: &Option<String>| ours.is_some() && ours == theirs;
        same(&self.git_sha, &context.git_sha) || same(&self.run_id, &context.run_id)
    }
}

/// One fault, however often it was seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Issue {
    /// `ISS-` and the fingerprint's first 16 digits, in upper case.
    pub id: String,
    /// The project.
    pub project: String,
    /// The service.
    pub service: String,
    /// `investigation`, or `monitor.alert.<rule>`.
    pub kind: String,
    /// The fault in a few words.
    pub title: String,
    /// The summary of the latest occurrence.
    pub message: String,
    /// The symptom, under the name that older clients read.
    pub exception_type: String,
    /// The functions that the latest occurrence blamed.
    pub symbols: Vec<String>,
    /// `warning`, or `info` when nothing was found.
    pub severity: String,
    /// The symptom.
    pub symptom: Symptom,
    /// The culprit of the latest occurrence.
    pub culprit: Option<Suspect>,
    /// What identifies the fault.
    pub fingerprint: String,
    /// The recipe of the fingerprint.
    pub fingerprint_version: String,
    /// Where it is in its life.
    pub status: IssueStatus,
    /// The earliest occurrence.
    #[schemars(with = "String")]
    pub first_seen: Timestamp,
    /// The latest occurrence.
    #[schemars(with = "String")]
    pub last_seen: Timestamp,
    /// How often it was seen.
    pub occurrence_count: u64,
    /// How often it was reopened after being resolved.
    pub reopened_count: u64,
    /// When it was resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub resolved_at: Option<Timestamp>,
    /// While it is open, the commit or CI run that first showed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debut: Option<Debut>,
    /// The ids of the issues that were merged into it. They lead here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// What was written as its status was set, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

/// Why an issue was resolved, ignored or reopened.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Note {
    /// When.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The status that it was given.
    pub status: IssueStatus,
    /// The note.
    pub text: String,
}

/// A bundle that an occurrence cites.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceRef {
    /// `monitor.incident`.
    pub kind: String,
    /// Where it is.
    pub uri: String,
    /// The bundle's tree hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree_hash: Option<String>,
    /// True once its time to live ran out and it was removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub expired: bool,
}

/// The context of an occurrence: a [`RunContext`] without the project and the service, and with `run_id` named `id`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OccurrenceRun {
    /// The CI run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The other labels.
    #[serde(flatten)]
    pub context: RunContext,
}

impl OccurrenceRun {
    /// The run of `context`, or `None` when it has no other label.
    pub fn of(context: &RunContext) -> Option<Self> {
        let run = Self {
            id: context.run_id.clone(),
            context: RunContext { run_id: None, service: None, project: None, ..context.clone() },
        };
        (run != Self::default()).then_some(run)
    }
}

/// One sighting of a fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Occurrence {
    /// `OCC-` and 24 random upper-case hex digits.
    pub id: String,
    /// The issue that it belongs to.
    pub issue_id: String,
    /// The project.
    pub project: String,
    /// The service.
    pub service: String,
    /// `investigation`, or `monitor.alert.<rule>`.
    pub kind: String,
    /// The fault in a few words.
    pub title: String,
    /// The finding's summary.
    pub message: String,
    /// The symptom, under the name that older clients read.
    pub exception_type: String,
    /// The functions that it blamed.
    pub symbols: Vec<String>,
    /// `warning`, or `info` when nothing was found.
    pub severity: String,
    /// When it was seen.
    #[schemars(with = "String")]
    pub observed_at: Timestamp,
    /// What it meant for its issue when it was recorded.
    pub novelty: Novelty,
    /// The URIs of its evidence.
    pub evidence_refs: Vec<String>,
    /// Its evidence.
    pub evidence: Vec<EvidenceRef>,
    /// What was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// The machine that it was seen on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The CI run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    /// The release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<String>,
    /// The process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// The tree hash of its bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree_hash: Option<String>,
    /// Further labels, such as the runtime and the profiler.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, String>,
    /// The context of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<OccurrenceRun>,
}
