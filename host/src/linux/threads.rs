//! The one reader of a process's threads: their states, their clocks, and the system calls that they are in.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::proc_file::{Fields, numbered_entries, proc_path};
use crate::Process;
use crate::meter::Clock;

/// The threads of a process, by their ids on this machine.
#[derive(Clone, Debug)]
pub struct Threads {
    pid: u32,
    /// From the id in the process's own pid namespace.
    outer_ids: HashMap<u32, u32>,
}

/// The parts of a `stat` file that say what a thread or a process has been doing.
#[derive(Clone, Debug, Default)]
pub struct Stat {
    /// The kernel's name for it.
    pub name: String,
    /// The letter that `ps` shows.
    pub state: char,
    /// Page faults that needed no disk.
    pub minor_faults: u64,
    /// Those that did.
    pub major_faults: u64,
    /// CPU time in its own code.
    pub user_time: Duration,
    /// CPU time in the kernel.
    pub system_time: Duration,
    /// CPU time of the children that it has collected.
    pub children_time: Duration,
    started_after_boot: Duration,
}

/// Where a thread that is not running has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// The system call, or -1 outside any, as in a page fault.
    pub number: libc::c_long,
    /// Its arguments.
    pub arguments: [u64; 6],
    /// The thread's stack pointer.
    pub stack_pointer: u64,
    /// The address of its next instruction.
    pub program_counter: u64,
}

impl Process {
    /// Its threads. None is known until they are [listed](Threads::list).
    pub fn threads(&self) -> Threads {
        Threads::of(self.pid())
    }

    /// The sums of all its threads, also those that have ended.
    pub fn stat(&self) -> Option<Stat> {
        Stat::of_process(self.pid())
    }
}

impl Threads {
    pub(super) fn of(pid: u32) -> Self {
        Self { pid, outer_ids: HashMap::new() }
    }

    /// Their ids now.
    pub fn ids(&self) -> Vec<u32> {
        numbered_entries(proc_path(self.pid, "task")).unwrap_or_default()
    }

    /// The same, after which each has an [`outer_id`](Self::outer_id).
    pub fn list(&mut self) -> Vec<u32> {
        let ids = self.ids();
        let known: HashMap<u32, u32> = self.outer_ids.drain().map(|(inner, outer)| (outer, inner)).collect();
        let inner = |id: u32| known.get(&id).copied().or_else(|| self.status(id).numbers("NSpid").pop());
        self.outer_ids = ids.iter().map(|id| (inner(*id).unwrap_or(*id), *id)).collect();
        ids
    }

    /// The id on this machine of the thread that the process knows as `inner`.
    pub fn outer_id(&self, inner: u64) -> Option<u32> {
        self.outer_ids.get(&u32::try_from(inner).ok()?).copied()
    }

    /// `None` once it is gone.
    pub fn stat(&self, id: u32) -> Option<Stat> {
        Stat::parse(&self.read(id, "stat").ok()?)
    }

    /// Whether it is on a CPU, or ready for one.
    pub fn is_running(&self, id: u32) -> bool {
        self.stat(id).is_some_and(|stat| stat.state == 'R')
    }

    /// A thread through which the process's memory can be seen. A main thread that has exited has none.
    pub fn living(&self) -> u32 {
        let is_live = |id: &u32| self.stat(*id).is_some_and(|stat| !stat.has_exited());
        Some(self.pid).filter(is_live).or_else(|| self.ids().into_iter().find(is_live)).unwrap_or(self.pid)
    }

