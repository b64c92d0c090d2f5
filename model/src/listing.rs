//! What the issue store answers.

use jiff::Timestamp;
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
    /// Who has claimed it in the local feed, if anybody.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<IssueLease>,
    /// Why that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_error: Option<String>,
}

/// A subscriber's claim on an issue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct IssueLease {
    /// The name that it subscribed under.
    pub holder: String,
    /// Its subscription's id.
    pub subscription: String,
    /// When the claim lapses unless it is renewed.
    #[schemars(with = "String")]
    pub expires: Timestamp,
}

/// The outcome of resolving, ignoring or reopening.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct StatusChange {
    /// False when the issue had that status already.
    pub updated: bool,
    /// The issue as it is now.
    pub issue: Issue,
}
