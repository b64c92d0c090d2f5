//! A snapshot of bounded size, for a reader who pays by the byte.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cgroup, CpuUsage, MetricState, MetricStates, NetworkUsage, Partition, Temperature};

/// Which machine it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactHost {
    /// Its name.
    pub hostname: String,
    /// `linux` or `darwin`.
    pub os: String,
    /// The distribution.
    pub platform: String,
    /// The kernel's release.
    pub kernel: String,
    /// Seconds since boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uptime_seconds: Option<u64>,
    /// The standing of `uptime_seconds`.
    pub metric_states: MetricStates,
}

/// Memory. Under a control group's limit, the limit is the total.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactMemory {
    /// All of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    /// What is in use, less cache that can be dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_bytes: Option<u64>,
    /// What programs can still get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_bytes: Option<u64>,
    /// The used share of the total.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_percent: Option<f64>,
    /// All swap space.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swap_total: Option<u64>,
    /// Swap space in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swap_used: Option<u64>,
    /// The percentage of the last 10 s in which some task waited for memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pressure: Option<f64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// The traffic to the physical disks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactDiskIo {
    /// The rate of reading, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_per_sec: Option<u64>,
    /// The rate of writing, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_per_sec: Option<u64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// One process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactProcess {
    /// Its pid.
    pub pid: u32,
    /// The kernel's name for it.
    pub name: String,
    /// Its CPU use over the interval; 100 is one core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_percent: Option<f64>,
    /// Its resident memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// Its threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// `running`, `sleeping`, `disk_wait`, `idle`, `stopped`, `zombie` or `unknown`.
    pub status: String,
    /// Its parent's pid, or 0.
    pub parent: u32,
    /// Whether it is root's, which kill refuses.
    pub is_system: bool,
    /// Whether every action refuses it.
    pub is_protected: bool,
    /// Why each value that is left out was not observed.
    pub metric_states: MetricStates,
}

/// The processes that use most.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactProcesses {
    /// How many there are.
    pub system_total: usize,
    /// How many pass the filter.
    pub matched: usize,
    /// The most that each list holds.
    pub limit: usize,
    /// The filter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    /// Whether more matched than a list holds.
    pub truncated: bool,
    /// By falling CPU use.
    pub top_cpu: Vec<CompactProcess>,
    /// By falling resident memory.
    pub top_memory: Vec<CompactProcess>,
    /// Whether the process table could be read.
    pub state: MetricState,
}

/// The compact form. It has no history, and names are cut to 64 characters and paths to 128.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CompactSnapshot {
    /// Always 1.
    pub schema_version: u32,
    /// Always `monitor.compact_snapshot`.
    pub kind: String,
    /// When it was taken.
    #[schemars(with = "String")]
    pub captured_at: Timestamp,
    /// Which machine it is.
    pub host: CompactHost,
    /// The processors.
    pub cpu: CpuUsage,
    /// Memory.
    pub memory: CompactMemory,
    /// The control group that monitor runs in.
    pub cgroup: Cgroup,
    /// Sensors.
    pub temperature: Temperature,
    /// The network.
    pub network: NetworkUsage,
    /// The disks.
    pub disk_io: CompactDiskIo,
    /// Those that did not answer, then the fullest; read-only ones last.
    pub filesystems: Vec<Partition>,
    /// How many there are.
    pub filesystem_system_total: usize,
    /// How many pass the filter.
    pub filesystem_total: usize,
    /// The most that are listed.
    pub filesystem_limit: usize,
    /// The filter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filesystem_filter: Option<String>,
    /// Whether more matched than are listed.
    pub filesystems_truncated: bool,
    /// The processes that use most.
    pub processes: CompactProcesses,
}
