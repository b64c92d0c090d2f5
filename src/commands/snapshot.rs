//! `monitor snapshot`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use monitor_engine::operations::{MachineView, SnapshotForm, SnapshotRequest};
use monitor_model::{CompactOptions, CompactSnapshot, MetricStates, parse_duration, seconds_text};
use monitor_report::terminal::{Column, Terminal};

use super::cells::{bytes, percent, shown};
use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// Show the machine's load, what it means, and where to look next
#[derive(Args)]
#[command(
    after_help = "Examples:\n  monitor snapshot\n  monitor snapshot --compact --process-filter node --json"
)]
pub(crate) struct Command {
    /// The time to measure rates over; 0 leaves them out
    #[arg(short, long, default_value = "1s", value_parser = parse_duration)]
    interval: Duration,
    /// With --json, the bounded form without history
    #[arg(long)]
    compact: bool,
    /// How many processes to list, at most 25 [default: 5; all in the full JSON]
    #[arg(long, value_name = "COUNT")]
    process_limit: Option<usize>,
    /// Part of a process's name, in any case
    #[arg(long, value_name = "TEXT")]
    process_filter: Option<String>,
    /// How many file systems to list, at most 50 [default: 10; all in the full JSON]
    #[arg(long, value_name = "COUNT")]
    filesystem_limit: Option<usize>,
    /// Part of a mount point, device or type, in any case
    #[arg(long, value_name = "TEXT")]
    filesystem_filter: Option<String>,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let request = SnapshotRequest {
            interval: Some(self.interval),
            no_temperature_source: global.no_temperature_source,
            compact: self.compact || !global.json,
            process_limit: self.process_limit,
            process_filter: self.process_filter,
            filesystem_limit: self.filesystem_limit,
            filesystem_filter: self.filesystem_filter,
        };
        let view = perform(global, "Measuring", &request)?;
        output::either(global, &view, |terminal| match &view.snapshot {
            SnapshotForm::Compact(machine) => draw(terminal, &view, machine),
            SnapshotForm::Full(full) => draw(terminal, &view, &full.compact(&CompactOptions::default())),
        })
    }
}

fn draw(terminal: &Terminal, view: &MachineView, machine: &CompactSnapshot) -> String {
    let advice = view.next.iter().map(|step| ("Next", step.clone()));
    let verdict = terminal.facts([("Summary", view.summary.clone())].into_iter().chain(advice));
    [terminal.facts(figures(machine)), filesystems(terminal, machine), processes(terminal, machine), verdict]
        .join("\n")
}

/// The text, or else why `field` was not observed.
fn or_reason(text: Option<String>, states: &MetricStates, field: &str) -> String {
    let reason =
        || states.get(field).and_then(|state| state.reason.as_deref()).unwrap_or("no reason is known");
    text.unwrap_or_else(|| format!("not observed: {}", reason()))
}

fn figures(machine: &CompactSnapshot) -> Vec<(&'static str, String)> {
    let CompactSnapshot { host, cpu, memory, network, disk_io, temperature, cgroup, .. } = machine;
    let uptime =
        host.uptime_seconds.map(|up| format!(", up {}", seconds_text(up as f64))).unwrap_or_default();
    let cores =
        cgroup.cpu_quota_cores.map_or_else(|| shown(cpu.thread_count), |quota| format!("a quota of {quota}"));
    let load = cpu.load_avg_1.map(|load| format!(", load {load:.2}")).unwrap_or_default();
    let busy = cpu.usage_percent.map(|busy| format!("{busy:.1}% of {cores} cores{load}"));
    let swap = memory.swap_total.filter(|all| *all > 0);
    let swap = swap
        .map(|all| format!(", swap {} of {}", bytes(memory.swap_used), bytes(Some(all))))
        .unwrap_or_default();
    let used = memory.usage_percent.map(|used| {
        format!("{used:.1}%, {} of {}{swap}", bytes(memory.used_bytes), bytes(memory.total_bytes))
    });
    let rates = |a: Option<u64>, a_is, b: Option<u64>, b_is| {
        a.and(b).map(|_| format!("{}/s {a_is}, {}/s {b_is}", bytes(a), bytes(b)))
    };
    let traffic = rates(network.bytes_recv_per_sec, "in", network.bytes_sent_per_sec, "out");
    let transfers = rates(disk_io.read_per_sec, "read", disk_io.write_per_sec, "written");
    let heat = temperature.cpu_package.map(|degrees| format!("{degrees:.0} °C at the CPU"));
    vec![
        ("Host", format!("{}, {} {}{uptime}", host.hostname, host.platform, host.kernel)),
        ("CPU", or_reason(busy, &cpu.metric_states, "usage_percent")),
        ("Memory", or_reason(used, &memory.metric_states, "usage_percent")),
        ("Network", or_reason(traffic, &network.metric_states, "bytes_recv_per_sec")),
        ("Disks", or_reason(transfers, &disk_io.metric_states, "read_per_sec")),
        ("Heat", or_reason(heat, &temperature.metric_states, "cpu_package")),
    ]
}

fn filesystems(terminal: &Terminal, machine: &CompactSnapshot) -> String {
    let columns = [
        Column::path("MOUNT"),
        Column::right("USED"),
        Column::right("FREE"),
        Column::right("SIZE"),
        Column::left("TYPE"),
    ];
    let rows = machine.filesystems.iter().map(|one| {
        let kind = one
            .state
            .reason
            .as_ref()
            .map_or(one.filesystem.clone(), |why| format!("{}: {why}", one.filesystem));
        vec![
            one.mount_point.clone(),
            percent(one.usage_percent),
            bytes(one.free_bytes),
            bytes(one.total_bytes),
            kind,
        ]
    });
    let mut table = terminal.table(&columns, &rows.collect::<Vec<_>>());
    if machine.filesystems_truncated {
        table += &format!("The fullest {} of {}.\n", machine.filesystems.len(), machine.filesystem_total);
    }
    table
}

fn processes(terminal: &Terminal, machine: &CompactSnapshot) -> String {
    let listed = &machine.processes;
    let largest =
        listed.top_memory.iter().filter(|row| listed.top_cpu.iter().all(|busy| busy.pid != row.pid));
    let rows = listed.top_cpu.iter().chain(largest);
    let rows = rows.map(|row| {
        vec![row.pid.to_string(), percent(row.cpu_percent), bytes(row.memory_bytes), row.name.clone()]
    });
    let columns = [Column::right("PID"), Column::right("CPU"), Column::right("MEMORY"), Column::left("NAME")];
    let mut table = terminal.table(&columns, &rows.collect::<Vec<_>>());
    if listed.truncated {
        table += &format!("The busiest and the largest of {}.\n", listed.matched);
    }
    table
}
