//! What the sampler reads of a target, other than its samples.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_host::Process;
use monitor_model::read_capped;
use rustix::time::{ClockId, clock_gettime};

const LARGEST_PROC_FILE: u64 = 64 << 20;

pub(crate) fn read_proc(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    read_capped(File::open(path).ok()?, LARGEST_PROC_FILE).ok()
}

pub(crate) fn read_proc_text(path: impl AsRef<Path>) -> Option<String> {
    read_proc(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The value of one line of a `status` file.
pub(crate) fn status_field(path: impl AsRef<Path>, name: &str) -> Option<String> {
    let status = read_proc_text(path)?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

pub(crate) fn thread_path(process: &Process, thread: u32, entry: &str) -> PathBuf {
    process.proc_path(&format!("task/{thread}/{entry}"))
}

/// A thread through which the process's memory can be seen. A main thread that has exited has none.
pub(crate) fn live_thread(process: &Process) -> u32 {
    let is_live = |&thread: &u32| Stat::of_thread(process, thread).is_some_and(|stat| !stat.has_exited());
    Some(process.pid())
        .filter(is_live)
        .or_else(|| process.thread_ids().ok()?.into_iter().find(is_live))
        .unwrap_or(process.pid())
}

/// The parts of a `stat` file that matter here.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stat {
    pub(crate) name: String,
    pub(crate) state: char,
    pub(crate) minor_faults: u64,
    pub(crate) user_time: Duration,
    pub(crate) system_time: Duration,
    started_after_boot: Duration,
}

impl Stat {
    pub(crate) fn of(process: &Process) -> Option<Self> {
        Self::parse(&read_proc_text(process.proc_path("stat"))?)
    }

    pub(crate) fn of_thread(process: &Process, thread: u32) -> Option<Self> {
        Self::parse(&read_proc_text(thread_path(process, thread, "stat"))?)
    }

    // 4242 (my (odd) name) S 1 4242 4242 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 ...
    fn parse(text: &str) -> Option<Self> {
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().take(20).collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let per_second = rustix::param::clock_ticks_per_second().max(1);
        let time = |index| Some(Duration::from_millis(number(index)?.saturating_mul(1000) / per_second));
        Some(Self {
            name: name.to_owned(),
            state: fields.first()?.chars().next()?,
            minor_faults: number(7)?,
            user_time: time(11)?,
            system_time: time(12)?,
            started_after_boot: time(19)?,
        })
    }

    pub(crate) fn has_exited(&self) -> bool {
        matches!(self.state, 'Z' | 'X')
    }

    pub(crate) fn age(&self) -> Duration {
        let since_boot = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        since_boot.saturating_sub(self.started_after_boot)
    }
}

/// One range of the target's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) offset: u64,
    pub(crate) inode: u64,
    pub(crate) is_code: bool,
    pub(crate) path: PathBuf,
}

impl Region {
    pub(crate) fn path_of(name: &[u8]) -> PathBuf {
        OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into()
    }

    pub(crate) fn all_of(process: &Process) -> Vec<Self> {
        let maps = read_proc(thread_path(process, live_thread(process), "maps")).unwrap_or_default();
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse).collect()
    }

    // 55d0c1a00000-55d0c1a21000 r-xp 00002000 fe:00 1311      /srv/my app (deleted)
    pub(crate) fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (range, rights, offset, _device, inode) = (text()?, text()?, text()?, text()?, text()?);
        let (start, end) = range.split_once('-')?;
        Some(Self {
            start: hex(start)?,
            end: hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            is_code: rights.contains('x'),
            path: Self::path_of(fields.next().unwrap_or_default().trim_ascii_start()),
        })
    }
}

/// Fills `buffer` from a thread's memory as far as that is readable, and returns how far.
#[allow(unsafe_code)]
pub(crate) fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> usize {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs =
        libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len: buffer.len() };
    // SAFETY: the kernel writes only to `buffer`, and checks the other address itself.
    let count = unsafe { libc::process_vm_readv(thread as libc::pid_t, &ours, 1, &theirs, 1, 0) };
    usize::try_from(count).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapped_path_keeps_its_spaces_and_odd_bytes_and_loses_the_deleted_mark() {
        let region =
            Region::parse(b"1000-3000 r-xp 00002000 fe:00 1311    /srv/my \xffapp (deleted)").unwrap();
        assert_eq!(region.path.as_os_str().as_bytes(), b"/srv/my \xffapp");
        assert_eq!((region.start, region.end, region.offset, region.inode), (0x1000, 0x3000, 0x2000, 1311));
    }

    #[test]
    fn a_thread_name_may_hold_brackets() {
        let stat =
            Stat::parse("7 (a) R (b) S 1 7 7 0 -1 4194304 85 0 0 0 12 3 0 0 20 0 1 0 917345 0").unwrap();
        assert_eq!((stat.name.as_str(), stat.state, stat.minor_faults), ("a) R (b", 'S', 85));
    }
}
