//! What each thread waits for.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use monitor_model::{Code, Limitation, Span, Task, Wait};
use rustix::thread::{CapabilitySet, capabilities};

use super::calls::CallReader;
use super::proc_file::read_text;
use super::{Call, Threads};
use crate::Clock;

const MOST_THREADS: usize = 4096;

/// One thread at one look.
#[derive(Clone, Debug)]
pub struct ThreadLook {
    /// Its id on this machine.
    pub id: u32,
    /// Its name.
    pub name: String,
    /// What it waits for.
    pub wait: Wait,
    /// The system call that it is in.
    pub call: Option<Call>,
    /// Whether it has run since the last look, or is new.
    pub has_moved: bool,
    /// How many threads it stands for, where there are too many to look at.
    pub count: u32,
    clock: Clock,
    used: Duration,
}

impl ThreadLook {
    /// The same for a timeline.
    pub fn task(&self) -> Task {
        let cpu_seconds = self.used.as_secs_f64();
        let span =
            Span { cpu_seconds, count: self.count, ..Span::of(self.wait.clone(), Some(self.has_moved)) };
        let task = Task { name: Some(self.name.clone()), ..Task::seen(self.id.into(), span) };
        // musl's mutex does not name its owner. Only it is waited for at this value: EBUSY, and the bit for waiters.
        let wants_musls =
            self.call.is_some_and(|it| it.number == libc::SYS_futex && it.arguments[2] as u32 == 0x8000_0010);
        if wants_musls { Task { state: Task::BLOCKED.into(), ..task } } else { task }
    }
}

/// Looks at a process's threads again and again. One that has not run since is not read anew.
#[derive(Debug)]
pub struct WaitMeter {
    pid: u32,
    /// As of the last look.
    pub threads: Threads,
    looks: Vec<ThreadLook>,
    /// Why the waits cannot be read, if they cannot.
    pub hidden: Option<Limitation>,
}

impl WaitMeter {
    /// It has read nothing yet.
    pub fn of(pid: u32) -> Self {
        Self { pid, threads: Threads::of(pid), looks: Vec::new(), hidden: None }
    }

    /// Every living thread, by id.
    pub fn look(&mut self) -> &[ThreadLook] {
        let mut ids = self.threads.list();
        ids.sort_unstable();
        let count = ids.len().div_ceil(MOST_THREADS).next_power_of_two() as u32;
        let mut earlier: HashMap<u32, ThreadLook> =
            self.looks.drain(..).map(|look| (look.id, look)).collect();
        let (threads, reader) = (&self.threads, CallReader::of(self.pid, &self.threads));
        for id in ids.into_iter().filter(|id| id.is_multiple_of(count) || *id == self.pid) {
            let (Some(clock), before) = (threads.clock(id), earlier.remove(&id)) else { continue };
            let used =
                before.as_ref().map_or(Duration::ZERO, |before| clock.cpu.saturating_sub(before.clock.cpu));
            let has_moved = before.as_ref().is_none_or(|before| before.clock != clock);
            if let Some(before) =
                before.filter(|it| !has_moved && !matches!(it.wait, Wait::Nothing | Wait::Unknown))
            {
                self.looks.push(ThreadLook { has_moved, used, count, ..before });
                continue;
            }
            let Some(stat) = threads.stat(id).filter(|stat| !stat.has_exited()) else { continue };
            let call = if stat.state == 'R' { Ok(None) } else { threads.call(id) };
            let wait = match (stat.state, &call) {
                ('D', _) => Wait::Disk,
                ('T' | 't', _) => Wait::Stopped,
                (_, Ok(None)) => Wait::Nothing,
                (_, Ok(Some(call))) => reader.wait_in(call).unwrap_or(Wait::Unknown),
                (_, Err(error)) => {
                    if error.kind() == io::ErrorKind::PermissionDenied {
                        self.hidden.get_or_insert_with(tracing_denied);
                    }
                    Wait::Unknown
                }
            };
            let call = call.ok().flatten();
            self.looks.push(ThreadLook { id, name: stat.name, wait, call, has_moved, count, clock, used });
        }
        &self.looks
    }

    /// The same, as of the last look.
    pub fn last(&self) -> &[ThreadLook] {
        &self.looks
    }
}

/// Each living thread's id, name and wait, and why the waits cannot be read if they cannot.
pub(crate) fn thread_waits(pid: u32) -> (Vec<(u32, String, Wait)>, Option<Limitation>) {
    let mut meter = WaitMeter::of(pid);
    meter.look();
    (meter.looks.into_iter().map(|it| (it.id, it.name, it.wait)).collect(), meter.hidden)
}

/// Why Yama keeps monitor from the memory and the system calls of other processes, if it does.
pub fn yama() -> Option<Limitation> {
    let scope: u8 = read_text("/proc/sys/kernel/yama/ptrace_scope")?.trim().parse().ok()?;
    let is_privileged =
        capabilities(None).is_ok_and(|ours| ours.effective.contains(CapabilitySet::SYS_PTRACE));
    let recovery = match scope {
        3.. => "boot with a lower value, which cannot be changed while the machine runs",
        1.. if !is_privileged => "run monitor with sudo, or with CAP_SYS_PTRACE",
        _ => return None,
    };
    Some(Limitation::new(Code::PermissionDenied, format!("kernel.yama.ptrace_scope is {scope}"), recovery))
}

/// Why a process that may be listed may not be looked into.
pub fn tracing_denied() -> Limitation {
    yama().unwrap_or_else(|| {
        let recovery = "run monitor as its user or with sudo (in a container, with CAP_SYS_PTRACE)";
        Limitation::new(Code::PermissionDenied, "the system does not let monitor trace it", recovery)
    })
}
