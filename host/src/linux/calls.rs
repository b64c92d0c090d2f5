//! From the system call that a thread is in to what it waits for.

use std::time::Duration;

use monitor_model::Wait;

use super::descriptors::socket_inode;
use super::network::{Network, Role};
use super::proc_file::proc_path;
use super::{Call, Memory, Threads};

/// The value of a glibc mutex that has waiters.
const CONTENDED: u64 = 2;
const PID_LIMIT: u32 = 1 << 22;
/// A wait for more descriptors than this is an event loop's. A client library adds one or two of its own.
const FEW_DESCRIPTORS: usize = 3;
/// What a socket is does not change, so any reading that has it will do.
const ANY_AGE: Duration = Duration::from_secs(5);
/// Where glibc keeps a thread's id in its `pthread_t`, and how far into that the word lies that a join waits on.
const THREAD_ID_OFFSET: u64 = if cfg!(target_arch = "x86_64") { 720 } else { 208 };
const PTHREAD_WORDS: usize = 288;

/// The calls that only x86-64 still has.
#[cfg(target_arch = "x86_64")]
const OLD: [libc::c_long; 3] = [libc::SYS_poll, libc::SYS_select, libc::SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLD: [libc::c_long; 3] = [-2, -3, -4];
const POLL: libc::c_long = OLD[0];
const SELECT: libc::c_long = OLD[1];
const EPOLL_WAIT: libc::c_long = OLD[2];

pub(super) struct CallReader<'a> {
    pid: u32,
    memory: Memory,
    threads: &'a Threads,
}

impl<'a> CallReader<'a> {
    pub(super) fn of(pid: u32, threads: &'a Threads) -> Self {
        Self { pid, memory: Memory::through(threads.living()), threads }
    }

    pub(super) fn wait_in(&self, call: &Call) -> Option<Wait> {
        let [first, second, third, fourth, fifth, _] = call.arguments;
        let waits_for_lock = [libc::F_SETLKW, libc::F_OFD_SETLKW].contains(&(second as i32));
        Some(match call.number {
            libc::SYS_futex if fourth == 0 => self.futex_wait(first, second as i32, third),
            libc::SYS_futex => Wait::TimedFutex,
            call if call == libc::SYS_flock || (call == libc::SYS_fcntl && waits_for_lock) => {
                Wait::FileLock { path: self.opened(first)? }
            }
            libc::SYS_read | libc::SYS_readv | libc::SYS_recvfrom | libc::SYS_recvmsg => {
                self.wait_on(first, false)?
            }
            libc::SYS_write
            | libc::SYS_writev
            | libc::SYS_sendto
            | libc::SYS_sendmsg
            | libc::SYS_sendfile
            | libc::SYS_connect => self.wait_on(first, true)?,
            libc::SYS_accept | libc::SYS_accept4 => Wait::Accept,
            // With no descriptor and no timeout, only a signal ends it.
            POLL if second == 0 && (third as i32) < 0 => Wait::Event,
            libc::SYS_ppoll if second == 0 && third == 0 => Wait::Event,
            SELECT | libc::SYS_pselect6 if first == 0 && fifth == 0 => Wait::Event,
            POLL | libc::SYS_ppoll => self.wait_on_any(self.polled(first, second)?),
            SELECT | libc::SYS_pselect6 => self.wait_on_any(self.selected(first, [second, third])),
            EPOLL_WAIT | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 | libc::SYS_io_uring_enter => {
                Wait::Poll
            }
            libc::SYS_nanosleep | libc::SYS_clock_nanosleep => Wait::Timer,
            libc::SYS_wait4 | libc::SYS_waitid => Wait::Child,
            libc::SYS_fsync | libc::SYS_fdatasync | libc::SYS_sync_file_range | libc::SYS_msync => Wait::Disk,
            _ => Wait::Event,
        })
    }

