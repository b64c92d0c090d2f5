//! The counters of a process and of the machine.

use monitor_model::{HostLoad, Reading};

use super::counters::cpu_lines;
use super::descriptors::descriptor_count;
use super::proc_file::{Fields, amount, numbered_entries, proc_path, read_text};
use super::process::stat;
use crate::counters::CpuTimes;

/// Past this many threads, reading each one's state at every reading would cost too much.
const THREADS_READ_EACH_TIME: u32 = 64;

pub(crate) fn complete_reading(pid: u32, basics: Reading) -> Reading {
    let status = Fields::status(pid);
    let swap_bytes = status.kibibytes("VmSwap");
    let states =
        basics.threads.filter(|threads| *threads <= THREADS_READ_EACH_TIME).map(|_| thread_letters(pid));
    let threads_in = |letter| states.as_ref().map(|states| states.matches(letter).count() as u32);
    Reading {
        anonymous_bytes: status.kibibytes("RssAnon").map(|resident| resident + swap_bytes.unwrap_or(0)),
        swap_bytes,
        descriptors: descriptor_count(pid),
        major_faults: stat(&proc_path(pid, "stat")).map(|stat| stat.majflt),
        threads_running: threads_in('R'),
        threads_on_disk: threads_in('D'),
        ..basics
    }
}

fn thread_letters(pid: u32) -> String {
    let threads = numbered_entries::<u32>(proc_path(pid, "task")).unwrap_or_default();
    let states = threads.iter().filter_map(|id| stat(&proc_path(pid, &format!("task/{id}/stat"))));
    states.map(|thread| thread.state).collect()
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
