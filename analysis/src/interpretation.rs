//! A snapshot in words, and where to look next.

use monitor_model::{Action, ProcessRow, Snapshot, Voice, bytes_text, clip, printable};

const BUSY_MACHINE: f64 = 80.0;
const BUSY_PROCESS: f64 = 25.0;
/// Where many share the CPUs, even the busiest gets little.
const STARVED_PROCESS: f64 = 3.0;
const FULL_MEMORY: f64 = 85.0;
const MEMORY_STALLS: f64 = 10.0;
const FULL_DISK: f64 = 90.0;
const MANY_ZOMBIES: usize = 20;

fn shown(text: &str) -> String {
    clip(&printable(text), 64).into()
}

fn named(row: &ProcessRow) -> String {
    format!("{} (pid {})", shown(&row.name), row.pid)
}

/// The summary, and the next steps.
pub fn interpret(snapshot: &Snapshot, voice: &Voice) -> (String, Vec<String>) {
    let (mut findings, mut next) = (Vec::new(), Vec::new());
    let targets = || snapshot.processes.iter().filter(|row| !row.is_protected);
    let load = |row: &ProcessRow| row.cpu_percent.unwrap_or(0.0);

    let is_crowded = snapshot.cpu.usage_percent.is_some_and(|busy| busy >= BUSY_MACHINE);
    let busy = if is_crowded { STARVED_PROCESS } else { BUSY_PROCESS };
    if is_crowded {
        findings.push("The CPUs are nearly all in use.".to_owned());
    }
    if let Some(row) = targets().max_by(|a, b| load(a).total_cmp(&load(b))).filter(|row| load(row) >= busy) {
        findings.push(format!("{} is the busiest process, at {:.0}% of a core.", named(row), load(row)));
        next.push(format!(
            "{} tells what is wrong with {}",
            voice.say(&Action::Analyze(row.pid)),
            shown(&row.name)
        ));
    }
    let memory = &snapshot.memory;
    if memory.usage_percent.is_some_and(|used| used >= FULL_MEMORY)
        || memory.memory_pressure.is_some_and(|stalled| stalled >= MEMORY_STALLS)
    {
        findings.push("Memory is short.".into());
        if let Some((bytes, row)) =
            targets().filter_map(|row| Some((row.memory?, row))).max_by_key(|(bytes, _)| *bytes)
        {
            findings.push(format!("{} holds most, {}.", named(row), bytes_text(bytes as f64)));
            next.push(format!(
                "{} tells whether {} still grows",
                voice.say(&Action::Analyze(row.pid)),
                shown(&row.name)
            ));
        }
    }
    findings.extend(storage(snapshot));
    let zombies = snapshot.processes.iter().filter(|row| row.status == "zombie").count();
    if zombies >= MANY_ZOMBIES {
        findings.push(format!("{zombies} zombies wait for their parents."));
    }
    if findings.is_empty() {
        let is_measured = snapshot.cpu.usage_percent.is_some();
        findings.push(if is_measured { "Nothing stands out." } else { "Nothing else stands out." }.into());
    }
    if next.is_empty() {
        let all = voice.call("analyze", "monitor_analyze", &["no pid"]);
        next.push(format!("{all} watches every process for leaks and hangs, which one look cannot show"));
    }
    next.push(format!(
        "{} lists the faults that are known",
        Voice { server: None, ..voice.clone() }.call("issues", "monitor_issues", &[])
    ));
    (format!("{}. {}", figures(snapshot), findings.join(" ")), next)
}

fn figures(snapshot: &Snapshot) -> String {
    let capacity = match (snapshot.cgroup.cpu_quota_cores, snapshot.cpu.thread_count) {
        (Some(quota), _) => format!(" of the cgroup's quota of {quota} cores"),
        (None, Some(count)) => format!(" of {count} cores"),
        (None, None) => String::new(),
    };
    let cpu =
        snapshot.cpu.usage_percent.map_or("not measured".into(), |busy| format!("{busy:.0}%{capacity}"));
    let memory = snapshot.memory.usage_percent.zip(snapshot.memory.total_bytes);
    let memory = memory.map_or("not measured".into(), |(used, all)| {
        let limit = if snapshot.cgroup.mem_limit_bytes == Some(all) { "the cgroup's limit of " } else { "" };
        format!("{used:.0}% of {limit}{}", bytes_text(all as f64))
    });
    format!("CPU {cpu}, memory {memory}, {} processes", snapshot.processes.len())
}

/// The fullest file system if it is nearly full, and one that gave no answer.
fn storage(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    let writable = || snapshot.disk.partitions.iter().filter(|one| !one.read_only);
    let fullest = writable()
        .filter_map(|one| Some((one.usage_percent.filter(|used| *used >= FULL_DISK)?, one)))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let silent = writable().find(|one| !one.state.is_observed());
    let full = fullest.map(|(used, one)| format!("{} is {used:.0}% full.", shown(&one.mount_point)));
    full.into_iter().chain(silent.map(|one| format!("{} could not be measured.", shown(&one.mount_point))))
}

#[cfg(test)]
mod tests {
    use monitor_model::{MetricState, Partition};

    use super::*;

    #[test]
    fn trouble_is_named_and_leads_to_a_process_that_may_be_investigated() {
        let mut snapshot = Snapshot::default();
        let row = |pid, cpu, is_protected| ProcessRow {
            pid,
            name: "api".into(),
            cpu_percent: Some(cpu),
            is_protected,
            ..ProcessRow::default()
        };
        snapshot.processes = vec![row(2, 100.0, true), row(7, 96.0, false)];
        let disk = |mount: &str, used, read_only| Partition {
            mount_point: mount.into(),
            usage_percent: Some(used),
            read_only,
            state: MetricState::OBSERVED,
            ..Partition::default()
        };
        snapshot.disk.partitions = vec![disk("/snap", 100.0, true), disk("/var", 97.0, false)];
        let (summary, next) =
            interpret(&snapshot, &Voice { audience: monitor_model::Audience::Agent, ..Voice::default() });
        assert!(summary.starts_with("CPU not measured, memory not measured"), "{summary}");
        assert!(summary.ends_with("api (pid 7) is the busiest process, at 96% of a core. /var is 97% full."));
        assert!(next[0].starts_with("monitor_analyze with pid=7"), "{next:?}");
        assert!(interpret(&snapshot, &Voice::default()).1[0].starts_with("`monitor analyze --pid 7`"));
    }
}
