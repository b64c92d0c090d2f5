//! The machine, through sysinfo.

use std::time::Instant;

use monitor_model::{Cgroup, MetricState, Partition};
use sysinfo::{Components, Disk, Disks, Networks, System};

use crate::blocking::Blocking;
use crate::counters::{Counters, CpuTimes, Observed, Totals};
use crate::filesystems::{self, with_sizes};
use crate::machine::{CpuFacts, MemoryFacts};
use crate::temperature::{self, Part, Sensors};

static DISKS: Blocking<()> = Blocking::within(filesystems::PATIENCE);
static SENSORS: Blocking<()> = Blocking::within(temperature::PATIENCE);

fn failed(error: sysinfo::Error) -> MetricState {
    MetricState::unavailable(error.to_string())
}

fn not_shown() -> MetricState {
    MetricState::unsupported("macOS does not show it")
}

/// sysinfo asks all mounts in one call, so one that hangs hides the others.
fn each_disk<T: Send + 'static>(read: fn(&Disk) -> T) -> Observed<Vec<T>> {
    let list =
        move |(): &()| Ok(Disks::new_with_refreshed_list().map_err(failed)?.iter().map(read).collect());
    DISKS.each(vec![()], list).pop().flatten().ok_or_else(filesystems::no_answer)?
}

#[derive(Debug)]
pub(crate) struct Machine {
    system: Observed<System>,
    refreshed: Instant,
    /// sysinfo gives each CPU's use since its last refresh, which is summed here into running totals.
    cores: Vec<CpuTimes>,
}

impl Machine {
    pub(crate) fn new() -> Self {
        Self { system: System::new().map_err(failed), refreshed: Instant::now(), cores: Vec::new() }
    }

    fn cpu(&mut self) -> Observed<CpuTimes> {
        let system = self.system.as_mut().map_err(|state| state.clone())?;
        // Sooner than this, sysinfo repeats its last answer.
        if self.cores.is_empty() || self.refreshed.elapsed() > sysinfo::MINIMUM_CPU_UPDATE_INTERVAL {
            system.refresh_cpu_all();
            let seconds = std::mem::replace(&mut self.refreshed, Instant::now()).elapsed().as_secs_f64();
            self.cores.resize(system.cpus().len(), CpuTimes { busy: 0.0, all: 0.0 });
            for (times, cpu) in self.cores.iter_mut().zip(system.cpus()) {
                times.busy += seconds * f64::from(cpu.usage()) / 100.0;
                times.all += seconds;
            }
        }
        let sum = |part: fn(&CpuTimes) -> f64| self.cores.iter().map(part).sum();
        Ok(CpuTimes { busy: sum(|core| core.busy), all: sum(|core| core.all) })
    }

    pub(crate) fn counters(&mut self) -> Counters {
        let (at, cpu) = (Instant::now(), self.cpu());
        let networks = Networks::new_with_refreshed_list().map_err(failed);
        let mut interfaces: Vec<String> =
            networks.iter().flat_map(|all| all.keys()).map(|name| name.display().to_string()).collect();
        interfaces.sort();
        // Tunnels and bridges repeat the traffic of the `en` devices.
        let network = networks.map(|all| {
            let named = all.iter().map(|(name, data)| (name.display().to_string(), data));
            let devices = named.filter(|(name, _)| name.starts_with("en")).map(|(name, data)| {
                let (received, sent) = (data.total_packets_received(), data.total_packets_transmitted());
                (name, [data.total_received(), data.total_transmitted(), received, sent])
            });
            devices.collect()
        });
        let disks = each_disk(|disk| {
            let usage = disk.usage();
            (disk.mount_point().display().to_string(), [usage.total_read_bytes, usage.total_written_bytes])
        });
        // The system's own volumes are on the disk of `/`, and repeat its traffic.
        let disks = disks
            .map(|all| all.into_iter().filter(|(at, _)| !at.starts_with("/System/")).collect::<Totals<2>>());
        Counters { at, cpu, cores: self.cores.clone(), quota: None, interfaces, network, disks }
    }

    pub(crate) fn memory(&mut self) -> MemoryFacts {
        if let Ok(system) = &mut self.system {
            system.refresh_memory();
        }
        let system = || self.system.as_ref().map_err(Clone::clone);
        MemoryFacts {
            total: system().map(System::total_memory),
            used: system().map(System::used_memory),
            available: system().map(System::available_memory),
            free: system().map(System::free_memory),
            swap: system().map(|system| (system.total_swap(), system.used_swap())),
            pressure: Err(not_shown()),
            is_of_cgroup: false,
        }
    }

    pub(crate) fn cgroup(&self) -> Cgroup {
        Cgroup::default()
    }

    pub(crate) fn partitions(&mut self) -> Observed<Vec<Partition>> {
        each_disk(|disk| {
            let mounted = Partition {
                device: disk.name().to_string_lossy().into_owned(),
                mount_point: disk.mount_point().display().to_string(),
                filesystem: disk.file_system().to_string_lossy().into_owned(),
                read_only: disk.is_read_only(),
                ..Partition::default()
            };
            let (total, free) = (disk.total_space(), disk.available_space());
            with_sizes(
                mounted,
                (total > 0).then(|| [total, total.saturating_sub(free), free]).ok_or_else(not_shown),
            )
        })
    }

    pub(crate) fn sensors(&self) -> Observed<Sensors> {
        let read = |(): &()| {
            let all = Components::new_with_refreshed_list().map_err(failed)?;
            let celsius = all.iter().filter_map(|sensor| {
                Some((Part::named(sensor.label())?, (f64::from(sensor.temperature()?) * 10.0).round() / 10.0))
            });
            Ok(Sensors { source: "iokit", celsius: celsius.collect(), fans: Vec::new() })
        };
        SENSORS.each(vec![()], read).pop().flatten().ok_or_else(temperature::no_answer)?
    }

    pub(crate) fn cpu_facts(&self) -> CpuFacts {
        let megahertz = self.system.iter().flat_map(System::cpus).map(|cpu| cpu.frequency()).next();
        CpuFacts {
            cores: System::physical_core_count().map(|count| count as u32).map_err(failed),
            frequency_mhz: megahertz.filter(|now| *now > 0).map(|now| now as f64).ok_or_else(not_shown),
            load: System::load_average().map(|load| [load.one, load.five, load.fifteen]).map_err(failed),
        }
    }

    pub(crate) fn uptime_seconds(&self) -> Observed<u64> {
        System::uptime().map_err(failed)
    }

    pub(crate) fn boot_second(&self) -> Observed<i64> {
        System::boot_time().map(|second| second as i64).map_err(failed)
    }

    pub(crate) fn distribution(&self) -> String {
        System::distribution_id()
    }
}
