//! The rules for the machine as a whole.

use monitor_model::{MachineUsage, percent};

use super::{Alert, Rule};

const SWAP_LIMIT: f64 = 50.0;

/// The percentages at which the machine's rules fire. 0 turns one off.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Of all the CPUs.
    pub cpu: f64,
    /// Of the memory.
    pub memory: f64,
    /// Of each file system that can be written to.
    pub disk: f64,
}

/// Every limit that the machine is at or past. What was not observed raises nothing.
pub fn of_machine(usage: &MachineUsage, limits: Limits) -> Vec<Alert> {
    let past = |rule, what: &str, used: Option<f64>, limit: f64| {
        let used = used.filter(|used| limit > 0.0 && *used >= limit)?;
        Some(Alert::new(rule, format!("{what} {used:.1}% >= {limit}%")))
    };
    let memory = &usage.memory;
    let swap =
        memory.swap_used.zip(memory.swap_total).map(|(used, total)| percent(used as f64, total as f64));
    let disks = usage.disk.partitions.iter().filter(|disk| !disk.read_only).map(|disk| {
        let alert =
            past(Rule::DiskFill, &format!("disk {}", disk.mount_point), disk.usage_percent, limits.disk)?;
        Some(Alert { mount: Some(disk.mount_point.clone()), ..alert })
    });
    let others = [
        past(Rule::CpuThreshold, "cpu", usage.cpu.usage_percent, limits.cpu),
        past(Rule::MemThreshold, "memory", memory.usage_percent, limits.memory),
        past(Rule::SwapPressure, "swap", swap, SWAP_LIMIT),
    ];
    others.into_iter().chain(disks).flatten().collect()
}
