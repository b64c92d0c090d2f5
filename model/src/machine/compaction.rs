//! Cuts a full snapshot down to its compact form.

use std::cmp::Reverse;

use crate::{
    CompactDiskIo, CompactHost, CompactMemory, CompactProcess, CompactProcesses, CompactSnapshot, CpuUsage,
    MemoryUsage, NetworkUsage, Partition, ProcessRow, Snapshot, Temperature, clip,
};

const NAME_LENGTH: usize = 64;
const PATH_LENGTH: usize = 128;

/// What to keep. A limit that is absent or 0 is the default, and one past the maximum is the maximum.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompactOptions {
    /// Rows in each of the two process lists: 5 by default, at most 25.
    pub process_limit: Option<usize>,
    /// Part of a process's name, in any case.
    pub process_filter: Option<String>,
    /// File systems: 10 by default, at most 50.
    pub filesystem_limit: Option<usize>,
    /// Part of a mount point, device or type, in any case.
    pub filesystem_filter: Option<String>,
}

struct Filter<'a>(Option<&'a str>);

impl<'a> Filter<'a> {
    fn of(text: Option<&'a str>) -> Self {
        Self(text.map(str::trim).filter(|text| !text.is_empty()))
    }

    fn keep<'t, T, const N: usize>(&self, all: &'t [T], texts: fn(&T) -> [&str; N]) -> Vec<&'t T> {
        let wanted = self.0.unwrap_or_default().to_lowercase();
        all.iter().filter(|one| texts(one).iter().any(|text| text.to_lowercase().contains(&wanted))).collect()
    }

    fn echo(&self) -> Option<String> {
        self.0.map(name)
    }
}

fn limit(asked: Option<usize>, default: usize, most: usize) -> usize {
    asked.filter(|asked| *asked > 0).unwrap_or(default).min(most)
}

fn name(text: &str) -> String {
    clip(text, NAME_LENGTH).into()
}

impl Snapshot {
    /// The compact form, whose size does not grow with the machine.
    pub fn compact(&self, options: &CompactOptions) -> CompactSnapshot {
        let filesystem_limit = limit(options.filesystem_limit, 10, 50);
        let filter = Filter::of(options.filesystem_filter.as_deref());
        let mut matched =
            filter.keep(&self.disk.partitions, |one| [&one.mount_point, &one.device, &one.filesystem]);
        // A cut must not hide the file system that is hung or full.
        let urgency = |one: &Partition| match one.usage_percent {
            None => f64::INFINITY,
            Some(_) if one.read_only => -1.0,
            Some(percent) => percent,
        };
        matched.sort_by(|a, b| urgency(b).total_cmp(&urgency(a)));
        CompactSnapshot {
            schema_version: 1,
            kind: "monitor.compact_snapshot".into(),
            captured_at: self.last_update,
            host: CompactHost {
                hostname: name(&self.hostname),
                os: name(&self.os),
                platform: name(&self.platform),
                kernel: name(&self.kernel),
                uptime_seconds: self.uptime,
                metric_states: self.metric_states.kept([("uptime", "uptime_seconds")]),
            },
            cpu: cpu(&self.cpu),
            memory: memory(&self.memory),
            cgroup: self.cgroup.clone(),
            temperature: temperature(&self.temperature),
            network: NetworkUsage {
                bytes_sent_per_sec: self.network.bytes_sent_per_sec,
                bytes_recv_per_sec: self.network.bytes_recv_per_sec,
                metric_states: self.network.metric_states.only(&["bytes_sent_per_sec", "bytes_recv_per_sec"]),
                ..NetworkUsage::default()
            },
            disk_io: CompactDiskIo {
                read_per_sec: self.disk.read_per_sec,
                write_per_sec: self.disk.write_per_sec,
                metric_states: self.disk.metric_states.only(&["read_per_sec", "write_per_sec"]),
            },
            filesystems: matched.iter().copied().take(filesystem_limit).map(partition).collect(),
            filesystem_system_total: self.disk.partitions.len(),
            filesystem_total: matched.len(),
            filesystem_limit,
            filesystem_filter: filter.echo(),
            filesystems_truncated: matched.len() > filesystem_limit,
            processes: self.top_processes(options),
        }
    }

    fn top_processes(&self, options: &CompactOptions) -> CompactProcesses {
        let limit = limit(options.process_limit, 5, 25);
        let filter = Filter::of(options.process_filter.as_deref());
        let mut by_memory = filter.keep(&self.processes, |row| [&row.name]);
        by_memory.sort_by_key(|row| (Reverse(row.memory), row.pid));
        let mut by_cpu = by_memory.clone();
        by_cpu.sort_by(|a, b| b.cpu_percent.unwrap_or(-1.0).total_cmp(&a.cpu_percent.unwrap_or(-1.0)));
        CompactProcesses {
            system_total: self.processes.len(),
            matched: by_cpu.len(),
            limit,
            filter: filter.echo(),
            truncated: by_cpu.len() > limit,
            top_cpu: by_cpu.into_iter().take(limit).map(process).collect(),
            top_memory: by_memory.into_iter().take(limit).map(process).collect(),
            state: self.processes_state.clone(),
        }
    }
}

