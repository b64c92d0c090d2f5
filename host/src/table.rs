//! The process table, with owners and CPU use.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_model::{
    CommandLine, Deployment, MetricState, MetricStates, ProcessDetails, ProcessRow, Window, clip, percent,
};

use crate::blocking::Blocking;
use crate::counters::{SHORTEST_INTERVAL, too_short};
use crate::listing::Baseline;
use crate::platform::{self, Machine};
use crate::{ProcessError, ProcessSummary, list_processes};

const PROGRAM_LENGTH: usize = 256;
const COMMAND_LINE_LENGTH: usize = 32_768;

/// Arguments are read from a process's memory, which a process that is stuck on a dead mount keeps locked.
static ARGUMENTS: Blocking<u32> = Blocking::within(Duration::from_secs(3));

/// Whose a process is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Owner {
    pub(crate) real: u32,
    pub(crate) effective: u32,
}

/// A process, and its CPU use if that was measured.
type Measured = (ProcessSummary, Option<f64>);

/// Every process of every user, busiest first. CPU use is measured over `interval`, raised to 100 ms; with
/// an interval of zero it is left out.
pub fn process_rows(interval: Duration, run: &Window) -> Vec<ProcessRow> {
    let memory = memory_total();
    rows(baseline_before(interval, run), memory)
}

/// The rows of processes whose CPU use the caller has measured.
pub fn rows_of<'a>(loads: impl IntoIterator<Item = (&'a ProcessSummary, f64)>) -> Vec<ProcessRow> {
    let (memory, users) = (memory_total(), platform::user_names());
    loads.into_iter().map(|(process, cpu)| row(process, Some(percent(cpu, 100.0)), memory, &users)).collect()
}

/// Like [`process_rows`], with each process's executable, folder and arguments.
pub fn process_details(interval: Duration, run: &Window) -> Vec<ProcessDetails> {
    details(measured(baseline_before(interval, run)))
}

/// Like [`process_details`], for one process. A zombie is one.
pub fn process_details_of(
    pid: u32,
    interval: Duration,
    run: &Window,
) -> Result<ProcessDetails, ProcessError> {
    if let Some(leader) = platform::process_of_thread(pid) {
        return Err(ProcessError::Thread { id: pid, pid: leader });
    }
    let mut all = measured(baseline_before(interval, run));
    all.retain(|(process, _)| process.pid == pid);
    details(all).pop().ok_or(ProcessError::NotFound(pid))
}

pub(crate) fn memory_total() -> Option<u64> {
    Machine::new().memory().total.ok()
}

/// Waits out `interval`, and returns the CPU times from before it, unless it was too short to measure.
fn baseline_before(interval: Duration, run: &Window) -> Option<Baseline> {
    let baseline = (!interval.is_zero()).then(Baseline::now)?;
    let waited = Window::endless();
    run.wait(interval.max(SHORTEST_INTERVAL));
    (waited.elapsed() >= SHORTEST_INTERVAL).then_some(baseline)
}

fn measured(baseline: Option<Baseline>) -> Vec<Measured> {
    let Some(baseline) = baseline else {
        let mut all = list_processes();
        all.sort_by_key(|process| std::cmp::Reverse(process.rss_bytes));
        return all.into_iter().map(|process| (process, None)).collect();
    };
    baseline.loads().into_iter().map(|load| (load.process, Some(percent(load.cpu_percent, 100.0)))).collect()
}

pub(crate) fn rows(baseline: Option<Baseline>, memory: Option<u64>) -> Vec<ProcessRow> {
    let all = measured(baseline);
    let users = platform::user_names();
    let rows = all.iter().map(|(process, cpu)| row(process, *cpu, memory, &users));
    // A process that has no owner any more has usually exited since it was listed.
    rows.filter(|row| row.user.is_some() || platform::summary(row.pid).is_some()).collect()
}

