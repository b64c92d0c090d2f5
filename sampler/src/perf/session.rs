//! Perf events on every thread of a target, and the loop that empties their rings.

use std::cmp::Reverse;
use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use monitor_host::{Process, Stat};
use monitor_model::{Code, Limitation, Window};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::param::page_size;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::event::{Event, Settings, open_ring_owner};
use super::record::{Record, Sample, time_of};
use super::ring::Ring;
use crate::denial;
use crate::proc::read_proc_text;
use crate::recorder::{Recorder, StackId, patience_for_names};

const LARGEST_RING: usize = 2 << 20;
const SMALLEST_RING: usize = 64 << 10;
const ALL_RINGS: usize = 64 << 20;
const LONGEST_WAIT: Duration = Duration::from_millis(20);
/// A thread that starts while events are being opened may inherit none, so the list is read again.
const MOST_LISTINGS: usize = 4;
/// Descriptors that are left for the rest of monitor.
const SPARE_DESCRIPTORS: u64 = 128;
const MOST_BREAKPOINT_EVENTS: usize = 4096;

pub(super) struct Session {
    process: Process,
    pub(super) settings: Settings,
    rings: Vec<(u32, Ring)>,
    events: Vec<OwnedFd>,
    /// A thread that was listed after it had inherited an event has two. Only the first seen counts.
    counted_events: HashMap<(u32, usize), u64>,
    threads_left_out: usize,
    /// By the thread that started it.
    newest_children: HashMap<u32, u32>,
    pub(super) recorder: Recorder,
}

impl Session {
    pub(super) fn open(
        process: &Process,
        event: Event,
        period: u64,
        window: &Window,
    ) -> Result<Self, Limitation> {
        let mut session = Self::idle(process, event, period)?;
        session.attach(window).map_err(|error| denial::of_perf_on(process, &error))?;
        // What was mapped before the events were open has no record.
        session.recorder.space.reread_now();
        Ok(session)
    }

    /// One with no event yet.
    pub(super) fn idle(process: &Process, event: Event, period: u64) -> Result<Self, Limitation> {
        let recorder = Recorder::new(process)?;
        let mut settings = Settings::best(event, period, 8 << 10).map_err(|error| denial::of_perf(&error))?;
        let (rings, ring_size) = open_rings()?;
        // Every sample takes the room of a full copy, so the copy shrinks with the ring.
        let share = if event == Event::Cpu { ring_size / 16 } else { ring_size / 128 };
        settings.stack_bytes = share.clamp(8 << 10, 32 << 10) as u32;
        let (events, counted_events) = (Vec::new(), HashMap::default());
        Ok(Self {
            process: process.clone(),
            settings,
            rings,
            events,
            counted_events,
            threads_left_out: 0,
            newest_children: HashMap::default(),
            recorder,
        })
    }

    /// Sets a breakpoint in every thread, for as long as what it returns is kept.
    pub(super) fn set(&self, event: Event) -> Result<Vec<OwnedFd>, Limitation> {
        let (settings, threads) =
            (Settings { event, sees_kernel: false, ..self.settings }, self.process.threads().ids());
        let wanted = threads.len() * self.rings.len();
        if wanted > MOST_BREAKPOINT_EVENTS.min(descriptor_room(8 * wanted) / 4) {
            let message = format!("its {} threads are too many to set breakpoints in", threads.len());
            return Err(Limitation::new(Code::Unsupported, message, "none is known"));
        }
        let places =
            threads.iter().flat_map(|thread| self.rings.iter().map(move |(cpu, ring)| (*thread, *cpu, ring)));
        let opened = places.map(|(thread, cpu, ring)| settings.open(thread, cpu, ring.descriptor()));
        let has_ended = |opened: &io::Result<OwnedFd>| matches!(opened, Err(error) if error.raw_os_error() == Some(libc::ESRCH));
        opened.filter(|opened| !has_ended(opened)).collect::<io::Result<_>>().map_err(|error| {
            Limitation::new(
                Code::Unsupported,
                format!("a hardware breakpoint cannot be set: {error}"),
                "end any debugger that holds them",
            )
        })
    }

