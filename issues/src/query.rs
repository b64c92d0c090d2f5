//! Questions to the store, and its answers.

use monitor_model::{Issue, IssueStatus, Occurrence};
use schemars::JsonSchema;
use serde::Serialize;

/// The most issues in a page, and the most occurrences in a detail. Larger limits are cut to it.
pub const MAX_LIMIT: usize = 200;

/// Which issues to list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueQuery {
    /// Any of these. Empty means all.
    pub statuses: Vec<IssueStatus>,
    /// Only this project, whatever its case.
    pub project: Option<String>,
    /// Only this service, whatever its case.
    pub service: Option<String>,
    /// The most to return; 50 by default.
    pub limit: usize,
}

impl Default for IssueQuery {
    fn default() -> Self {
        Self { statuses: Vec::new(), project: None, service: None, limit: 50 }
    }
}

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
