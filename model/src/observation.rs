//! What a profiler saw of one aspect of a process.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Limitation, Profile};

/// What a profiler can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Aspect {
    /// Where the CPU time goes.
    Cpu,
    /// Where the memory that was gained and kept was allocated.
    Heap,
    /// Where the tasks that were gained wait, for runtimes whose tasks are not threads.
    Tasks,
    /// Where each thread or task is now.
    Stacks,
}

impl Aspect {
    /// The name that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Heap => "heap",
            Self::Tasks => "tasks",
            Self::Stacks => "stacks",
        }
    }
}

/// A quantity at a moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// When, in seconds from any fixed start.
    pub at_seconds: f64,
    /// How much.
    pub value: f64,
}

/// The outcome of asking for one [`Aspect`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// What was asked for.
    pub aspect: Aspect,
    /// The profiler that served, if one did.
    pub provider: Option<String>,
    /// The decoded capture. A bundle keeps its bytes in a file of their own.
    #[serde(skip)]
    pub profile: Option<Profile>,
    /// The runtime's own count: live bytes after each forced collection, or tasks.
    #[serde(default)]
    pub series: Vec<Point>,
    /// Facts for the finding's evidence.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What could not be seen, and why the preferred profilers did not serve.
    #[serde(default)]
    pub limitations: Vec<Limitation>,
}

impl Observation {
    /// An observation of nothing yet.
    pub fn of(aspect: Aspect) -> Self {
        Self {
            aspect,
            provider: None,
            profile: None,
            series: Vec::new(),
            notes: Vec::new(),
            limitations: Vec::new(),
        }
    }
}