    /// Opens an event for each thread and CPU, as inheritance by new threads demands.
    pub(super) fn attach(&mut self, window: &Window) -> io::Result<()> {
        self.counted_events.clear();
        self.threads_left_out = 0;
        let (mut listed, mut failure) = (HashSet::default(), io::Error::from_raw_os_error(libc::ESRCH));
        for _ in 0..MOST_LISTINGS {
            let mut threads = self.process.thread_ids().unwrap_or_default();
            threads.retain(|&thread| listed.insert(thread));
            if threads.is_empty() {
                break;
            }
            let room = descriptor_room(listed.len() * self.rings.len()).saturating_sub(self.events.len());
            let room = room / self.rings.len().max(1);
            if threads.len() > room || threads.len() * self.rings.len() > 1000 {
                // Opening takes a while, or cannot be done for all: the busiest go first.
                let busyness = |stat: Stat| (stat.state == 'R', stat.user_time + stat.system_time);
                threads.sort_by_cached_key(|&it| Reverse(self.process.threads().stat(it).map(busyness)));
                self.threads_left_out += threads.len().saturating_sub(room);
                threads.truncate(room);
            }
            for thread in threads {
                if !window.is_open() && !self.events.is_empty() {
                    return Ok(());
                }
                let mut opened =
                    self.rings.iter().map(|(cpu, ring)| self.settings.open(thread, *cpu, ring.descriptor()));
                match opened.try_for_each(|event| event.map(|event| self.events.push(event))) {
                    Err(error) if error.raw_os_error() != Some(libc::ESRCH) => {
                        self.threads_left_out += 1;
                        failure = error;
                    }
                    _ => {}
                }
            }
        }
        match (self.events.is_empty(), self.threads_left_out) {
            // The pid may have passed to another process before the events were opened.
            (false, _) if !self.process.is_alive() => Err(io::Error::from_raw_os_error(libc::ESRCH)),
            (false, _) => Ok(()),
            (true, 1..) if failure.raw_os_error() == Some(libc::ESRCH) => {
                Err(io::Error::from_raw_os_error(libc::EMFILE))
            }
            (true, _) => Err(failure),
        }
    }

    /// Stops sampling. What is in the rings can still be read.
    pub(super) fn detach(&mut self) {
        self.events.clear();
    }

    /// Waits a moment for records. Returns whether sampling should go on.
    pub(super) fn wait(&self, window: &Window) -> bool {
        let mut rings: Vec<PollFd<'_>> = self
            .rings
            .iter()
            .map(|(_, ring)| PollFd::from_borrowed_fd(ring.descriptor(), PollFlags::IN))
            .collect();
        let timeout = Timespec::try_from(window.remaining().min(LONGEST_WAIT)).unwrap_or_default();
        let _ = poll(&mut rings, Some(&timeout));
        window.is_open() && self.process.is_alive()
    }

