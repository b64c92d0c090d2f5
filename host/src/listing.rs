//! Every process of the machine, cheaply.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use monitor_model::{ProcessKey, Window};

use crate::platform;

/// What the process table says of one process.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessSummary {
    /// Its pid.
    pub pid: u32,
    /// Its parent's pid, or 0.
    pub parent: u32,
    /// Its process group.
    pub group: u32,
    /// The kernel's name for it.
    pub name: String,
    /// Its state, as the letter that `ps` shows.
    pub state: char,
    /// When it started, in the system's own unit. Only equality and order mean anything.
    pub started: u64,
    /// Its age.
    pub age_seconds: f64,
    /// The CPU time that it has used.
    pub cpu_seconds: f64,
    /// That of the children that it has collected.
    pub children_cpu_seconds: f64,
    /// Its resident memory.
    pub rss_bytes: u64,
    /// Its threads, where the system says.
    pub threads: Option<u32>,
    /// Whether it is part of the kernel.
    pub is_kernel: bool,
    /// Whether it has begun to exit. It gives up its memory first, which is no measurement of it.
    pub is_exiting: bool,
}

impl ProcessSummary {
    /// What tells it from a later owner of its pid.
    pub fn key(&self) -> ProcessKey {
        ProcessKey { pid: self.pid, started: self.started }
    }

    /// Whether it has exited. A main thread that ends before the others also shows as `Z`.
    pub fn is_zombie(&self) -> bool {
        matches!(self.state, 'Z' | 'X') && self.threads.is_none_or(|threads| threads <= 1)
    }
}

/// A process and the CPU that it used over a short interval.
#[derive(Clone, Debug, PartialEq)]
pub struct ProcessLoad {
    /// The process at the end of the interval.
    pub process: ProcessSummary,
    /// 100 is one core.
    pub cpu_percent: f64,
}

/// Every process that this user can see.
pub fn list_processes() -> Vec<ProcessSummary> {
    platform::summaries()
}

/// Every process, with its CPU use over `interval`, busiest first.
pub fn measure_loads(interval: Duration, run: &Window) -> Vec<ProcessLoad> {
    let baseline = Baseline::now();
    run.wait(interval);
    baseline.loads()
}

/// The CPU time that each process had used at one moment.
pub(crate) struct Baseline {
    taken: Instant,
    cpu_seconds: HashMap<(u32, u64), f64>,
}

impl Baseline {
    pub(crate) fn now() -> Self {
        let used = |process: ProcessSummary| ((process.pid, process.started), process.cpu_seconds);
        Self { taken: Instant::now(), cpu_seconds: list_processes().into_iter().map(used).collect() }
    }

    /// Every process, with its CPU use since that moment, busiest first.
    pub(crate) fn loads(&self) -> Vec<ProcessLoad> {
        let seconds = self.taken.elapsed().as_secs_f64();
        let mut loads: Vec<_> = list_processes()
            .into_iter()
            .map(|process| {
                let before = self.cpu_seconds.get(&(process.pid, process.started)).unwrap_or(&0.0);
                let used = (process.cpu_seconds - before).max(0.0);
                ProcessLoad { process, cpu_percent: 100.0 * used / seconds }
            })
            .collect();
        loads.sort_by(|a, b| {
            b.cpu_percent.total_cmp(&a.cpu_percent).then(b.process.rss_bytes.cmp(&a.process.rss_bytes))
        });
        loads
    }
}

/// The living descendants of `ancestor` among `all`, nearest first. monitor itself is left out.
pub fn descendants<'a>(
    ancestor: u32,
    all: impl IntoIterator<Item = &'a ProcessSummary>,
) -> Vec<&'a ProcessSummary> {
    let mut children: HashMap<u32, Vec<&ProcessSummary>> = HashMap::new();
    for process in all.into_iter().filter(|process| !process.is_zombie() && process.pid != std::process::id())
    {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = children.remove(&ancestor).unwrap_or_default();
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(&process.pid).unwrap_or_default());
        next += 1;
    }
    found
}
