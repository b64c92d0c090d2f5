//! A process, as listings show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Deployment, MetricStates};

/// One row of the process table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessRow {
    /// Its pid.
    pub pid: u32,
    /// The kernel's name for it.
    pub name: String,
    /// Its script, unit and container.
    #[serde(flatten)]
    pub deployment: Deployment,
    /// Whether it is a kernel thread.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_kernel: bool,
    /// Its CPU use over the interval; 100 is one core.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_percent: Option<f64>,
    /// Its resident memory, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// That as a share of all memory, or of the limit that monitor runs under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_percent: Option<f64>,
    /// Its threads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threads: Option<u32>,
    /// The name of its effective user, or the uid of a user that has no local name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// `running`, `sleeping`, `disk_wait`, `idle`, `stopped`, `zombie` or `unknown`.
    pub status: String,
    /// Its parent's pid, or 0.
    pub parent: u32,
    /// Whether it is root's, which kill refuses.
    pub is_system: bool,
    /// Whether every action refuses it.
    pub is_protected: bool,
    /// Bytes that it has read from storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub io_read_bytes: Option<u64>,
    /// Bytes that it has written to storage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub io_write_bytes: Option<u64>,
    /// Why each value that is left out was not observed.
    pub metric_states: MetricStates,
}
