//! An alert that fired, and what was done about it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One line of the alert history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AlertRecord {
    /// When it fired, in RFC 3339.
    #[schemars(with = "String")]
    pub timestamp: Timestamp,
    /// The rule that fired.
    pub rule: String,
    /// What the rule measures, such as `cpu`.
    pub metric: String,
    /// The reading and the threshold, as in `cpu 93.1% >= 90%`.
    pub details: String,
    /// What was done, such as `notify` or `investigate`.
    pub action_taken: String,
    /// `success` or `failed`.
    pub action_result: String,
    /// The process that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// That process's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// The machine that it fired on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The issue that its investigation was recorded in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue_id: Option<String>,
}
