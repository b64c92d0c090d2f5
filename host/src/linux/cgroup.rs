//! The limits that control groups, v1 or v2, put on a process.

use std::path::{Path, PathBuf};

use monitor_model::Cgroup;

use super::container::is_container;
use super::mountinfo::Mount;
use super::proc_file::{Fields, read_text};
use crate::counters::Quota;

/// Version 1 writes "no limit" as a number near 2^63.
pub(super) const UNLIMITED: u64 = 1 << 60;

pub(crate) fn cgroup(pid: u32) -> Cgroup {
    Groups::of(Path::new("/"), &pid.to_string()).read()
}

/// A process's memory group, followed by its ancestors. `root` holds `proc` and `sys`.
pub(crate) fn memory_groups(root: &Path, pid: u32) -> Vec<PathBuf> {
    Groups::of(root, &pid.to_string()).memory
}

/// The folders of a process's memory and CPU groups, each followed by its ancestors.
#[derive(Clone, Debug, Default)]
pub(crate) struct Groups {
    memory: Vec<PathBuf>,
    cpu: Vec<PathBuf>,
    /// Version 1 counts CPU time in a controller of its own.
    accounting: Vec<PathBuf>,
}

impl Groups {
    /// `root` holds `proc` and `sys`, and `process` is a pid or `self`.
    pub(crate) fn of(root: &Path, process: &str) -> Self {
        let membership = read_text(root.join("proc").join(process).join("cgroup")).unwrap_or_default();
        let mounts = Mount::all(root).unwrap_or_default();
        let folders = |controller| {
            folders_of(root, &membership, &mounts, Some(controller))
                .or_else(|| folders_of(root, &membership, &mounts, None))
                .unwrap_or_default()
        };
        Self { memory: folders("memory"), cpu: folders("cpu"), accounting: folders("cpuacct") }
    }

    /// The groups that bound all that monitor can see: in a container those that it shares with pid 1, and
    /// elsewhere none. A limit on monitor's own unit or login says nothing of the machine.
    pub(crate) fn of_machine(root: &Path) -> Self {
        if !is_container(root) {
            return Self::default();
        }
        let (own, first) = (Self::of(root, "self"), Self::of(root, "1"));
        let shared = |mut own: Vec<PathBuf>, first: Vec<PathBuf>| {
            own.retain(|folder| first.is_empty() || first.contains(folder));
            own
        };
        Self {
            memory: shared(own.memory, first.memory),
            cpu: shared(own.cpu, first.cpu),
            accounting: shared(own.accounting, first.accounting),
        }
    }

    /// The tightest memory limit, and the group that sets it.
    pub(super) fn memory_limit(&self) -> Option<(u64, &PathBuf)> {
        self.memory.iter().filter_map(|folder| Some((memory_limit(folder)?, folder))).min()
    }

    fn cpu_quota(&self) -> Option<(f64, &PathBuf)> {
        let quotas = self.cpu.iter().filter_map(|folder| Some((cpu_quota(folder)?, folder)));
        quotas.min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// The tightest CPU quota, and the time that its group has used.
    pub(super) fn quota(&self) -> Option<Quota> {
        let (cores, folder) = self.cpu_quota()?;
        let version_1 = || {
            // The two controllers count the same processes only if their groups are laid out alike.
            let mut pairs = self.cpu.iter().zip(&self.accounting);
            let (_, twin) =
                pairs.find(|(cpu, _)| *cpu == folder && self.cpu.len() == self.accounting.len())?;
            number(twin, &["cpuacct.usage"]).map(|nanoseconds| nanoseconds as f64 / 1e9)
        };
        let microseconds = Fields::read(folder.join("cpu.stat")).number::<u64>("usage_usec");
        Some(Quota { cores, used_seconds: microseconds.map(|used| used as f64 / 1e6).or_else(version_1) })
    }

    pub(crate) fn read(&self) -> Cgroup {
        let (memory, cpu) = (self.memory_limit(), self.cpu_quota());
        Cgroup {
            limited: memory.is_some() || cpu.is_some(),
            mem_limit_bytes: memory.map(|(limit, _)| limit),
            mem_usage_bytes: memory.and_then(|(_, folder)| working_set(folder)),
            cpu_quota_cores: cpu.map(|(cores, _)| cores),
            throttled_seconds: cpu.and_then(|(_, folder)| throttled_seconds(folder)),
            // A container's own group goes with it; version 2 also counts the kill in the groups above.
            oom_kills: self.memory.iter().find_map(|folder| oom_kills(folder)),
        }
    }
}

// cgroup:    4:memory:/docker/3f2a            or  0::/system.slice/shop.service
// mountinfo: 40 36 0:36 /docker/3f2a /sys/fs/cgroup/memory rw,relatime - cgroup cgroup rw,memory
fn folders_of(
    root: &Path,
    membership: &str,
    mounts: &[Mount],
    controller: Option<&str>,
) -> Option<Vec<PathBuf>> {
    let lists = |names: &str, name| names.split(',').any(|listed| listed == name);
    let group = membership.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller.unwrap_or("")).then_some(Path::new(group))
    })?;
    mounts.iter().find_map(|mount| {
        let serves = match controller {
            Some(name) => mount.kind == "cgroup" && lists(&mount.options, name),
            None => mount.kind == "cgroup2",
        };
        let below =
            group.strip_prefix(&mount.folder).ok().filter(|below| serves && !below.starts_with(".."))?;
        let top = mount.point_under(root);
        Some(below.ancestors().map(|folder| top.join(folder)).collect())
    })
}

