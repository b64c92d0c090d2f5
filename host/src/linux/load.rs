//! The counters of a process and of the machine.

use monitor_model::{HostLoad, Reading};

use super::counters::cpu_lines;
use super::descriptors::descriptor_count;
use super::proc_file::{Fields, amount, read_text};
use super::{Stat, Threads};
use crate::counters::CpuTimes;

/// Past this many threads, reading each one's state at every reading would cost too much.
const THREADS_READ_EACH_TIME: u32 = 64;

pub(crate) fn complete_reading(pid: u32, basics: Reading) -> Reading {
    let status = Fields::status(pid);
    let swap_bytes = status.kibibytes("VmSwap");
    let (stat, threads) = (Stat::of_process(pid), Threads::of(pid));
    let on_disk = || {
        threads.ids().into_iter().filter(|id| threads.stat(*id).is_some_and(|stat| stat.state == 'D')).count()
            as u32
    };
    Reading {
        anonymous_bytes: status.kibibytes("RssAnon").map(|resident| resident + swap_bytes.unwrap_or(0)),
        swap_bytes,
        descriptors: descriptor_count(pid),
        major_faults: stat.as_ref().map(|stat| stat.major_faults),
        children_cpu_seconds: stat.map(|stat| stat.children_time.as_secs_f64()),
        threads_on_disk: basics
            .threads
            .filter(|threads| *threads <= THREADS_READ_EACH_TIME)
            .map(|_| on_disk()),
        ..basics
    }
}

pub(crate) fn cpu_times() -> Option<CpuTimes> {
    cpu_lines(&read_text("/proc/stat")?).next().map(|(_, times)| times)
}

pub(crate) fn host_load() -> HostLoad {
    let memory = Fields::read("/proc/meminfo");
    let is_core = |line: &&str| line.strip_prefix("cpu").is_some_and(|rest| !rest.starts_with(' '));
    HostLoad {
        cores: read_text("/proc/stat").unwrap_or_default().lines().filter(is_core).count().max(1),
        load_avg_1: read_text("/proc/loadavg").and_then(|text| amount(text.split(' ').next()?)),
        memory_total_bytes: memory.kibibytes("MemTotal"),
        memory_available_bytes: memory.kibibytes("MemAvailable"),
        ..HostLoad::default()
    }
}
