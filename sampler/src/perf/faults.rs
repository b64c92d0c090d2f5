//! Which stacks touch new memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use monitor_host::Process;
use monitor_model::{Code, Limitation, ProfileKind, Unit, Window};
use rustix::param::page_size;

use super::event::Event;
use super::retained::Retained;
use super::session::Session;
use crate::proc::thread_path;
use crate::{Sampled, Sampler};

const SAMPLES_PER_SECOND: f64 = 500.0;
const FIRST_LOOK: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(100);
const PAGES_CHECKED_PER_TICK: usize = 250;

/// Picks the number of faults per sample. Programs fault from once to a million times a second, and the
/// kernel's own frequency mode misweighs those that do it in bursts.
struct Pace {
    faults: u64,
    read_at: Instant,
    /// The highest recent rate. It halves each second.
    peak: f64,
}

impl Pace {
    fn new(process: &Process) -> Self {
        Self {
            faults: process.stat().map_or(0, |stat| stat.minor_faults),
            read_at: Instant::now(),
            peak: 0.0,
        }
    }

    fn ideal_period(&mut self, process: &Process) -> u64 {
        let earlier = std::mem::replace(self, Self::new(process));
        let seconds = (self.read_at - earlier.read_at).max(FIRST_LOOK).as_secs_f64();
        let rate = self.faults.saturating_sub(earlier.faults) as f64 / seconds;
        self.peak = rate.max(earlier.peak * 0.5f64.powf(seconds));
        // A prime does not fall into step with buffers of a round size.
        let is_prime = |&number: &u64| (2..=number.isqrt()).all(|factor| number % factor != 0);
        match (self.peak / SAMPLES_PER_SECOND) as u64 {
            0 | 1 => 1,
            least => (least.max(3)..).find(is_prime).unwrap_or(least),
        }
    }
}

pub(crate) struct FaultSampler {
    process: Process,
    session: Session,
    pace: Pace,
    retained: Retained,
    started: Instant,
    taken: u64,
}

impl FaultSampler {
    pub(crate) fn open(process: &Process, patience: &Window) -> Result<Self, Limitation> {
        let mut pace = Pace::new(process);
        patience.wait(FIRST_LOOK);
        let session = Session::open(process, Event::PageFaults, pace.ideal_period(process), patience)?;
        Ok(Self {
            process: process.clone(),
            session,
            pace,
            retained: Retained::default(),
            started: Instant::now(),
            taken: 0,
        })
    }
}

impl Sampler for FaultSampler {
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation> {
        let Self { process, session, pace, retained, started, taken } = self;
        let mut drain = |session: &mut Session, retained: &mut Retained| {
            let period = session.settings.period;
            session.drain(|_, stack, sample| {
                *taken += 1;
                retained.fault(stack, sample.address, sample.page_size.max(page_size() as u64), period);
            });
        };
        let mut pause = TICK;
        while session.wait(by) {
            drain(session, retained);
            if pace.read_at.elapsed() < pause {
                continue;
            }
            check_pages(process, retained, PAGES_CHECKED_PER_TICK);
            let (ideal, period) = (pace.ideal_period(process), session.settings.period);
            pause = TICK;
            if ideal > period * 2 || ideal * 4 < period {
                // A new period does not reach inherited events, so all are opened anew.
                let began = Instant::now();
                session.detach();
                drain(session, retained);
                session.settings.period = ideal;
                if session.attach(by).is_err() {
                    break;
                }
                pause = TICK.max(began.elapsed() * 10);
            }
        }
        drain(session, retained);
        session.await_names(by, |session| drain(session, retained));
        let is_checked = check_pages(process, retained, usize::MAX);
        session.recorder.clear();
        for (stack, bytes, samples) in retained.by_stack() {
            session.recorder.add(stack, bytes, samples);
        }
        let (coverage, lost) = (session.coverage(), session.recorder.lost_samples);
        let mut sampled = session.recorder.profile(ProfileKind::Heap, Unit::Bytes);
        sampled.profile.duration = Some(started.elapsed());
        sampled.limitations.extend(coverage);
        if lost > *taken / 4 {
            sampled.limitations.push(Limitation::new(
                Code::LostSamples,
                format!("{lost} page faults came in bursts too fast to be read, so sizes are understated"),
                "use a longer window, which lets the sampling rate settle",
            ));
        }
        if !is_checked && process.is_alive() {
            sampled.limitations.push(Limitation::new(
                Code::PermissionDenied,
                "the target's page map cannot be read, so memory that was given back is counted too",
                "run monitor as the target's user, as root, or with CAP_SYS_PTRACE",
            ));
        }
        Ok(sampled)
    }
}

/// Drops those of the next `count` pages that the target no longer holds. Returns whether it could tell.
fn check_pages(process: &Process, retained: &mut Retained, count: usize) -> bool {
    const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;
    const FILE_OR_SHARED: u64 = 1 << 61;
    let Ok(page_map) = File::open(thread_path(process, process.threads().living(), "pagemap")) else {
        return false;
    };
    retained.check(count, |address| {
        let mut entry = [0; 8];
        // Reading fails once the target has exited, and then what was last known stands.
        page_map.read_exact_at(&mut entry, address / page_size() as u64 * 8).is_err() || {
            let entry = u64::from_ne_bytes(entry);
            entry & PRESENT_OR_SWAPPED != 0 && entry & FILE_OR_SHARED == 0
        }
    });
    true
}