pub(crate) fn row(
    process: &ProcessSummary,
    cpu_percent: Option<f64>,
    memory: Option<u64>,
    users: &HashMap<u32, String>,
) -> ProcessRow {
    let hidden = || MetricState::unavailable("not readable by this user");
    let (owner, traffic) = (platform::owner(process.pid), platform::storage_traffic(process.pid));
    let user = owner.map(|owner| users.get(&owner.effective).cloned().unwrap_or(owner.effective.to_string()));
    // macOS gives 0 for the memory of a process that this user may not look inside.
    let rss = Some(process.rss_bytes).filter(|bytes| *bytes > 0 || owner.is_some());
    let share = rss.zip(memory).map(|(rss, all)| percent(rss as f64, all as f64));
    let threads = process.threads.ok_or_else(|| MetricState::unsupported("this system does not say"));
    let mut states = MetricStates::default();
    ProcessRow {
        pid: process.pid,
        name: process.name.clone(),
        deployment: Deployment::default(),
        is_kernel: process.is_kernel,
        cpu_percent: states.record_gap(
            "cpu_percent",
            rss.ok_or_else(hidden).and_then(|_| cpu_percent.ok_or_else(too_short)),
        ),
        memory: states.record_gap("memory", rss.ok_or_else(hidden)),
        memory_percent: states.record_gap("memory_percent", share.ok_or_else(hidden)),
        threads: states.record_gap("threads", threads),
        user: states.record_gap("user", user.ok_or_else(hidden)),
        status: state_words(process).0.into(),
        parent: process.parent,
        is_system: owner.is_some_and(|owner| {
            [owner.real, owner.effective].iter().any(|uid| platform::SYSTEM_USERS.contains(uid))
        }),
        is_protected: process.protection().is_some(),
        io_read_bytes: states.record_gap("io_read_bytes", traffic.map(|(read, _)| read).ok_or_else(hidden)),
        io_write_bytes: states
            .record_gap("io_write_bytes", traffic.map(|(_, wrote)| wrote).ok_or_else(hidden)),
        metric_states: states,
    }
}

/// The state as a row has it, and as details have it.
fn state_words(process: &ProcessSummary) -> (&'static str, &'static str) {
    match process.state {
        _ if process.is_zombie() => ("zombie", "Zombie"),
        'R' | 'Z' => ("running", "Run"),
        'S' => ("sleeping", "Sleep"),
        'D' => ("disk_wait", "UninterruptibleDiskSleep"),
        'I' | 'P' => ("idle", "Idle"),
        'T' => ("stopped", "Stop"),
        't' => ("stopped", "Tracing"),
        _ => ("unknown", "Unknown"),
    }
}

fn details(all: Vec<Measured>) -> Vec<ProcessDetails> {
    let memory = memory_total();
    let arguments =
        ARGUMENTS.each(all.iter().map(|(process, _)| process.pid).collect(), |pid| platform::arguments(*pid));
    let unreadable = || ProcessDetails::UNREADABLE.to_owned();
    let shown = |path: Option<PathBuf>| path.map_or_else(unreadable, |path| path.display().to_string());
    let describe = |((process, cpu), arguments): (Measured, Option<Vec<OsString>>)| {
        let (pid, owner) = (process.pid, platform::owner(process.pid));
        let executable = platform::executable(pid);
        let words: Vec<_> = arguments.iter().flatten().map(|word| word.to_string_lossy()).collect();
        let program = program(words.first().map_or("", |word| word), executable.as_deref());
        ProcessDetails {
            pid,
            cpu,
            mem_bytes: process.rss_bytes,
            state: state_words(&process).1.into(),
            user: owner.map_or_else(unreadable, |owner| owner.real.to_string()),
            cmd: if arguments.is_some() { program } else { unreadable() },
            exe: shown(executable),
            ppid: Some(process.parent).filter(|parent| *parent != 0),
            threads: process.threads,
            run_time: process.age_seconds as u64,
            cwd: shown(platform::working_folder(pid)),
            state_letter: process.state,
            uid: owner.map(|owner| owner.real),
            effective_uid: owner.map(|owner| owner.effective),
            descriptors: platform::descriptor_count(pid),
            cpu_seconds: process.cpu_seconds,
            memory_percent: memory.map(|all| percent(process.rss_bytes as f64, all as f64)),
            is_kernel: process.is_kernel,
            is_zombie: process.is_zombie(),
            command_line: CommandLine::new(clip(&words.join(" "), COMMAND_LINE_LENGTH)),
            name: process.name,
            deployment: Deployment::default(),
        }
    };
    all.into_iter().zip(arguments).map(describe).collect()
}

/// A program that sets its title puts its whole command line, secrets too, in the first argument. So that
/// ends at its first space, unless it is the executable's path.
fn program(first: &str, executable: Option<&Path>) -> String {
    let is_path = executable.is_some_and(|executable| executable.ends_with(first.trim_start_matches("./")));
    clip(if is_path { first } else { first.split_whitespace().next().unwrap_or("") }, PROGRAM_LENGTH).into()
}
