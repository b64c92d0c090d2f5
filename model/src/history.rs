//! When and where an issue was seen.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

/// An issue's occurrences, counted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct IssueHistory {
    /// Equal stretches of time, oldest first.
    pub buckets: Vec<Bucket>,
    /// All its occurrences by release, the last seen first.
    pub releases: Vec<Sighting>,
    /// The same by host.
    pub hosts: Vec<Sighting>,
    /// The same by environment.
    pub environments: Vec<Sighting>,
    /// Whether one of those three lists was cut.
    pub truncated: bool,
}

/// The occurrences after `start`, up to and including `end`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Bucket {
    /// Where the bucket before it ends.
    #[schemars(with = "String")]
    pub start: Timestamp,
    /// Its last moment.
    #[schemars(with = "String")]
    pub end: Timestamp,
    /// How many were observed.
    pub count: u64,
}

/// The occurrences on one release, host or environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Sighting {
    /// The release, host or environment.
    pub name: String,
    /// How many.
    pub count: u64,
    /// The earliest.
    #[schemars(with = "String")]
    pub first_seen: Timestamp,
    /// The latest.
    #[schemars(with = "String")]
    pub last_seen: Timestamp,
}