    /// Unwinds the samples that are waiting.
    pub(super) fn drain(&mut self, mut each: impl FnMut(&mut Recorder, StackId, &Sample<'_>)) {
        self.drain_raw(|recorder, sample| {
            if let Some(stack) =
                recorder.label_of(sample.thread).or_else(|| recorder.stack_of(&sample.snapshot()))
            {
                each(recorder, stack, sample);
            }
        });
    }

    /// Hands them over as they are, in the order of time, so that each meets the map of its moment.
    pub(super) fn drain_raw(&mut self, mut each: impl FnMut(&mut Recorder, &Sample<'_>)) {
        let heads: Vec<u64> = self.rings.iter().map(|(_, ring)| ring.head()).collect();
        let (mut waiting, mut scratch) = (Vec::new(), Vec::new());
        for (index, ((_, ring), &head)) in self.rings.iter().zip(&heads).enumerate() {
            let mut position = ring.tail();
            while position < head
                && let Some(record) = ring.record(position, &mut scratch)
            {
                waiting.push((time_of(record), index, position));
                position += record.len() as u64;
            }
        }
        waiting.sort_unstable();
        let lost_before = self.recorder.lost_samples;
        for (_, index, position) in waiting {
            let record = self.rings[index].1.record(position, &mut scratch).unwrap_or_default();
            match Record::parse(record, self.process.pid(), self.settings.has_page_size()) {
                Some(Record::Sample(mut sample)) => {
                    sample.newest_child = self.newest_children.get(&sample.thread).copied();
                    let counted = *self.counted_events.entry((sample.thread, index)).or_insert(sample.event);
                    // Breakpoints are set in one pass, and several at a time.
                    if counted == sample.event
                        || matches!(self.settings.event, Event::Execute(_) | Event::Write(_))
                    {
                        each(&mut self.recorder, &sample);
                    }
                }
                Some(Record::Mapped(region)) => self.recorder.space.map(region),
                Some(Record::Exec) => self.recorder.space.clear(),
                Some(Record::ThreadStart { child, parent }) => _ = self.newest_children.insert(parent, child),
                Some(Record::ThreadExit(thread)) => {
                    self.newest_children.remove(&thread);
                    (0..self.rings.len()).for_each(|ring| _ = self.counted_events.remove(&(thread, ring)));
                }
                Some(Record::Lost(count)) => self.recorder.lost_samples += count,
                None => {}
            }
        }
        self.rings.iter_mut().zip(heads).for_each(|((_, ring), head)| ring.release(head));
        if self.recorder.lost_samples > lost_before {
            // Word of a new mapping may have been lost too.
            self.recorder.space.reread();
        }
    }

    /// Waits for the names of what was sampled. Debug information can take seconds, so `drain` goes on meanwhile.
    pub(super) fn await_names(&mut self, by: &Window, mut drain: impl FnMut(&mut Self)) {
        let began = Instant::now();
        while !self.recorder.await_names(LONGEST_WAIT) && began.elapsed() < patience_for_names(by) {
            drain(self);
        }
    }

    /// Says so if some threads were not sampled.
    pub(super) fn coverage(&self) -> Option<Limitation> {
        (self.threads_left_out > 0).then(|| {
            Limitation::new(
                Code::LostSamples,
                format!(
                    "the {} least busy threads were not sampled: each needs {} file descriptors",
                    self.threads_left_out,
                    self.rings.len()
                ),
                "raise the hard limit on open files (`ulimit -Hn`)",
            )
        })
    }
}

/// How many events one session may open, after raising our limit if `wanted` calls for it.
fn descriptor_room(wanted: usize) -> usize {
    // Half, because another session may be running.
    let room =
        |limit: Option<u64>| (limit.unwrap_or(u64::MAX).saturating_sub(SPARE_DESCRIPTORS) / 2) as usize;
    let limit = getrlimit(Resource::Nofile);
    if room(limit.current) < wanted {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    }
    room(getrlimit(Resource::Nofile).current)
}

/// A ring for each CPU, and their size. Together they take at most half of what a user may lock.
fn open_rings() -> Result<(Vec<(u32, Ring)>, usize), Limitation> {
    let cpus = online_cpus();
    let granted_kb =
        read_proc_text("/proc/sys/kernel/perf_event_mlock_kb").and_then(|it| it.trim().parse().ok());
    let lockable = getrlimit(Resource::Memlock).current.map_or(usize::MAX, |limit| limit as usize);
    let per_cpu = (lockable / cpus.len()).saturating_add(granted_kb.unwrap_or(516usize).saturating_mul(1024));
    let most = (per_cpu / 2).saturating_sub(page_size()).min(ALL_RINGS / cpus.len());
    let smallest = SMALLEST_RING.max(page_size());
    let mut size = 1 << most.clamp(smallest, LARGEST_RING).ilog2();
    loop {
        let mut rings = Vec::new();
        let mut refusal = None;
        for &cpu in &cpus {
            match open_ring_owner(cpu, size as u32 / 4).map(|owner| Ring::new(owner, size)) {
                Ok(Ok(ring)) => rings.push((cpu, ring)),
                Ok(Err(error)) => refusal = Some(error),
                // The CPU is offline, or does not exist.
                Err(error)
                    if cpu != cpus[0]
                        && matches!(error.raw_os_error(), Some(libc::ENODEV | libc::EINVAL)) => {}
                Err(error) => return Err(denial::of_perf(&error)),
            }
        }
        match refusal {
            None => return Ok((rings, size)),
            Some(error) if size <= smallest => return Err(denial::of_locked_memory(&error)),
            Some(_) => size /= 2,
        }
    }
}

/// Never empty. /proc/stat has a line such as `cpu3 4705 150 ...` for each, and needs no /sys.
fn online_cpus() -> Vec<u32> {
    let stat = read_proc_text("/proc/stat").unwrap_or_default();
    let listed = stat.lines().filter_map(|line| line.strip_prefix("cpu")?.split(' ').next()?.parse().ok());
    // A container may be shown fewer CPUs than there are, under other numbers.
    let allowed = rustix::thread::sched_getaffinity(None).unwrap_or_default();
    let allowed =
        (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).map(|cpu| cpu as u32);
    let cpus: std::collections::BTreeSet<u32> = listed.chain(allowed).collect();
    if cpus.is_empty() { vec![0] } else { cpus.into_iter().collect() }
}
