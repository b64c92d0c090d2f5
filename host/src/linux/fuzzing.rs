//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing is amiss.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use super::container::is_container;
use super::{Machine, mountinfo, neighbours, process, table, threads};
use crate::OomCounters;
use crate::counters::Interval;
use crate::machine::usage;
use crate::temperature::temperature;

/// Any of the files and messages that describe a process, a mount, a user or a neighbour.
pub fn kernel_text(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    if let Some(process) = table::StatReader::new().parse(1, bytes) {
        assert!(process.cpu_seconds.is_finite() && process.age_seconds >= 0.0);
    }
    black_box((
        mountinfo::Mount::parse(bytes),
        process::code_files(bytes),
        threads::Call::parse(&text),
        threads::Stat::parse(&text).map(|stat| stat.age()),
    ));
    black_box((table::users_in(&text), neighbours::read_messages(bytes, &mut Default::default()).ok()));
}

/// The `proc` and `sys` folders under `root`, read before and after `change`. Shares stay within 0 to 100.
pub fn machine(root: &Path, change: impl FnOnce()) {
    let (mut machine, counters) = (Machine::at(root), OomCounters::of(root, 1));
    let before = machine.counters();
    change();
    let mut after = machine.counters();
    after.at = before.at + Duration::from_secs(1);
    let usage = usage(&mut machine, Interval { before: &before, after: &after });
    let shares = [usage.cpu.usage_percent, usage.memory.usage_percent, usage.memory.memory_pressure];
    for share in shares.into_iter().flatten().chain(usage.cpu.per_core_usage) {
        assert!((0.0..=100.0).contains(&share), "{share}");
    }
    let amounts = [usage.cpu.load_avg_1, usage.cpu.frequency_mhz, usage.cgroup.throttled_seconds];
    assert!(amounts.into_iter().flatten().all(|amount| amount.is_finite() && amount >= 0.0), "{amounts:?}");
    black_box((temperature(machine.sensors()), is_container(root), machine.distribution()));
    black_box((machine.uptime_seconds().ok(), machine.boot_second().ok(), OomCounters::of_machine(root)));
    black_box(counters.and_then(|mut counters| counters.poll()));
}
