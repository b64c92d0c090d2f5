//! What each thread waits for, read without stopping it.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use monitor_model::{ThreadState, Wait};

use super::proc_file::{Fields, numbered_entries, proc_path, read_text};

/// The value of a glibc mutex that has waiters.
const CONTENDED: u64 = 2;
/// Where a 64-bit glibc mutex keeps its owner's thread id, after the lock word and a count.
const OWNER_OFFSET: u64 = 8;
const PID_LIMIT: u32 = 1 << 22;

pub(crate) fn thread_states(pid: u32) -> Vec<ThreadState> {
    let ids = numbered_entries::<u32>(proc_path(pid, "task")).unwrap_or_default();
    let statuses: Vec<_> =
        ids.into_iter().map(|id| (id, Fields::read(proc_path(pid, &format!("task/{id}/status"))))).collect();
    let outer_ids =
        statuses.iter().map(|(id, status)| (status.numbers("NSpid").last().copied().unwrap_or(*id), *id));
    let reader =
        WaitReader { pid, memory: File::open(proc_path(pid, "mem")).ok(), outer_ids: outer_ids.collect() };
    statuses
        .iter()
        .filter_map(|(id, status)| {
            let wait = match status.text("State")?.chars().next()? {
                'Z' | 'X' => return None,
                'R' => Wait::Nothing,
                'D' => Wait::Disk,
                'T' | 't' => Wait::Stopped,
                _ => reader.wait_of(*id).unwrap_or(Wait::Unknown),
            };
            let switches = ["voluntary_ctxt_switches", "nonvoluntary_ctxt_switches"];
            Some(ThreadState {
                id: *id,
                name: status.text("Name")?.into(),
                wait,
                switches: switches.iter().filter_map(|key| status.number::<u64>(key)).sum(),
                still: false,
            })
        })
        .collect()
}

struct WaitReader {
    pid: u32,
    memory: Option<File>,
    /// The target's memory holds the ids of its own pid namespace.
    outer_ids: HashMap<u32, u32>,
}

/// The call that a thread is in, if any, and its first arguments.
// 202 0x55d0c8a4c0a0 0x80 0x2 0x0 0x0 0x0 0x7f3b2c7fee58 0x7f3b2d0a112b
pub(super) fn system_call(text: &str) -> Option<(libc::c_long, [u64; 4])> {
    let mut words = text.split_whitespace();
    let call = words.next()?.parse().ok()?;
    let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some((call, [argument()?, argument()?, argument()?, argument()?]))
}

impl WaitReader {
    fn wait_of(&self, id: u32) -> Option<Wait> {
        let text = read_text(proc_path(self.pid, &format!("task/{id}/syscall")))?;
        if text.starts_with("running") {
            return Some(Wait::Nothing);
        }
        let (call, [first, second, third, fourth]) = system_call(&text)?;
        let waits_for_lock = [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&(second as i32));
        let in_call = |name: &str| Wait::Call { name: name.into() };
        Some(match call {
            libc::SYS_futex if fourth == 0 => self.futex_wait(first, second as i32, third),
            call if call == libc::SYS_flock || (call == libc::SYS_fcntl && waits_for_lock) => {
                let path = proc_path(self.pid, &format!("fd/{first}")).read_link().ok()?;
                Wait::FileLock { path: path.to_string_lossy().into_owned() }
            }
            libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => in_call("a read"),
            libc::SYS_write | libc::SYS_writev | libc::SYS_sendto | libc::SYS_sendmsg => {
                let target = proc_path(self.pid, &format!("fd/{first}")).read_link().ok()?;
                Wait::Peer { what: format!("room to write to {}", target.display()) }
            }
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => in_call("a sleep"),
            libc::SYS_connect => Wait::Peer { what: "an answer to a connect".into() },
            libc::SYS_wait4 | libc::SYS_waitid => in_call("a wait for a child"),
            _ => Wait::Event,
        })
    }

    fn futex_wait(&self, address: u64, operation: i32, value: u64) -> Wait {
        let is_private = operation & libc::FUTEX_PRIVATE_FLAG != 0;
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        let outer =
            |inner: u64| u32::try_from(inner).ok().and_then(|inner| self.outer_ids.get(&inner).copied());
        if !is_private {
            // `pthread_join` waits on the thread's id, in a shared futex. Any other shared one is another
            // process's to wake, as with a database's idle workers.
            return outer(value).map_or(Wait::Event, |thread| Wait::Join { thread });
        }
        if command == libc::FUTEX_WAIT
            && value == CONTENDED
            && let Some([0..=1024, owner @ 1..PID_LIMIT, 1..=1024, 0..=3]) = self.mutex_fields(address)
        {
            return Wait::Mutex { owner: outer(owner.into()).unwrap_or(owner) };
        }
        Wait::Futex
    }

    /// The recursion count, owner, user count and kind of what may be a glibc mutex.
    fn mutex_fields(&self, address: u64) -> Option<[u32; 4]> {
        let mut fields = [[0; 4]; 4];
        self.memory
            .as_ref()?
            .read_exact_at(fields.as_flattened_mut(), address.checked_add(OWNER_OFFSET - 4)?)
            .ok()?;
        let [count, owner, users, kind] = fields.map(u32::from_ne_bytes);
        // The kind's higher bits are flags, such as lock elision.
        Some([count, owner, users, kind & 0xff])
    }
}
