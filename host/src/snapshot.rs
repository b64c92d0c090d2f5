//! One look at the whole machine.

use std::time::Duration;

use jiff::Timestamp;
use monitor_model::{
    MachineUsage, MetricState, MetricStates, Snapshot, SnapshotCapture, Temperature, Window,
};

use crate::counters::{Counters, Interval, Observed, SHORTEST_INTERVAL};
use crate::listing::Baseline;
use crate::platform::Machine;
use crate::temperature::temperature;
use crate::{hostname, machine, table};

const SHORTEST_HISTORY_STEP: Duration = Duration::from_millis(250);
const MOST_HISTORY_STEPS: u128 = 60;

/// How to take a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SnapshotOptions {
    /// The time to measure rates over, raised to 100 ms. Zero leaves rates out, and waits for nothing.
    pub interval: Duration,
    /// Whether to read temperature sensors.
    pub temperature_source: bool,
}

impl Default for SnapshotOptions {
    fn default() -> Self {
        Self { interval: Duration::from_secs(1), temperature_source: true }
    }
}

/// The machine and all its processes. If `run` ends early, the snapshot covers the time until then.
pub fn snapshot(options: &SnapshotOptions, run: &Window) -> Snapshot {
    let mut machine = Machine::new();
    let baseline = (!options.interval.is_zero()).then(Baseline::now);
    let first = machine.counters();
    let steps = watch(&mut machine, options.interval, run);
    let interval = Interval { before: &first, after: steps.last().map_or(&first, |step| &step.counters) };
    let capture = SnapshotCapture {
        state: match run.is_open() {
            true => interval.seconds().err().unwrap_or(MetricState::OBSERVED),
            false => MetricState::unavailable("the snapshot was interrupted before the end of its interval"),
        },
        interval_ms: interval.after.at.duration_since(first.at).as_millis() as u64,
    };
    let processes = table::rows(baseline.filter(|_| interval.seconds().is_ok()), machine.memory().total.ok());
    let processes_last_update = Timestamp::now();
    let processes_state = match processes.is_empty() {
        true => MetricState::unavailable("the process table cannot be read"),
        false => MetricState::OBSERVED,
    };
    let mut usage = machine::usage(&mut machine, interval);
    add_history(&mut usage, &first, &steps);
    let temperature = temperature(match options.temperature_source {
        true => machine.sensors(),
        false => Err(MetricState::unavailable("turned off by --no-temperature-source")),
    });
    let mut states = MetricStates::default();
    Snapshot {
        hostname: hostname(),
        os: rustix::system::uname().sysname().to_string_lossy().to_lowercase(),
        platform: machine.distribution(),
        kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
        uptime: states.record("uptime", machine.uptime_seconds()),
        boot_time: states.record("boot_time", machine.boot_second().and_then(timestamp)),
        last_update: Timestamp::now(),
        capture,
        capabilities: capabilities(&usage, &temperature, &processes_state),
        cpu: usage.cpu,
        memory: usage.memory,
        cgroup: usage.cgroup,
        temperature,
        network: usage.network,
        disk: usage.disk,
        processes,
        processes_state,
        processes_last_update,
        metric_states: states,
    }
}

fn timestamp(second: i64) -> Observed<Timestamp> {
    Timestamp::from_second(second).map_err(|_| MetricState::unavailable("the boot time is out of range"))
}

struct Step {
    counters: Counters,
    memory_percent: Option<f64>,
}

fn watch(machine: &mut Machine, interval: Duration, run: &Window) -> Vec<Step> {
    let mut steps = Vec::new();
    if interval.is_zero() {
        return steps;
    }
    let count =
        (interval.as_millis() / SHORTEST_HISTORY_STEP.as_millis()).clamp(1, MOST_HISTORY_STEPS) as u32;
    for _ in 0..count {
        let is_open = run.wait(interval.max(SHORTEST_INTERVAL) / count);
        steps.push(Step {
            counters: machine.counters(),
            memory_percent: machine.memory().usage_percent().ok(),
        });
        if !is_open {
            break;
        }
    }
    steps
}

fn add_history(usage: &mut MachineUsage, first: &Counters, steps: &[Step]) {
    let mut before = first;
    for step in steps {
        let interval = Interval { before, after: &step.counters };
        usage.cpu.history.extend(interval.cpu_percent());
        usage.memory.history.extend(step.memory_percent);
        usage.network.download_history.extend(interval.network_rate(0));
        usage.network.upload_history.extend(interval.network_rate(1));
        usage.disk.read_history.extend(interval.disk_rate(0));
        usage.disk.write_history.extend(interval.disk_rate(1));
        before = &step.counters;
    }
}

/// Each group stands as its leading value does.
fn capabilities(usage: &MachineUsage, temperature: &Temperature, processes: &MetricState) -> MetricStates {
    let sensors = temperature.metric_states.get("cpu_package");
    let groups = [
        ("cpu", usage.cpu.metric_states.get("thread_count")),
        ("memory", usage.memory.metric_states.get("total_bytes")),
        ("memory_pressure", usage.memory.metric_states.get("memory_pressure")),
        ("network", usage.network.metric_states.get("bytes_sent")),
        ("disk_io", usage.disk.metric_states.get("read_bytes")),
        ("filesystems", usage.disk.metric_states.get("partitions")),
        ("temperature", if temperature.available { Some(&MetricState::OBSERVED) } else { sensors }),
        ("processes", Some(processes)),
    ];
    MetricStates(
        groups.into_iter().filter_map(|(group, state)| Some((group.into(), state?.clone()))).collect(),
    )
}