    /// What the scheduler has given it.
    // 1503211840 63354 17
    pub fn clock(&self, id: u32) -> Option<Clock> {
        let text = self.read(id, "schedstat").unwrap_or_default();
        if let [cpu, queued, turns @ (1..)] =
            text.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..]
        {
            return Some(Clock {
                cpu: Duration::from_nanos(cpu),
                queued: Duration::from_nanos(queued),
                turns,
            });
        }
        // A kernel without scheduler statistics counts in ticks.
        let (stat, status) = (self.stat(id)?, self.status(id));
        let turns = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"]
            .iter()
            .filter_map(|key| status.number::<u64>(key));
        Some(Clock { cpu: stat.user_time + stat.system_time, queued: Duration::ZERO, turns: turns.sum() })
    }

    /// The clock of every thread.
    pub fn clocks(&self) -> HashMap<u32, Clock> {
        self.ids().into_iter().filter_map(|id| Some((id, self.clock(id)?))).collect()
    }

    /// `None` while it runs. Reading this takes the right to trace it, and does not stop it.
    pub fn call(&self, id: u32) -> io::Result<Option<Call>> {
        Ok(Call::parse(&self.read(id, "syscall")?))
    }

    fn status(&self, id: u32) -> Fields {
        Fields::read(proc_path(self.pid, &format!("task/{id}/status")))
    }

    fn read(&self, id: u32, entry: &str) -> io::Result<String> {
        start_of(self.pid, &format!("task/{id}/{entry}"))
    }
}

pub(crate) fn thread_clocks(pid: u32) -> HashMap<u32, Clock> {
    Threads::of(pid).clocks()
}

/// One read, which has every field that is used.
fn start_of(pid: u32, entry: &str) -> io::Result<String> {
    let mut bytes = [0; 640];
    let length = File::open(proc_path(pid, entry))?.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

impl Call {
    // 202 0x55d0c8a4c0a0 0x80 0x2 0x0 0x0 0x0 0x7f3b2c7fee58 0x7f3b2d0a112b
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (number, rest) = text.split_once(' ')?;
        let words =
            rest.split_whitespace().map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let words = words.collect::<Option<Vec<_>>>()?;
        let (arguments, &[stack_pointer, program_counter]) = words.split_last_chunk()?;
        Some(Self {
            number: number.parse().ok()?,
            arguments: arguments.try_into().unwrap_or_default(),
            stack_pointer,
            program_counter,
        })
    }
}

impl Stat {
    pub(super) fn of_process(pid: u32) -> Option<Self> {
        Self::parse(&start_of(pid, "stat").ok()?)
    }

    // 4242 (my (odd) name) S 1 4242 4242 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 ...
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().take(20).collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let time = |index| {
            Some(Duration::from_millis(
                number(index)?.saturating_mul(1000) / procfs::ticks_per_second().max(1),
            ))
        };
        Some(Self {
            name: name.to_owned(),
            state: fields.first()?.chars().next()?,
            minor_faults: number(7)?,
            major_faults: number(9)?,
            user_time: time(11)?,
            system_time: time(12)?,
            children_time: time(13)? + time(14)?,
            started_after_boot: time(19)?,
        })
    }

    /// Whether it has ended, and only waits to be collected.
    pub fn has_exited(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }

    /// How long ago it started.
    pub fn age(&self) -> Duration {
        Duration::try_from(clock_gettime(ClockId::Boottime))
            .unwrap_or_default()
            .saturating_sub(self.started_after_boot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_name_may_hold_brackets() {
        let stat =
            Stat::parse("7 (a) R (b) S 1 7 7 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 0").unwrap();
        assert_eq!((stat.name.as_str(), stat.state, stat.minor_faults), ("a) R (b", 'S', 85));
    }

    #[test]
    fn a_thread_is_running_in_a_call_or_stopped_outside_any() {
        let place = |text| Call::parse(text).map(|call| (call.number, call.arguments[1], call.stack_pointer));
        assert_eq!(place("running\n"), None);
        assert_eq!(place("202 0x10 0x80 0x2 0x0 0x0 0x0 0x70 0x2b\n"), Some((202, 0x80, 0x70)));
        assert_eq!(place("-1 0x70 0x2b\n"), Some((-1, 0, 0x70)));
    }
}
