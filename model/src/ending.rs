//! How a command that monitor started came to its end.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Both are null if it was still running when monitor ended it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandEnding {
    /// The status that it exited with.
    pub exit_status: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<i32>,
}

impl CommandEnding {
    /// Whether it came to an end without monitor.
    pub fn is_its_own(self) -> bool {
        self != Self::default()
    }

    /// Whether it ended by itself, and not with status 0.
    pub fn has_failed(self) -> bool {
        self.is_its_own() && self.exit_status != Some(0)
    }
}

impl fmt::Display for CommandEnding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.exit_status, self.signal) {
            (Some(status), _) => write!(f, "status {status}"),
            (_, Some(signal)) => write!(f, "signal {signal}"),
            _ => f.write_str("monitor's signal"),
        }
    }
}