    fn opened(&self, descriptor: u64) -> Option<String> {
        Some(
            proc_path(self.pid, &format!("fd/{}", descriptor as i32))
                .read_link()
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    fn wait_on(&self, descriptor: u64, is_writing: bool) -> Option<Wait> {
        let name = self.opened(descriptor)?;
        let Some(inode) = socket_inode(&name) else {
            return Some(if name.starts_with("anon_inode:") {
                Wait::Event
            } else {
                Wait::Pipe { name, is_writing }
            });
        };
        let role = |age| Network::of(self.pid, age).role(inode);
        Some(match role(ANY_AGE).or_else(|| role(Duration::ZERO))? {
            Role::Listener { .. } => Wait::Accept,
            Role::Inbound { .. } => Wait::Client { is_writing },
            Role::Outbound { address, .. } => Wait::Socket { peer: address, is_writing },
            Role::Pair => Wait::Pipe { name, is_writing },
        })
    }

    /// Each descriptor of a `poll`, and whether only room is wanted on it. Of many, only some.
    fn polled(&self, list: u64, count: u64) -> Option<Vec<(u64, bool)>> {
        let entries = self.memory.run_of_words(list, (count as usize).min(FEW_DESCRIPTORS + 1));
        let entry = |word: &u64| (u64::from(*word as u32), (word >> 32) as i16 & libc::POLLIN == 0);
        (count == 0 || !entries.is_empty()).then(|| entries.iter().map(entry).collect())
    }

    /// The same for a `select`.
    fn selected(&self, count: u64, [reading, writing]: [u64; 2]) -> Vec<(u64, bool)> {
        let members = |set: u64, is_writing: bool| {
            let words = self.memory.run_of_words(set, (count as usize).min(4096).div_ceil(64));
            let is_member = move |bit: &u64| {
                words.get(*bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
            };
            (0..count.min(4096)).filter(is_member).map(move |descriptor| (descriptor, is_writing))
        };
        members(reading, false).chain(members(writing, true)).take(FEW_DESCRIPTORS + 1).collect()
    }

    fn wait_on_any(&self, descriptors: Vec<(u64, bool)>) -> Wait {
        if descriptors.len() > FEW_DESCRIPTORS {
            return Wait::Poll;
        }
        let waits = descriptors
            .into_iter()
            .map(|(it, is_writing)| self.wait_on(it, is_writing).unwrap_or(Wait::Unknown));
        let rank = |wait: &Wait| match wait {
            Wait::Accept => 0,
            Wait::Client { .. } => 1,
            Wait::Socket { .. } => 2,
            Wait::Unknown => 3,
            Wait::Pipe { .. } => 4,
            _ => 5,
        };
        waits.min_by_key(rank).unwrap_or(Wait::Timer)
    }

    fn futex_wait(&self, address: u64, operation: i32, value: u64) -> Wait {
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        if operation & libc::FUTEX_PRIVATE_FLAG == 0 {
            // `pthread_join` waits in a shared futex. Any other shared one is another process's to wake, as with a
            // database's idle workers.
            return self.joined(address, value).map_or(Wait::TimedFutex, |thread| Wait::Join { thread });
        }
        if command == libc::FUTEX_WAIT
            && value == CONTENDED
            && let Some([0..=1024, owner @ 1..PID_LIMIT, 1..=1024, 0..=3]) = self.mutex_fields(address)
        {
            return Wait::Mutex { owner: self.threads.outer_id(owner.into()).unwrap_or(owner) };
        }
        Wait::Futex
    }

    /// A join waits on the thread's id, or from glibc 2.43 on a state that lies after that in its `pthread_t`.
    fn joined(&self, address: u64, value: u64) -> Option<u32> {
        let in_pthread = || {
            let start = (address & !63).checked_sub(8 * PTHREAD_WORDS as u64)?;
            let words = self.memory.words::<PTHREAD_WORDS>(start)?;
            // A `pthread_t` is aligned, and begins with its own address twice.
            let is_start = |(place, words): &(u64, &[u64])| words[0] == *place && words[2] == *place;
            let (pthread, _) = (start..).step_by(64).zip(words.chunks(8)).filter(is_start).last()?;
            self.threads.outer_id(self.memory.half_word(pthread + THREAD_ID_OFFSET)?.into())
        };
        in_pthread().or_else(|| self.threads.outer_id(value))
    }

    /// The recursion count, owner, user count and kind of what may be a 64-bit glibc mutex. They follow its lock word.
    fn mutex_fields(&self, address: u64) -> Option<[u32; 4]> {
        let bytes: [u8; 16] = self.memory.bytes(address.checked_add(4)?)?;
        let [count, owner, users, kind] =
            std::array::from_fn(|index| u32::from_ne_bytes(bytes.as_chunks().0[index]));
        // The kind's higher bits are flags, such as lock elision.
        Some([count, owner, users, kind & 0xff])
    }
}
