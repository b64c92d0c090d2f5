//! Measures one process across a window.

use std::collections::HashMap;
use std::time::Duration;

use monitor_model::{Cgroup, DescriptorGroup, HostLoad, Measurements, Reading, ThreadState};

use crate::counters::CpuTimes;
use crate::{Process, Signal, TrafficMeter, host_load, platform};

const DESCRIPTOR_GROUPS: usize = 5;

/// What the scheduler has given one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// Its time on a CPU.
    pub cpu: Duration,
    /// The time for which it was ready, and waited for one.
    pub queued: Duration,
    /// How often it was put on one.
    pub turns: u64,
}

/// What is known of the other end of a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OtherEnd {
    /// The port that the connection comes from.
    pub client_port: Option<u16>,
    /// Whether it is in the same network, although its process may be hidden.
    pub is_here: bool,
    /// The process that accepted it.
    pub holder: Option<u32>,
    /// The processes that hold its listener.
    pub listeners: Vec<u32>,
}

impl Process {
    /// Who is behind its connection to `peer` that has waited longest. `None` while it has none.
    pub fn other_end(&self, peer: &str) -> Option<OtherEnd> {
        platform::other_end(self.pid(), peer)
    }

    /// Its counters now, or `None` once it has exited. `at_seconds` is left for the caller.
    pub fn reading(&self) -> Option<Reading> {
        let now = self.refresh()?;
        let basics = Reading {
            cpu_seconds: now.cpu_seconds,
            rss_bytes: now.rss_bytes,
            threads: now.threads,
            ..Reading::default()
        };
        (!now.is_exiting).then(|| platform::complete_reading(self.pid(), basics))
    }

    /// Its control group now.
    pub fn cgroup(&self) -> Cgroup {
        platform::cgroup(self.pid())
    }
}

/// Follows the clocks of one process's threads, to tell how much each asks for and which stand still.
#[derive(Debug)]
pub struct ThreadMeter {
    pid: u32,
    read_at: Option<f64>,
    threads: HashMap<u32, Followed>,
}

#[derive(Clone, Copy, Debug)]
struct Followed {
    clock: Clock,
    cpu_at_first: Duration,
    still_since: f64,
}

impl ThreadMeter {
    /// It has read nothing yet.
    pub fn of(pid: u32) -> Self {
        Self { pid, read_at: None, threads: HashMap::new() }
    }

    /// Reads the clocks, and adds to `reading` what the threads have asked for since the last time.
    pub fn read(&mut self, reading: &mut Reading) {
        let (now, earlier) = (reading.at_seconds, std::mem::take(&mut self.threads));
        let seconds = self.read_at.replace(now).map(|before| now - before).filter(|seconds| *seconds > 0.0);
        let mut demands = Vec::new();
        for (id, clock) in platform::thread_clocks(self.pid) {
            // A thread that is new has had all its time since the last reading.
            let start = if seconds.is_some() { Clock::default() } else { clock };
            let before = earlier.get(&id).copied().unwrap_or(Followed {
                clock: start,
                cpu_at_first: start.cpu,
                still_since: now,
            });
            let asked = (clock.cpu + clock.queued).saturating_sub(before.clock.cpu + before.clock.queued);
            demands.extend(seconds.map(|seconds| asked.as_secs_f64() / seconds));
            let still_since = if clock == before.clock { before.still_since } else { now };
            self.threads.insert(id, Followed { clock, still_since, ..before });
        }
        let rounded = |cores: f64| (cores * 1000.0).round() / 1000.0;
        // The kernel adds a wait for a CPU only once it is over, so one reading can show a thread more than all its time.
        reading.thread_demand = demands.iter().copied().reduce(f64::max).map(rounded);
        reading.demand = reading.thread_demand.map(|_| rounded(demands.iter().sum()));
    }

