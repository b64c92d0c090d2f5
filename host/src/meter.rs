//! Measures one process across a window.

use std::collections::HashMap;
use std::time::Instant;

use monitor_model::{Cgroup, DescriptorGroup, HostLoad, Measurements, Reading, ThreadState};

use crate::counters::CpuTimes;
use crate::{Process, hostname, platform};

const DESCRIPTOR_GROUPS: usize = 5;

impl Process {
    /// Its counters now, or `None` once it has exited. `at_seconds` is left for the caller.
    pub fn reading(&self) -> Option<Reading> {
        let now = self.refresh()?;
        let basics = Reading {
            cpu_seconds: now.cpu_seconds,
            rss_bytes: now.rss_bytes,
            threads: now.threads,
            ..Reading::default()
        };
        // A process that is exiting gives up its memory first, which is no measurement of it.
        (now.rss_bytes > 0 || now.state == 'Z').then(|| platform::complete_reading(self.pid(), basics))
    }

    /// Its control group now.
    pub fn cgroup(&self) -> Cgroup {
        platform::cgroup(self.pid())
    }
}

/// Collects the [`Measurements`] of a window, one [`Meter::read`] at a time.
#[derive(Debug)]
pub struct Meter {
    process: Process,
    opened: Instant,
    cpu_before: Option<CpuTimes>,
    cgroup_before: Cgroup,
    descriptors_before: HashMap<String, u32>,
    measurements: Measurements,
}

impl Meter {
    /// Takes the first reading.
    pub fn start(process: &Process) -> Self {
        let mut meter = Self {
            process: process.clone(),
            opened: Instant::now(),
            cpu_before: platform::cpu_times(),
            cgroup_before: process.cgroup(),
            descriptors_before: HashMap::new(),
            measurements: Measurements {
                age_seconds: process.refresh().map(|now| now.age_seconds),
                descriptor_limit: platform::descriptor_limit(process.pid()),
                ..Measurements::default()
            },
        };
        meter.read();
        meter.descriptors_before = platform::descriptor_groups(process.pid());
        meter
    }

    /// Takes a reading. Returns false once the process has exited.
    pub fn read(&mut self) -> bool {
        let at_seconds = self.opened.elapsed().as_secs_f64();
        let reading = self.process.reading().map(|reading| Reading { at_seconds, ..reading });
        self.measurements.readings.extend(reading);
        self.process.is_alive()
    }

    /// Looks at what each thread waits for. A thread is `still` if it has not run since the last look.
    pub fn look_at_threads(&mut self) {
        let before: HashMap<u32, u64> =
            self.measurements.threads.iter().map(|thread| (thread.id, thread.switches)).collect();
        let threads = platform::thread_states(self.process.pid()).into_iter();
        self.measurements.threads = threads
            .map(|thread| ThreadState { still: before.get(&thread.id) == Some(&thread.switches), ..thread })
            .collect();
    }

    /// Halves the readings, and keeps the first.
    pub fn keep_every_other_reading(&mut self) {
        self.measurements.readings = self.measurements.readings.drain(..).step_by(2).collect();
    }

    /// What has been measured so far.
    pub fn so_far(&self) -> &Measurements {
        &self.measurements
    }

    /// Adds the machine, the control group and the descriptors as they are now.
    pub fn finish(self) -> Measurements {
        let alive = self.process.is_alive();
        let cpu_percent = self.cpu_before.zip(platform::cpu_times()).and_then(|(before, after)| {
            (after.all > before.all).then(|| 100.0 * (after.busy - before.busy) / (after.all - before.all))
        });
        let before = &self.cgroup_before;
        let after = if alive { self.process.cgroup() } else { before.clone() };
        let cgroup = Cgroup {
            throttled_seconds: after
                .throttled_seconds
                .zip(before.throttled_seconds)
                .map(|(a, b)| a - b)
                .filter(|_| alive),
            oom_kills: after
                .oom_kills
                .zip(before.oom_kills)
                .map(|(a, b)| a.saturating_sub(b))
                .filter(|_| alive),
            ..after
        };
        Measurements {
            host: HostLoad { hostname: hostname(), cpu_percent, ..platform::host_load() },
            cgroup,
            descriptors: if alive { self.notable_descriptors() } else { Vec::new() },
            ..self.measurements
        }
    }

    fn notable_descriptors(&self) -> Vec<DescriptorGroup> {
        let mut groups: Vec<_> = platform::descriptor_groups(self.process.pid())
            .into_iter()
            .filter(|(_, after)| *after > 1)
            .map(|(what, after)| {
                let before = self.descriptors_before.get(&what).copied().unwrap_or(0);
                DescriptorGroup { what, before, after }
            })
            .collect();
        let rank = |group: &DescriptorGroup| (group.after.saturating_sub(group.before), group.after);
        groups.sort_by(|a, b| rank(b).cmp(&rank(a)).then(a.what.cmp(&b.what)));
        groups.truncate(DESCRIPTOR_GROUPS);
        groups
    }
}
