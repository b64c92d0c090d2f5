//! The machine in a few figures.

use std::time::Duration;

use monitor_model::Window;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::{gibibytes, glance};
use super::{Operation, ProcessAlerts};
use crate::{Engine, Error};

/// Asks for a [`SystemSummary`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SummaryRequest {}

/// The machine at a glance. What could not be observed is left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SystemSummary {
    /// How busy the CPUs are, from 0 to 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cpu_avg: Option<f64>,
    /// The memory in use, in GiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mem_used_gb: Option<f64>,
    /// All memory, in GiB.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mem_total_gb: Option<f64>,
    /// The share in use, in percent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mem_pct: Option<u32>,
    /// How many processes there are.
    processes: usize,
    /// How many file systems there are.
    disks: usize,
    /// How many process alerts there are.
    alerts: usize,
    /// The network interfaces.
    interfaces: Vec<String>,
    /// Seconds since boot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uptime_secs: Option<u64>,
    /// The machine's name.
    hostname: String,
}

impl Operation for SummaryRequest {
    const NAME: &str = "summary";
    type Output = SystemSummary;

    fn run(&self, _: &Engine, run: &Window) -> Result<SystemSummary, Error> {
        let seen = glance(run);
        Ok(SystemSummary {
            cpu_avg: seen.cpu.usage_percent,
            mem_used_gb: gibibytes(seen.memory.used_bytes, 1),
            mem_total_gb: gibibytes(seen.memory.total_bytes, 1),
            mem_pct: seen.memory.usage_percent.map(|used| used.round() as u32),
            processes: seen.processes.len(),
            disks: seen.disk.partitions.len(),
            alerts: ProcessAlerts::among(&monitor_host::process_details(Duration::ZERO, run)).total,
            interfaces: seen.network.interfaces,
            uptime_secs: seen.uptime,
            hostname: seen.hostname,
        })
    }
}