    /// Puts into `measured` what each thread waits for now, with its clock as of the last reading.
    pub fn look(&self, measured: &mut Measurements) {
        let (waits, hidden) = platform::thread_waits(self.pid);
        let state = |(id, name, wait)| {
            let followed = self.threads.get(&id).zip(self.read_at);
            let (still_seconds, cpu_seconds) = followed.map_or((0.0, 0.0), |(it, now)| {
                (now - it.still_since, it.clock.cpu.saturating_sub(it.cpu_at_first).as_secs_f64())
            });
            ThreadState { id, name, wait, still_seconds, cpu_seconds }
        };
        // A process that has just exited keeps the threads that it was last seen with.
        if !waits.is_empty() {
            (measured.threads, measured.waits_hidden) = (waits.into_iter().map(state).collect(), hidden);
        }
    }
}

/// Fills the [`Measurements`] of a window.
#[derive(Debug)]
pub struct Meter {
    process: Process,
    threads: ThreadMeter,
    traffic: TrafficMeter,
    cpu_before: Option<CpuTimes>,
    cgroup_before: Cgroup,
    descriptors_before: HashMap<String, u32>,
}

impl Meter {
    /// Takes the first reading, `at_seconds` into the window.
    pub fn start(process: &Process, at_seconds: f64) -> (Self, Measurements) {
        let mut meter = Self {
            process: process.clone(),
            threads: ThreadMeter::of(process.pid()),
            traffic: TrafficMeter::of(process.pid()),
            cpu_before: platform::cpu_times(),
            cgroup_before: process.cgroup(),
            descriptors_before: HashMap::new(),
        };
        let mut measured = Measurements {
            age_seconds: process.refresh().map(|now| now.age_seconds),
            handles_signals: [Signal::TERM, Signal::INT, Signal::HUP]
                .into_iter()
                .any(|it| process.catches(it)),
            descriptor_limit: platform::descriptor_limit(process.pid()),
            host: host_load(),
            cgroup: Cgroup { throttled_seconds: None, oom_kills: None, ..meter.cgroup_before.clone() },
            ..Measurements::default()
        };
        meter.read(&mut measured, at_seconds);
        meter.descriptors_before = platform::descriptor_groups(process.pid());
        (meter, measured)
    }

    /// Adds a reading. Returns false once the process has exited.
    pub fn read(&mut self, measured: &mut Measurements, at_seconds: f64) -> bool {
        let Some(mut reading) = self.process.reading().map(|reading| Reading { at_seconds, ..reading })
        else {
            return self.process.is_alive();
        };
        self.threads.read(&mut reading);
        measured.readings.push(reading);
        true
    }

    /// Adds a look at its sockets.
    pub fn look_at_sockets(&mut self, measured: &mut Measurements, at_seconds: f64) {
        self.traffic.read(&mut measured.traffic, at_seconds);
    }

    /// Looks at what each thread waits for.
    pub fn look_at_threads(&self, measured: &mut Measurements) {
        self.threads.look(measured);
    }

    /// Brings the machine, the control group and the sorts of descriptor up to date.
    pub fn look_around(&self, measured: &mut Measurements) {
        let cpu_percent = self.cpu_before.zip(platform::cpu_times()).and_then(|(before, after)| {
            (after.all > before.all).then(|| 100.0 * (after.busy - before.busy) / (after.all - before.all))
        });
        measured.host = HostLoad { cpu_percent, ..host_load() };
        let (before, after, descriptors) =
            (&self.cgroup_before, self.process.cgroup(), self.notable_descriptors());
        if self.process.is_alive() {
            let throttled_seconds = after.throttled_seconds.zip(before.throttled_seconds).map(|(a, b)| a - b);
            let oom_kills = after.oom_kills.zip(before.oom_kills).map(|(a, b)| a.saturating_sub(b));
            (measured.cgroup, measured.descriptors) =
                (Cgroup { throttled_seconds, oom_kills, ..after }, descriptors);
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
