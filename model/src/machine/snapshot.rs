//! One look at the whole machine.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Cgroup, CpuUsage, DiskUsage, MemoryUsage, MetricState, MetricStates, NetworkUsage, ProcessRow,
    Temperature,
};

/// How the measuring went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SnapshotCapture {
    /// Whether rates were measured over the whole interval.
    #[serde(flatten)]
    pub state: MetricState,
    /// The time that they were measured over.
    pub interval_ms: u64,
}

/// The full form. What was not observed is left out, with its reason in the nearest `metric_states`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The machine's name.
    pub hostname: String,
    /// `linux` or `darwin`.
    pub os: String,
    /// The distribution, such as `debian`.
    pub platform: String,
    /// The kernel's release.
    pub kernel: String,
    /// Seconds since boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uptime: Option<u64>,
    /// When it booted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub boot_time: Option<Timestamp>,
    /// When the snapshot was taken.
    #[schemars(with = "String")]
    pub last_update: Timestamp,
    /// How the measuring went.
    pub capture: SnapshotCapture,
    /// What could be observed here, by group.
    pub capabilities: MetricStates,
    /// The processors.
    pub cpu: CpuUsage,
    /// Memory.
    pub memory: MemoryUsage,
    /// The control group that monitor runs in.
    pub cgroup: Cgroup,
    /// Sensors.
    pub temperature: Temperature,
    /// The network.
    pub network: NetworkUsage,
    /// Disks and file systems.
    pub disk: DiskUsage,
    /// Every process, busiest first.
    pub processes: Vec<ProcessRow>,
    /// Whether the process table could be read.
    pub processes_state: MetricState,
    /// When it was read.
    #[schemars(with = "String")]
    pub processes_last_update: Timestamp,
    /// The standing of `uptime` and `boot_time`.
    pub metric_states: MetricStates,
}
