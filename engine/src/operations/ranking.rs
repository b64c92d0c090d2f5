//! The heaviest processes in the terms of `ps`, and every zombie.

use monitor_model::{ProcessDetails, Window};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::processes::readable;
use super::{GLANCE, Operation};
use crate::{Engine, Error};

/// Asks for a [`Ranking`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RankingRequest {
    /// The most to list, or 0 for all.
    pub limit: usize,
    /// Whether to rank by memory, and not by CPU.
    pub by_memory: bool,
}

/// One process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct RankedProcess {
    /// Its pid.
    pid: u32,
    /// The kernel's name for it.
    name: String,
    /// Its CPU use; 100 is one core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cpu: Option<f64>,
    /// Its share of the memory, in percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mem: Option<f64>,
    /// Its resident memory, in KiB.
    rss: u64,
    /// Its state, as one letter.
    state: String,
    /// Whether it has exited and waits for its parent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    zombie: bool,
}

/// The heaviest processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ranking {
    /// Highest first.
    processes: Vec<RankedProcess>,
    /// How many there are, whatever the limit.
    total: usize,
    /// Every zombie, whatever the limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    zombies: Vec<RankedProcess>,
}

fn row(process: &ProcessDetails) -> RankedProcess {
    RankedProcess {
        pid: process.pid,
        name: process.name.clone(),
        cpu: process.cpu,
        mem: process.memory_percent,
        rss: process.mem_bytes / 1024,
        state: process.state_letter.into(),
        zombie: process.is_zombie,
    }
}

impl Operation for RankingRequest {
    const NAME: &str = "ranking";
    type Output = Ranking;

    fn run(&self, _: &Engine, run: &Window) -> Result<Ranking, Error> {
        let mut all = readable(monitor_host::process_details(GLANCE, run))?;
        if self.by_memory {
            all.sort_by_key(|process| std::cmp::Reverse(process.mem_bytes));
        }
        Ok(Ranking {
            processes: all
                .iter()
                .take(if self.limit == 0 { all.len() } else { self.limit })
                .map(row)
                .collect(),
            total: all.len(),
            zombies: all.iter().filter(|process| process.is_zombie).map(row).collect(),
        })
    }
}
