//! The machine's CPU, memory, network, disks and temperature. What was not observed is `None`, with its
//! reason in the group's `metric_states`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cgroup, MetricState, MetricStates};

/// The processors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuUsage {
    /// How busy they were, from 0 to 100. Under a CPU quota, the share of the quota that was used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_percent: Option<f64>,
    /// Physical cores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub core_count: Option<u32>,
    /// Logical CPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_count: Option<u32>,
    /// The clock of the first CPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frequency_mhz: Option<f64>,
    /// The load average over one minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_avg_1: Option<f64>,
    /// The load average over five minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_avg_5: Option<f64>,
    /// The load average over fifteen minutes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub load_avg_15: Option<f64>,
    /// How busy each logical CPU of the machine was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub per_core_usage: Vec<f64>,
    /// `usage_percent` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<f64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// Memory. Under a control group's limit, the limit is the total.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MemoryUsage {
    /// All of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    /// What is in use, less cache that can be dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_bytes: Option<u64>,
    /// What programs can still get.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_bytes: Option<u64>,
    /// What holds nothing, not even cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_bytes: Option<u64>,
    /// The used share of the total.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_percent: Option<f64>,
    /// All swap space.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swap_total: Option<u64>,
    /// Swap space in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swap_used: Option<u64>,
    /// Swap space left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swap_free: Option<u64>,
    /// The percentage of the last 10 s in which some task waited for memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_pressure: Option<f64>,
    /// `usage_percent` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<f64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// Traffic on the physical interfaces; where there is none, on all but loopback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NetworkUsage {
    /// The rate of sending.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_sent_per_sec: Option<u64>,
    /// The rate of receiving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_recv_per_sec: Option<u64>,
    /// Bytes sent since the interfaces came up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_sent: Option<u64>,
    /// Bytes received since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_recv: Option<u64>,
    /// Packets sent since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packets_sent: Option<u64>,
    /// Packets received since then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packets_recv: Option<u64>,
    /// The names of all interfaces, counted or not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interfaces: Vec<String>,
    /// `bytes_recv_per_sec` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub download_history: Vec<u64>,
    /// `bytes_sent_per_sec` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub upload_history: Vec<u64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// A mounted file system.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Partition {
    /// What is mounted.
    pub device: String,
    /// Where.
    pub mount_point: String,
    /// Its type, such as `ext4`.
    pub filesystem: String,
    /// Its size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total_bytes: Option<u64>,
    /// The space in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_bytes: Option<u64>,
    /// The space that an ordinary user can still fill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub free_bytes: Option<u64>,
    /// Used, as a share of used and free. Like `df`, it leaves out the space kept for root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_percent: Option<f64>,
    /// Whether it is mounted read-only, so that it cannot fill up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Whether its sizes could be read.
    pub state: MetricState,
}

/// The file systems, and the traffic to the physical disks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DiskUsage {
    /// The rate of reading, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_per_sec: Option<u64>,
    /// The rate of writing, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_per_sec: Option<u64>,
    /// Bytes read since boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_bytes: Option<u64>,
    /// Bytes written since boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_bytes: Option<u64>,
    /// The file systems, by mount point.
    pub partitions: Vec<Partition>,
    /// `read_per_sec` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_history: Vec<u64>,
    /// `write_per_sec` across a snapshot's interval, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write_history: Vec<u64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// Sensors, in degrees Celsius. Nothing here is estimated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Temperature {
    /// Whether any sensor was read.
    pub available: bool,
    /// Where the readings come from: `hwmon`, `thermal`, `iokit`, or `none`.
    pub source: String,
    /// The hottest CPU package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_package: Option<f64>,
    /// The hottest core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_cores: Option<f64>,
    /// The hottest GPU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpu: Option<f64>,
    /// Apple's neural engine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ane: Option<f64>,
    /// The battery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub battery: Option<f64>,
    /// The air.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ambient: Option<f64>,
    /// The fastest fan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan_rpm: Option<u32>,
    /// How that fan is driven: `auto`, `manual` or `full`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan_mode: Option<String>,
    /// `cpu_package` at each reading. A snapshot takes one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<f64>,
    /// The standing of each value.
    pub metric_states: MetricStates,
}

/// The machine over one interval, without its processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MachineUsage {
    /// The processors.
    pub cpu: CpuUsage,
    /// Memory.
    pub memory: MemoryUsage,
    /// The control group that monitor runs in.
    pub cgroup: Cgroup,
    /// The network.
    pub network: NetworkUsage,
    /// Disks and file systems.
    pub disk: DiskUsage,
}
