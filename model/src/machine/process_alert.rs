//! A process that a heuristic finds unusual.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much an alert matters, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Severity {
    /// An ordinary server does not do this.
    Critical,
    /// It is worth a look.
    Warning,
    /// It is worth knowing.
    Info,
}

/// One heuristic's word on one process. It is a hint, and no proof.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessAlert {
    /// The heuristic.
    pub rule: String,
    /// How much it matters.
    pub severity: Severity,
    /// The process.
    pub pid: u32,
    /// Its name.
    pub process: String,
    /// What was seen. It never quotes a command line.
    pub message: String,
}
