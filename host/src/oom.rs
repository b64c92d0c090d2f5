//! Whether the OOM killer ended a process. Its control group's counters are the only public record.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Where a count rose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OomKill {
    /// In the process's own group.
    InItsGroup,
    /// That group is gone, and the count rose in the nearest one that is left.
    InAGroupAbove,
}

/// The counters of a process's memory groups. It keeps their folders, which cannot be found once the pid is gone.
#[derive(Clone, Debug)]
pub struct OomCounters {
    /// Innermost first.
    groups: Vec<Counter>,
}

#[derive(Clone, Debug)]
struct Counter {
    folder: PathBuf,
    /// A service that restarts gets a new group at the old path, which counts from zero.
    inode: u64,
    kills: u64,
}

impl Counter {
    fn read(folder: PathBuf) -> Option<Self> {
        Some(Self { inode: folder.metadata().ok()?.ino(), kills: system::oom_kills(&folder)?, folder })
    }
}

impl OomCounters {
    /// The counters of a living process, where it has any. `root` holds `proc` and `sys`.
    pub fn of(root: &Path, pid: u32) -> Option<Self> {
        let groups: Vec<_> = system::memory_groups(root, pid).into_iter().filter_map(Counter::read).collect();
        (!groups.is_empty()).then_some(Self { groups })
    }

    /// The OOM kills of the whole machine. While this stands still, no group's count has risen.
    pub fn of_machine(root: &Path) -> Option<u64> {
        let counters = std::fs::read_to_string(root.join("proc/vmstat")).ok()?;
        counters.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    }

    /// Whether a kill has been counted since the last call.
    pub fn poll(&mut self) -> Option<OomKill> {
        let mut nearest = None;
        for (depth, before) in self.groups.iter_mut().enumerate() {
            if let Some(now) = Counter::read(before.folder.clone()).filter(|now| now.inode == before.inode) {
                nearest.get_or_insert((depth, now.kills > before.kills));
                *before = now;
            }
        }
        match nearest? {
            (_, false) => None,
            (0, true) => Some(OomKill::InItsGroup),
            (_, true) => Some(OomKill::InAGroupAbove),
        }
    }

    /// Whether the process's own group is still there to count.
    pub fn has_own_group(&self) -> bool {
        self.groups.first().is_some_and(|own| own.folder.metadata().is_ok_and(|now| now.ino() == own.inode))
    }
}

#[cfg(target_os = "linux")]
use crate::linux as system;

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::{Path, PathBuf};

    pub(super) fn memory_groups(_root: &Path, _pid: u32) -> Vec<PathBuf> {
        Vec::new()
    }

    pub(super) fn oom_kills(_folder: &Path) -> Option<u64> {
        None
    }
}
