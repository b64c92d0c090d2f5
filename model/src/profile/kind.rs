//! What a profile's weights mean.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Signal;

/// What the weights of a profile measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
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
    /// Open descriptors, by the stack that opened them.
    Descriptors,
    /// Living threads, by the stack that started them.
    Starts,
    /// The one stack at which a program crashed.
    Crash,
}

impl ProfileKind {
    /// The signal that a file of this kind stands for.
    pub fn signal(self) -> Signal {
        match self {
            Self::Cpu | Self::Wall => Signal::OnCpu,
            Self::Heap => Signal::Allocations,
            Self::Tasks => Signal::Tasks,
            Self::Blocked | Self::Crash => Signal::Threads,
            Self::Descriptors => Signal::Opens,
            Self::Starts => Signal::Starts,
        }
    }

    /// What its cost is called in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Cpu => "CPU time",
            Self::Wall => "running time",
            Self::Heap => "memory",
            Self::Tasks => "tasks",
            Self::Blocked => "waiting",
            Self::Descriptors => "open descriptors",
            Self::Starts => "threads",
            Self::Crash => "crash",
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

/// How much of a program's life a profile covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// A stretch of a program that ran before and after it.
    Window,
    /// A command, up to its own end.
    Run {
        /// How long it had been running when the profile began.
        missed: std::time::Duration,
    },
}
