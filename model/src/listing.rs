//! What the issue store answers.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Issue, Occurrence};

/// The issues that a query found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct IssuePage {
    /// The last seen first.
    pub issues: Vec<Issue>,
    /// How many match, whatever the limit.
    pub total: u64,
    /// Whether the limit left some out.
    pub truncated: bool,
}

/// An issue and its latest occurrences.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct IssueDetail {
    /// The issue.
    pub issue: Issue,
    /// Newest first.
    pub occurrences: Vec<Occurrence>,
    /// Whether the limit left older ones out.
    pub occurrences_truncated: bool,
}

/// The outcome of resolving, ignoring or reopening.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StatusChange {
    /// False when the issue had that status already.
    pub updated: bool,
    /// The issue as it is now.
    pub issue: Issue,
}
