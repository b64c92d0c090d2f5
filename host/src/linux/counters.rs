//! The machine's running totals: CPU time, and network and disk traffic.

use std::path::Path;
use std::time::Instant;

use monitor_model::MetricState;

use super::machine::{text, unreadable};
use crate::counters::{Counters, CpuTimes, Observed, Quota, Totals};

/// `diskstats` counts in these, whatever the device's own sector size.
const SECTOR: u64 = 512;

pub(super) fn counters(root: &Path, quota: Option<Quota>) -> Counters {
    let (at, stat) = (Instant::now(), text(root, "proc/stat").unwrap_or_default());
    let interfaces = text(root, "proc/net/dev").map(|table| interfaces(&table));
    Counters {
        at,
        cpu: cpu_lines(&stat).next().map(|(_, times)| times).ok_or_else(|| unreadable("proc/stat")),
        cores: cpu_lines(&stat).filter(|(name, _)| *name != "cpu").map(|(_, times)| times).collect(),
        quota,
        interfaces: interfaces.iter().flat_map(Totals::keys).cloned().collect(),
        network: interfaces.map(|all| outward(root, all)),
        disks: disks(root),
    }
}

// cpu  user nice system idle iowait irq softirq steal guest guest_nice
// cpu0 user nice …
pub(super) fn cpu_lines(stat: &str) -> impl Iterator<Item = (&str, CpuTimes)> {
    stat.lines().take_while(|line| line.starts_with("cpu")).filter_map(|line| {
        let (name, ticks) = line.split_once(' ')?;
        let ticks = numbers(ticks);
        let all: f64 = ticks.iter().take(8).map(|ticks| *ticks as f64).sum();
        Some((name, CpuTimes { busy: all - *ticks.get(3)? as f64 - *ticks.get(4)? as f64, all }))
    })
}

fn numbers(words: &str) -> Vec<u64> {
    words.split_whitespace().map_while(|word| word.parse().ok()).collect()
}

//   eth0: 9120433 7112 0 0 0 0 0 0 612870 5301 0 0 0 0 0 0
fn interfaces(table: &str) -> Totals<4> {
    let interface = |line: &str| {
        let (name, counts) = line.rsplit_once(':')?;
        let counts = numbers(counts);
        Some((name.trim().into(), [*counts.first()?, *counts.get(8)?, *counts.get(1)?, *counts.get(9)?]))
    };
    table.lines().filter_map(interface).collect()
}

/// A packet that crosses a bridge, a bond or a tunnel is counted on each, so only devices count, if there are any.
fn outward(root: &Path, mut all: Totals<4>) -> Totals<4> {
    all.remove("lo");
    let is_device = |name: &str| root.join("sys/class/net").join(name).join("device").exists();
    let (devices, others): (Totals<4>, _) = all.into_iter().partition(|(name, _)| is_device(name));
    if devices.is_empty() { others } else { devices }
}

// 254 0 vda 176096 39953 16825178 41177 335004 516763 50500720 390125 0 66932 460031
fn disks(root: &Path) -> Observed<Totals<2>> {
    let disk = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        let bytes = |column: usize| Some(words.get(column)?.parse::<u64>().ok()?.saturating_mul(SECTOR));
        // Partitions, RAID and mapped devices repeat the traffic of the disks below them.
        let name = words.get(2)?.replace('/', "!");
        let is_device = root.join("sys/block").join(&name).join("device").exists();
        is_device.then_some((name, [bytes(5)?, bytes(9)?]))
    };
    let disks: Totals<2> = text(root, "proc/diskstats")?.lines().filter_map(disk).collect();
    if disks.is_empty() {
        Err(MetricState::unsupported("no physical disk is visible here"))
    } else {
        Ok(disks)
    }
}