fn cpu(full: &CpuUsage) -> CpuUsage {
    let kept = ["usage_percent", "core_count", "thread_count", "frequency_mhz", "load_avg_1"];
    CpuUsage {
        load_avg_5: None,
        load_avg_15: None,
        per_core_usage: Vec::new(),
        history: Vec::new(),
        metric_states: full.metric_states.only(&kept),
        ..*full
    }
}

fn memory(full: &MemoryUsage) -> CompactMemory {
    let kept = ["total_bytes", "used_bytes", "available_bytes", "usage_percent", "swap_total", "swap_used"];
    let names = kept.map(|field| (field, field)).into_iter().chain([("memory_pressure", "pressure")]);
    CompactMemory {
        total_bytes: full.total_bytes,
        used_bytes: full.used_bytes,
        available_bytes: full.available_bytes,
        usage_percent: full.usage_percent,
        swap_total: full.swap_total,
        swap_used: full.swap_used,
        pressure: full.memory_pressure,
        metric_states: full.metric_states.kept(names),
    }
}

fn temperature(full: &Temperature) -> Temperature {
    Temperature {
        available: full.available,
        source: full.source.clone(),
        cpu_package: full.cpu_package,
        gpu: full.gpu,
        fan_rpm: full.fan_rpm,
        metric_states: full.metric_states.only(&["cpu_package", "gpu", "fan_rpm"]),
        ..Temperature::default()
    }
}

fn partition(full: &Partition) -> Partition {
    Partition {
        device: name(&full.device),
        mount_point: clip(&full.mount_point, PATH_LENGTH).into(),
        filesystem: name(&full.filesystem),
        state: full.state.clone(),
        ..*full
    }
}

fn process(row: &ProcessRow) -> CompactProcess {
    let names = [("cpu_percent", "cpu_percent"), ("memory", "memory_bytes"), ("threads", "threads")];
    CompactProcess {
        pid: row.pid,
        name: name(&row.name),
        cpu_percent: row.cpu_percent,
        memory_bytes: row.memory,
        threads: row.threads,
        status: row.status.clone(),
        parent: row.parent,
        is_system: row.is_system,
        is_protected: row.is_protected,
        metric_states: row.metric_states.kept(names),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MetricState;

    fn crowded(name: &str) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for n in 1..=300u32 {
            snapshot.processes.push(ProcessRow {
                pid: n,
                name: format!("{name}{n}"),
                cpu_percent: Some(n.into()),
                memory: Some((1000 - n).into()),
                ..ProcessRow::default()
            });
            snapshot.disk.partitions.push(Partition {
                device: name.into(),
                mount_point: format!("/{name}{n}"),
                filesystem: name.into(),
                usage_percent: (n != 7).then_some(f64::from(n) / 3.0),
                read_only: n == 300,
                ..Partition::default()
            });
        }
        snapshot
    }

    #[test]
    fn limits_are_clamped_and_the_worst_come_first() {
        let options =
            CompactOptions { process_limit: Some(9999), filesystem_limit: Some(9999), ..Default::default() };
        let compact = crowded("app").compact(&options);
        let processes = &compact.processes;
        assert_eq!((processes.limit, processes.top_cpu.len(), processes.truncated), (25, 25, true));
        assert_eq!((processes.top_cpu[0].pid, processes.top_memory[0].pid), (300, 1));
        assert_eq!((compact.filesystem_limit, compact.filesystems.len()), (50, 50));
        assert_eq!([0, 1].map(|at| compact.filesystems[at].mount_point.as_str()), ["/app7", "/app299"]);
    }

    #[test]
    fn filters_ignore_case_and_count_their_matches() {
        let compact = crowded("Éclair").compact(&CompactOptions {
            process_filter: Some("éCLAIR29".into()),
            filesystem_filter: Some("/ÉCLAIR300".into()),
            ..Default::default()
        });
        assert_eq!((compact.processes.system_total, compact.processes.matched), (300, 11));
        let counts =
            (compact.filesystem_system_total, compact.filesystem_total, compact.filesystems_truncated);
        assert_eq!(counts, (300, 1, false));
    }

    #[test]
    fn long_names_cannot_swell_it() {
        let name = "\u{1}".repeat(4000);
        let options = CompactOptions { process_filter: Some(name.clone()), ..Default::default() };
        let json = serde_json::to_string(&crowded(&name).compact(&options)).unwrap();
        assert!(json.len() < 26_000, "{} bytes", json.len());
    }

    #[test]
    fn a_renamed_value_keeps_its_reason_and_history_is_dropped() {
        let mut snapshot = Snapshot::default();
        snapshot.cpu.history = vec![1.0];
        snapshot
            .memory
            .metric_states
            .record::<f64>("memory_pressure", Err(MetricState::unsupported("no PSI")));
        let json = serde_json::to_value(snapshot.compact(&CompactOptions::default())).unwrap();
        let states = serde_json::json!({"pressure": {"state": "unsupported", "reason": "no PSI"}});
        assert_eq!(json["memory"], serde_json::json!({"metric_states": states}));
        assert_eq!(json["cpu"].get("history"), None);
    }
}
