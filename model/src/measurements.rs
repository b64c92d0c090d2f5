//! What was measured of a process and its machine across a window.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Limitation, Traffic, Wait};

/// A process's counters at one moment. What could not be read is `None`, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reading {
    /// Seconds since the window opened; negative for history from before it.
    pub at_seconds: f64,
    /// CPU time used since the process started.
    pub cpu_seconds: f64,
    /// CPU time of the children that it has collected, and of theirs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children_cpu_seconds: Option<f64>,
    /// Since the reading before, the cores that its threads used or were ready to use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demand: Option<f64>,
    /// The same for the one thread that asked for most, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_demand: Option<f64>,
    /// Resident memory.
    pub rss_bytes: u64,
    /// Memory that no file backs, resident or swapped out: the part that can leak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous_bytes: Option<u64>,
    /// Memory that is swapped out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swap_bytes: Option<u64>,
    /// Threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// Open files and sockets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descriptors: Option<u32>,
    /// Page faults that waited for a disk, since the process started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub major_faults: Option<u64>,
    /// Threads that are waiting for a disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads_on_disk: Option<u32>,
}

impl Reading {
    /// The memory to watch for leaks.
    pub fn memory_bytes(&self) -> u64 {
        self.anonymous_bytes.unwrap_or(self.rss_bytes)
    }
}

/// The limits of a control group, and its counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cgroup {
    /// Whether it limits memory or CPU.
    pub limited: bool,
    /// The tightest memory limit above the process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mem_limit_bytes: Option<u64>,
    /// The memory that counts against that limit, less file cache that can be dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mem_usage_bytes: Option<u64>,
    /// The tightest CPU quota, in cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_quota_cores: Option<f64>,
    /// How long the quota has held the group back, in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttled_seconds: Option<f64>,
    /// How many of its processes the OOM killer has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oom_kills: Option<u64>,
}

/// The machine during a window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HostLoad {
    /// Its name.
    pub hostname: String,
    /// Logical CPUs.
    pub cores: usize,
    /// How busy all of them were, from 0 to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_percent: Option<f64>,
    /// The load average over one minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_avg_1: Option<f64>,
    /// All its memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_total_bytes: Option<u64>,
    /// The memory that programs can still get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_available_bytes: Option<u64>,
}

/// One thread at the end of a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThreadState {
    /// Its id on this machine.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// What it waits for.
    pub wait: Wait,
    /// For how long it has not run at all, as far as it was watched.
    #[serde(default)]
    pub still_seconds: f64,
    /// The CPU time that it has used while it was watched.
    #[serde(default)]
    pub cpu_seconds: f64,
}

/// Open descriptors of one sort: a path, or a peer and a socket state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DescriptorGroup {
    /// What they are.
    pub what: String,
    /// How many were open when the window opened.
    pub before: u32,
    /// How many were open when it ended.
    pub after: u32,
}

/// Everything that the snapshot step measured.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Measurements {
    /// The process across the window, oldest first.
    pub readings: Vec<Reading>,
    /// The process before the window, where a watcher kept it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Reading>,
    /// The process's age when the window opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub age_seconds: Option<f64>,
    /// The machine.
    pub host: HostLoad,
    /// The process's control group at the end. Its counters are those of the window alone.
    pub cgroup: Cgroup,
    /// How many descriptors the process may open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descriptor_limit: Option<u64>,
    /// The sorts of descriptor that grew most, or that it holds most of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub descriptors: Vec<DescriptorGroup>,
    /// Its threads at the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<ThreadState>,
    /// What went on on its sockets.
    #[serde(skip_serializing_if = "Traffic::is_empty")]
    pub traffic: Traffic,
    /// Whether it has a handler for a signal that tells a program to stop or reload.
    pub handles_signals: bool,
    /// Why what they wait for cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_hidden: Option<Limitation>,
}

impl Measurements {
    /// The time from the first reading to the last.
    pub fn seconds(&self) -> f64 {
        self.readings.first().zip(self.readings.last()).map_or(0.0, |(a, b)| b.at_seconds - a.at_seconds)
    }

    /// The mean number of cores that the process kept busy.
    pub fn cores_busy(&self) -> Option<f64> {
        let (first, last) = self.readings.first().zip(self.readings.last())?;
        (self.seconds() > 0.0).then(|| (last.cpu_seconds - first.cpu_seconds).max(0.0) / self.seconds())
    }
}
