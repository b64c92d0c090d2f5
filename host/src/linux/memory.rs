//! The machine's memory, or that of the control group whose limit is lower.

use std::path::Path;

use monitor_model::MetricState;

use super::cgroup::{Groups, UNLIMITED, number, working_set};
use super::proc_file::{Fields, amount};
use crate::counters::Observed;
use crate::machine::MemoryFacts;

pub(super) fn memory(root: &Path, groups: &Groups) -> MemoryFacts {
    let machine = of_machine(root);
    match groups.memory_limit() {
        Some((limit, group)) if !machine.total.as_ref().is_ok_and(|total| *total <= limit) => {
            of_group(machine, limit, group)
        }
        _ => machine,
    }
}

fn of_machine(root: &Path) -> MemoryFacts {
    let info = Fields::read(root.join("proc/meminfo"));
    let bytes = |key| {
        info.kibibytes(key).ok_or_else(|| MetricState::unavailable(format!("/proc/meminfo gives no {key}")))
    };
    let less = |all, part| Ok(bytes(all)?.saturating_sub(bytes(part)?));
    MemoryFacts {
        total: bytes("MemTotal"),
        used: less("MemTotal", "MemAvailable"),
        available: bytes("MemAvailable"),
        free: bytes("MemFree"),
        swap: bytes("SwapTotal").and_then(|total| Ok((total, less("SwapTotal", "SwapFree")?))),
        pressure: pressure(&root.join("proc/pressure/memory")),
        is_of_cgroup: false,
    }
}

fn of_group(machine: MemoryFacts, limit: u64, group: &Path) -> MemoryFacts {
    let unreadable = || MetricState::unavailable("the control group's memory use cannot be read");
    let used = working_set(group).ok_or_else(unreadable);
    let charged = number(group, &["memory.current", "memory.usage_in_bytes"]).ok_or_else(unreadable);
    // The machine can run out before the group does.
    let left = |taken: &Observed<u64>, on_machine: Observed<u64>| {
        Ok(limit.saturating_sub(taken.clone()?).min(on_machine.unwrap_or(u64::MAX)))
    };
    let swap = |(all, used): (u64, u64)| match group_swap(group, limit, charged.clone().ok()) {
        Some((allowed, used)) => (allowed.min(all), used),
        None => (all, used),
    };
    MemoryFacts {
        total: Ok(limit),
        available: left(&used, machine.available),
        free: left(&charged, machine.free),
        used,
        swap: machine.swap.map(swap),
        pressure: pressure(&group.join("memory.pressure")).or(machine.pressure),
        is_of_cgroup: true,
    }
}

/// The group's limit on swap, and its use. Version 1 counts memory and swap together.
fn group_swap(group: &Path, limit: u64, charged: Option<u64>) -> Option<(u64, u64)> {
    number(group, &["memory.swap.max"]).zip(number(group, &["memory.swap.current"])).or_else(|| {
        let allowed = number(group, &["memory.memsw.limit_in_bytes"]).filter(|both| *both < UNLIMITED)?;
        let used = number(group, &["memory.memsw.usage_in_bytes"])?;
        Some((allowed.saturating_sub(limit), used.saturating_sub(charged?)))
    })
}

// some avg10=1.25 avg60=0.40 avg300=0.01 total=774310
fn pressure(file: &Path) -> Observed<f64> {
    let stalls = Fields::read(file);
    let recent = stalls.text("some").and_then(|line| amount(line.strip_prefix("avg10=")?.split(' ').next()?));
    recent
        .filter(|percent| *percent <= 100.0)
        .ok_or_else(|| MetricState::unsupported("this kernel keeps no pressure stall information"))
}
