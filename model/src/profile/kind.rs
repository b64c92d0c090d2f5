//! What a profile's weights mean.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the weights of a profile measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProfileKind {
    /// Time on a CPU.
    Cpu,
    /// Time on the clock: waiting threads count too.
    Wall,
    /// Memory, by the stack that allocated it.
    Heap,
    /// Goroutines or threads, counted by where they are.
    #[serde(rename = "goroutine")]
    Tasks,
    /// Threads that wait, or time spent waiting for locks.
    Blocked,
}

impl ProfileKind {
    /// What its cost is called in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Cpu => "CPU time",
            Self::Wall => "running time",
            Self::Heap => "memory",
            Self::Tasks => "tasks",
            Self::Blocked => "waiting",
        }
    }
}

/// The unit of a profile's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Samples, objects or tasks.
    Count,
    /// Nanoseconds.
    Nanoseconds,
    /// Bytes.
    Bytes,
}
