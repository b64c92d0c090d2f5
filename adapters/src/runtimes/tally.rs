//! A CPU profile from stacks that were read at intervals.
//!
//! The samples say where a thread spends its time, and the kernel says how much it had. So a thread that often
//! wakes to do nothing weighs nothing, and a thread that waited for a CPU is not charged for the wait.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use monitor_host::{Clock, Process, Threads};
use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};

/// The call tree stops growing here, whatever the target makes up.
const MOST_NODES: usize = 500_000;
/// What a sample weighs when the kernel's count is too coarse to show its thread.
const LEAST_WEIGHT: Duration = Duration::from_micros(10);
/// CPU time that was measured and not sampled counts as one sample for each of these.
const NOMINAL_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) struct Tally<'a> {
    pub(crate) threads: Threads,
    process: &'a Process,
    started: Instant,
    at_start: HashMap<u32, Clock>,
    /// The whole process's CPU seconds, at the start and when it was last seen alive.
    process_cpu: (f64, f64),
    /// The CPU time of the threads that were running at the last look.
    last_running: HashMap<u32, Duration>,
    builder: ProfileBuilder,
    /// `None` is for threads whose id is not known.
    counts: BTreeMap<Option<u32>, BTreeMap<NodeId, u64>>,
    pub(crate) lost: u64,
}

impl<'a> Tally<'a> {
    pub(crate) fn start(process: &'a Process) -> Self {
        let threads = process.threads();
        let cpu = process.refresh().map_or(0.0, |now| now.cpu_seconds);
        Self {
            at_start: threads.clocks(),
            threads,
            process,
            started: Instant::now(),
            process_cpu: (cpu, cpu),
            last_running: HashMap::new(),
            builder: ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds),
            counts: BTreeMap::new(),
            lost: 0,
        }
    }

    /// The threads that are worth a sample now, or `None` once the process has exited. One that has waited for
    /// a CPU since the last look is where it was, and is left out.
    pub(crate) fn running(&mut self) -> Option<Vec<u32>> {
        self.process_cpu.1 = self.process.refresh()?.cpu_seconds;
        let running = self.threads.list().into_iter().filter(|id| self.threads.is_running(*id));
        let now = running.filter_map(|id| Some((id, self.threads.clock(id)?.cpu))).collect();
        let before = std::mem::replace(&mut self.last_running, now);
        Some(
            self.last_running
                .iter()
                .filter(|(id, cpu)| before.get(id) != Some(cpu))
                .map(|it| *it.0)
                .collect(),
        )
    }

    /// Counts one sample of these frames, outermost first.
    pub(crate) fn add(&mut self, thread: Option<u32>, frames: impl IntoIterator<Item = Frame>) {
        if self.builder.node_count() >= MOST_NODES {
            self.lost += 1;
            return;
        }
        let stack = self.builder.stack_of(frames);
        *self.counts.entry(thread).or_default().entry(stack).or_default() += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// The CPU time that each living thread has used since the start.
    pub(crate) fn used(&self) -> HashMap<u32, Duration> {
        let since = |(id, clock): (u32, Clock)| {
            (id, clock.cpu.saturating_sub(self.at_start.get(&id).map_or(Duration::ZERO, |it| it.cpu)))
        };
        self.threads.clocks().into_iter().map(since).collect()
    }

    /// All the samples so far, and `measured`: CPU time that has a name and no stack.
    pub(crate) fn profile(&self, measured: &[(&str, Duration)]) -> Profile {
        let (used, mut builder) = (self.used(), self.builder.copy());
        for (name, cpu) in measured.iter().filter(|(_, cpu)| *cpu >= NOMINAL_INTERVAL) {
            let stack = builder.stack_of([Frame::named(*name)]);
            builder.add(stack, cpu.as_nanos() as f64, cpu.div_duration_f64(NOMINAL_INTERVAL) as u64);
        }
        let ended = self.process.refresh().map_or(self.process_cpu.1, |now| now.cpu_seconds);
        let total = Duration::try_from_secs_f64(ended - self.process_cpu.0).unwrap_or_default();
        let cpu_of = |thread: &Option<u32>| used.get(&(*thread)?).copied();
        // Threads that have ended, or have no id, share the time that the others do not account for.
        let ids_are_known = !self.counts.contains_key(&None);
        let accounted = used.iter().filter(|(id, _)| ids_are_known || self.counts.contains_key(&Some(**id)));
        let shared_cpu = total.saturating_sub(accounted.map(|(_, cpu)| *cpu).sum());
        let sharers = self.counts.iter().filter(|(thread, _)| cpu_of(thread).is_none());
        let shared_samples: u64 = sharers.flat_map(|(_, stacks)| stacks.values()).sum();
        for (thread, stacks) in &self.counts {
            let (cpu, samples) =
                cpu_of(thread).map_or((shared_cpu, shared_samples), |cpu| (cpu, stacks.values().sum()));
            let each = cpu.div_f64(samples as f64).max(LEAST_WEIGHT).as_nanos() as f64;
            for (stack, count) in stacks {
                builder.add(*stack, each * *count as f64, *count);
            }
        }
        let mut profile = builder.finish();
        (profile.duration, profile.lost_samples) = (Some(self.started.elapsed()), self.lost);
        profile
    }
}

/// Between half of `mean` and one and a half, so that sampling cannot fall in step with a periodic job.
pub(crate) fn jittered(mean: Duration) -> Duration {
    mean.mul_f64(0.5 + (RandomState::new().hash_one(()) % 1024) as f64 / 1024.0)
}
