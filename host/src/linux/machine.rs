//! The machine, as the `proc` and `sys` folders under one root show it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use monitor_model::{Cgroup, MetricState, Partition};

use super::cgroup::{Groups, number};
use super::proc_file::{Fields, amount, read_text};
use super::{counters, memory, partitions, sensors};
use crate::counters::{Counters, Observed};
use crate::machine::{CpuFacts, MemoryFacts};
use crate::temperature::Sensors;

const CPUS: &str = "sys/devices/system/cpu";

pub(super) fn unreadable(path: &str) -> MetricState {
    MetricState::unavailable(format!("/{path} cannot be read"))
}

pub(super) fn text(root: &Path, path: &str) -> Observed<String> {
    read_text(root.join(path)).ok_or_else(|| unreadable(path))
}

#[derive(Debug)]
pub(crate) struct Machine {
    root: PathBuf,
    groups: Groups,
    // These two do not change, and are dear to read on a machine with many CPUs.
    cores: OnceLock<Option<u32>>,
    nominal_mhz: OnceLock<Option<f64>>,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self::at(Path::new("/"))
    }

    pub(super) fn at(root: &Path) -> Self {
        let groups = Groups::of_machine(root);
        Self { root: root.into(), groups, cores: OnceLock::new(), nominal_mhz: OnceLock::new() }
    }

    pub(crate) fn counters(&mut self) -> Counters {
        counters::counters(&self.root, self.groups.quota())
    }

    pub(crate) fn memory(&mut self) -> MemoryFacts {
        memory::memory(&self.root, &self.groups)
    }

    pub(crate) fn cgroup(&self) -> Cgroup {
        self.groups.read()
    }

    pub(crate) fn partitions(&mut self) -> Observed<Vec<Partition>> {
        partitions::partitions(&self.root)
    }

    pub(crate) fn sensors(&self) -> Observed<Sensors> {
        sensors::sensors(&self.root)
    }

    pub(crate) fn cpu_facts(&self) -> CpuFacts {
        let kilohertz =
            number(&self.root.join(CPUS), &["cpu0/cpufreq/scaling_cur_freq"]).filter(|now| *now > 0);
        let megahertz = kilohertz.map(|now| (now as f64 / 1000.0).round());
        let megahertz = megahertz.or_else(|| *self.nominal_mhz.get_or_init(|| self.read_nominal_mhz()));
        let load = text(&self.root, "proc/loadavg").and_then(|text| {
            let averages: Vec<f64> = text.split(' ').take(3).map_while(amount).collect();
            averages.try_into().map_err(|_| unreadable("proc/loadavg"))
        });
        CpuFacts {
            cores: self.cores.get_or_init(|| self.count_cores()).ok_or_else(|| unreadable(CPUS)),
            frequency_mhz: megahertz.ok_or_else(|| MetricState::unsupported("this machine does not show it")),
            load,
        }
    }

    // cpu MHz		: 2599.998
    fn read_nominal_mhz(&self) -> Option<f64> {
        let info = text(&self.root, "proc/cpuinfo").ok()?;
        let (_, megahertz) = info.lines().find(|line| line.starts_with("cpu MHz"))?.split_once(':')?;
        amount(megahertz.trim()).filter(|megahertz| *megahertz > 0.0).map(f64::round)
    }

    /// The logical CPUs of one core list the same siblings.
    fn count_cores(&self) -> Option<u32> {
        let cpus = self.root.join(CPUS).read_dir().ok()?.map_while(Result::ok);
        let cores: HashSet<_> =
            cpus.filter_map(|cpu| read_text(cpu.path().join("topology/thread_siblings_list"))).collect();
        u32::try_from(cores.len()).ok().filter(|count| *count > 0)
    }

    pub(crate) fn uptime_seconds(&self) -> Observed<u64> {
        let uptime = text(&self.root, "proc/uptime")?;
        uptime.split('.').next().and_then(|whole| whole.parse().ok()).ok_or_else(|| unreadable("proc/uptime"))
    }

    pub(crate) fn boot_second(&self) -> Observed<i64> {
        Fields::read(self.root.join("proc/stat")).number("btime").ok_or_else(|| unreadable("proc/stat"))
    }

    /// `linux` is the default that the `os-release` format gives its `ID`.
    pub(crate) fn distribution(&self) -> String {
        let release = text(&self.root, "etc/os-release").or_else(|_| text(&self.root, "usr/lib/os-release"));
        let release = release.unwrap_or_default();
        release
            .lines()
            .find_map(|line| line.strip_prefix("ID="))
            .unwrap_or("linux")
            .trim_matches(['"', '\''])
            .into()
    }
}
