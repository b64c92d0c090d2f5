//! The process table in `/proc`. A watcher reads it each second, so a process costs one open and one read.

use std::collections::HashMap;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};

use procfs::process::StatFlags;
use rustix::fs::{CWD, Mode, OFlags, open, openat};

use super::proc_file::{Fields, amount, numbered_entries, proc_path, read_text};
use crate::ProcessSummary;
use crate::table::Owner;

pub(crate) const SYSTEM_USERS: &[u32] = &[0];

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

pub(super) struct StatReader {
    uptime_seconds: f64,
    ticks_per_second: f64,
    page_size: u64,
    /// The fields that are used end within 600 bytes, however long the name and the numbers.
    buffer: [u8; 1024],
}

impl StatReader {
    pub(super) fn new() -> Self {
        let uptime = read_text("/proc/uptime").and_then(|text| amount(text.split(' ').next()?));
        Self {
            uptime_seconds: uptime.unwrap_or(0.0),
            ticks_per_second: procfs::ticks_per_second() as f64,
            page_size: procfs::page_size(),
            buffer: [0; 1024],
        }
    }

    fn read(
        &mut self,
        folder: BorrowedFd<'_>,
        path: impl rustix::path::Arg,
        pid: u32,
    ) -> Option<ProcessSummary> {
        let file = openat(folder, path, READ, Mode::empty()).ok()?;
        let length = rustix::io::read(file, &mut self.buffer).ok()?;
        self.parse(pid, self.buffer.get(..length)?)
    }

    // 812 (a) b) S 1 812 812 0 -1 4194560 915 0 0 0 31 7 0 0 20 0 4 0 2210 9314304 1105 …
    pub(super) fn parse(&self, pid: u32, line: &[u8]) -> Option<ProcessSummary> {
        let opening = line.iter().position(|byte| *byte == b'(')?;
        let closing = line.iter().rposition(|byte| *byte == b')')?;
        let mut fields = std::str::from_utf8(line.get(closing + 2..)?).ok()?.split_ascii_whitespace();
        let state = fields.next()?.chars().next()?;
        let mut after = |skipped| fields.nth(skipped)?.parse::<u64>().ok();
        // A process that is being collected has the group -1.
        let (parent, group, flags) = (after(0)?, after(0).unwrap_or(0), after(3)?);
        let (own, children) = (after(4)?.saturating_add(after(0)?), after(0)?.saturating_add(after(0)?));
        let (threads, started, pages) = (after(2)?, after(1)?, after(1)?);
        Some(ProcessSummary {
            pid,
            parent: parent.try_into().unwrap_or(0),
            group: group.try_into().unwrap_or(0),
            name: String::from_utf8_lossy(line.get(opening + 1..closing)?).into_owned(),
            state,
            started,
            age_seconds: (self.uptime_seconds - started as f64 / self.ticks_per_second).max(0.0),
            cpu_seconds: own as f64 / self.ticks_per_second,
            children_cpu_seconds: children as f64 / self.ticks_per_second,
            rss_bytes: pages.saturating_mul(self.page_size),
            threads: threads.try_into().ok(),
            is_kernel: flags & u64::from(StatFlags::PF_KTHREAD.bits()) != 0,
            // A main thread that ends before the others is flagged too, and the process lives on.
            is_exiting: flags & u64::from(StatFlags::PF_EXITING.bits()) != 0 && state != 'Z',
        })
    }
}

pub(crate) fn summary(pid: u32) -> Option<ProcessSummary> {
    StatReader::new().read(CWD, proc_path(pid, "stat"), pid)
}

pub(crate) fn summaries() -> Vec<ProcessSummary> {
    let Ok(folder) = open("/proc", READ | OFlags::DIRECTORY, Mode::empty()) else { return Vec::new() };
    let pids = numbered_entries::<u32>("/proc").unwrap_or_default();
    let (mut reader, mut path, mut all) = (StatReader::new(), Vec::new(), Vec::with_capacity(pids.len()));
    for pid in pids {
        path.clear();
        let _ = write!(path, "{pid}/stat");
        all.extend(reader.read(folder.as_fd(), path.as_slice(), pid));
    }
    all
}

pub(crate) fn owner(pid: u32) -> Option<Owner> {
    let &[real, effective, ..] = Fields::status(pid).numbers("Uid").as_slice() else { return None };
    Some(Owner { real, effective })
}

/// The bytes that it has read from storage, and written to it.
pub(crate) fn storage_traffic(pid: u32) -> Option<(u64, u64)> {
    let traffic = Fields::read(proc_path(pid, "io"));
    traffic.number("read_bytes").zip(traffic.number("write_bytes"))
}

/// From the file alone: the system's own lookup can wait for a directory server.
pub(crate) fn user_names() -> HashMap<u32, String> {
    users_in(&read_text("/etc/passwd").unwrap_or_default())
}

// www-data:x:33:33:www-data:/var/www:/usr/sbin/nologin
pub(super) fn users_in(users: &str) -> HashMap<u32, String> {
    let user = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        Some((rest.split(':').nth(1)?.parse().ok()?, name.to_owned()))
    };
    // Of two names for one uid, the first counts.
    users.lines().rev().filter_map(user).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_other_fields() {
        let reader =
            StatReader { uptime_seconds: 30.0, ticks_per_second: 100.0, page_size: 4096, buffer: [0; 1024] };
        let line = b"812 (a) Z 9 (\xff\n) S 1 810 809 0 -1 4194560 915 0 0 0 31 19 20 5 -2 -5 4 0 2200 9314304 1105 18";
        let expected = ProcessSummary {
            pid: 812,
            parent: 1,
            group: 810,
            name: "a) Z 9 (\u{fffd}\n".into(),
            state: 'S',
            started: 2200,
            age_seconds: 8.0,
            cpu_seconds: 0.5,
            children_cpu_seconds: 0.25,
            rss_bytes: 1105 * 4096,
            threads: Some(4),
            is_kernel: false,
            is_exiting: false,
        };
        assert_eq!(reader.parse(812, line), Some(expected));
        assert_eq!(reader.parse(812, &line[..60]), None);
    }
}