pub(super) fn number(folder: &Path, names: &[&str]) -> Option<u64> {
    names.iter().find_map(|name| read_text(folder.join(name))?.trim().parse().ok())
}

fn memory_limit(folder: &Path) -> Option<u64> {
    number(folder, &["memory.max", "memory.limit_in_bytes"]).filter(|limit| *limit < UNLIMITED)
}

pub(super) fn working_set(folder: &Path) -> Option<u64> {
    let stat = Fields::read(folder.join("memory.stat"));
    let cache = stat.number("total_inactive_file").or_else(|| stat.number("inactive_file")).unwrap_or(0);
    Some(number(folder, &["memory.current", "memory.usage_in_bytes"])?.saturating_sub(cache))
}

pub(crate) fn oom_kills(folder: &Path) -> Option<u64> {
    ["memory.events", "memory.oom_control"]
        .iter()
        .find_map(|name| Fields::read(folder.join(name)).number("oom_kill"))
}

fn cpu_quota(folder: &Path) -> Option<f64> {
    let (quota, period) = match read_text(folder.join("cpu.max")) {
        Some(text) => {
            text.trim().split_once(' ').and_then(|(q, p)| q.parse::<u64>().ok().zip(p.parse().ok()))?
        }
        None => number(folder, &["cpu.cfs_quota_us"]).zip(number(folder, &["cpu.cfs_period_us"]))?,
    };
    (period > 0).then(|| quota as f64 / period as f64)
}

fn throttled_seconds(folder: &Path) -> Option<f64> {
    let stat = Fields::read(folder.join("cpu.stat"));
    let seconds = |key, per_second: f64| stat.number::<u64>(key).map(|amount| amount as f64 / per_second);
    seconds("throttled_usec", 1e6).or_else(|| seconds("throttled_time", 1e9))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_tree(files: &[(&str, &str)]) -> Cgroup {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        Groups::of(root.path(), "7").read()
    }

    #[test]
    fn version_2_takes_the_tightest_limit_of_any_ancestor() {
        let cgroup = read_tree(&[
            ("proc/7/cgroup", "0::/pod/app\n"),
            ("proc/self/mountinfo", "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n"),
            ("sys/fs/cgroup/pod/memory.max", "1000\n"),
            ("sys/fs/cgroup/pod/memory.current", "700\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 400\ninactive_file 100\n"),
            ("sys/fs/cgroup/pod/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/pod/app/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/app/memory.events", "oom 3\noom_kill 2\n"),
            ("sys/fs/cgroup/pod/app/cpu.max", "50000 100000\n"),
            ("sys/fs/cgroup/pod/app/cpu.stat", "nr_throttled 4\nthrottled_usec 1500000\n"),
        ]);
        let expected = Cgroup {
            limited: true,
            mem_limit_bytes: Some(1000),
            mem_usage_bytes: Some(600),
            cpu_quota_cores: Some(0.5),
            throttled_seconds: Some(1.5),
            oom_kills: Some(2),
        };
        assert_eq!(cgroup, expected);
    }

    #[test]
    fn a_group_whose_name_is_escaped_among_the_mounts_is_found() {
        let cgroup = read_tree(&[
            ("proc/7/cgroup", r"0::/machine.slice/my\x2dshop.scope"),
            (
                "proc/self/mountinfo",
                r"35 24 0:30 /machine.slice/my\134x2dshop.scope /cg rw - cgroup2 none rw",
            ),
            ("cg/memory.max", "1000"),
        ]);
        assert_eq!(cgroup.mem_limit_bytes, Some(1000));
    }

    #[test]
    fn version_1_inside_a_container_is_read_at_its_mount() {
        let cgroup = read_tree(&[
            ("proc/7/cgroup", "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/\n"),
            (
                "proc/self/mountinfo",
                "40 36 0:36 /docker/ab /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n\
                 41 36 0:37 /docker/ab /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n",
            ),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
        ]);
        assert_eq!(cgroup, Cgroup { limited: true, cpu_quota_cores: Some(2.0), ..Cgroup::default() });
    }
}
