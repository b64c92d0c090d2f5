//! Measures the machine, one interval after another.

use monitor_model::{CpuUsage, DiskUsage, MachineUsage, MemoryUsage, MetricStates, NetworkUsage, percent};

use crate::counters::{Counters, Interval, Observed, total};
use crate::platform::Machine;

/// This machine's cores, load and memory.
pub fn host_load() -> monitor_model::HostLoad {
    monitor_model::HostLoad { hostname: hostname(), ..crate::platform::host_load() }
}

/// This machine's name.
pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// What the system says of its processors, apart from their use.
pub(crate) struct CpuFacts {
    pub(crate) cores: Observed<u32>,
    pub(crate) frequency_mhz: Observed<f64>,
    pub(crate) load: Observed<[f64; 3]>,
}

/// Memory, in bytes.
pub(crate) struct MemoryFacts {
    pub(crate) total: Observed<u64>,
    pub(crate) used: Observed<u64>,
    pub(crate) available: Observed<u64>,
    pub(crate) free: Observed<u64>,
    /// All of it, and what is used.
    pub(crate) swap: Observed<(u64, u64)>,
    pub(crate) pressure: Observed<f64>,
    pub(crate) is_of_cgroup: bool,
}

impl MemoryFacts {
    pub(crate) fn usage_percent(&self) -> Observed<f64> {
        Ok(percent(self.used.clone()? as f64, self.total.clone()? as f64).min(100.0))
    }
}

/// The machine without its processes, cheaply enough to read each second.
///
/// ```
/// let mut meter = monitor_host::MachineMeter::new();
/// std::thread::sleep(std::time::Duration::from_millis(100));
/// assert!(meter.tick().memory.total_bytes.is_some());
/// ```
#[derive(Debug)]
pub struct MachineMeter {
    machine: Machine,
    last: Counters,
}

impl Default for MachineMeter {
    fn default() -> Self {
        Self::new()
    }
}

impl MachineMeter {
    /// Starts the first interval.
    pub fn new() -> Self {
        let mut machine = Machine::new();
        Self { last: machine.counters(), machine }
    }

    /// The machine since the last tick. Within 100 ms of it rates are left out, and the interval runs on.
    pub fn tick(&mut self) -> MachineUsage {
        let now = self.machine.counters();
        let interval = Interval { before: &self.last, after: &now };
        let usage = usage(&mut self.machine, interval);
        if interval.seconds().is_ok() {
            self.last = now;
        }
        usage
    }
}

pub(crate) fn usage(machine: &mut Machine, interval: Interval<'_>) -> MachineUsage {
    MachineUsage {
        cpu: cpu(machine.cpu_facts(), interval),
        memory: memory(machine.memory()),
        cgroup: machine.cgroup(),
        network: network(interval),
        disk: disk(machine, interval),
    }
}

fn cpu(facts: CpuFacts, interval: Interval<'_>) -> CpuUsage {
    let mut states = MetricStates::default();
    let threads = interval.after.cpu.clone().map(|_| interval.after.cores.len() as u32);
    let load = |span: usize| facts.load.clone().map(|load| load[span]);
    let usage_percent = states.record("usage_percent", interval.cpu_percent());
    if let Some(remark) = interval.cpu_remark() {
        states.remark("usage_percent", remark);
    }
    CpuUsage {
        usage_percent,
        core_count: states.record("core_count", facts.cores),
        thread_count: states.record("thread_count", threads),
        frequency_mhz: states.record("frequency_mhz", facts.frequency_mhz),
        load_avg_1: states.record("load_avg_1", load(0)),
        load_avg_5: states.record("load_avg_5", load(1)),
        load_avg_15: states.record("load_avg_15", load(2)),
        per_core_usage: states.record("per_core_usage", interval.core_percents()).unwrap_or_default(),
        history: Vec::new(),
        metric_states: states,
    }
}

fn memory(facts: MemoryFacts) -> MemoryUsage {
    let mut states = MetricStates::default();
    let swap = |part: fn((u64, u64)) -> u64| facts.swap.clone().map(part);
    let mut memory = MemoryUsage {
        usage_percent: states.record("usage_percent", facts.usage_percent()),
        total_bytes: states.record("total_bytes", facts.total),
        used_bytes: states.record("used_bytes", facts.used),
        available_bytes: states.record("available_bytes", facts.available),
        free_bytes: states.record("free_bytes", facts.free),
        swap_total: states.record("swap_total", swap(|(total, _)| total)),
        swap_used: states.record("swap_used", swap(|(_, used)| used)),
        swap_free: states.record("swap_free", swap(|(total, used)| total.saturating_sub(used))),
        memory_pressure: states.record("memory_pressure", facts.pressure),
        history: Vec::new(),
        metric_states: states,
    };
    if facts.is_of_cgroup {
        memory.metric_states.remark("total_bytes", "the control group's limit");
    }
    memory
}

fn network(interval: Interval<'_>) -> NetworkUsage {
    let (mut states, totals) = (MetricStates::default(), &interval.after.network);
    NetworkUsage {
        bytes_recv_per_sec: states.record("bytes_recv_per_sec", interval.network_rate(0)),
        bytes_sent_per_sec: states.record("bytes_sent_per_sec", interval.network_rate(1)),
        bytes_recv: states.record("bytes_recv", total(totals, 0)),
        bytes_sent: states.record("bytes_sent", total(totals, 1)),
        packets_recv: states.record("packets_recv", total(totals, 2)),
        packets_sent: states.record("packets_sent", total(totals, 3)),
        interfaces: interval.after.interfaces.clone(),
        metric_states: states,
        ..NetworkUsage::default()
    }
}

fn disk(machine: &mut Machine, interval: Interval<'_>) -> DiskUsage {
    let (mut states, totals) = (MetricStates::default(), &interval.after.disks);
    DiskUsage {
        read_per_sec: states.record("read_per_sec", interval.disk_rate(0)),
        write_per_sec: states.record("write_per_sec", interval.disk_rate(1)),
        read_bytes: states.record("read_bytes", total(totals, 0)),
        write_bytes: states.record("write_bytes", total(totals, 1)),
        partitions: states.record("partitions", machine.partitions()).unwrap_or_default(),
        metric_states: states,
        ..DiskUsage::default()
    }
}
