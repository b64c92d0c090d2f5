//! Where the CPU time goes.

use std::time::{Duration, Instant};

use monitor_host::{Process, Stat};
use monitor_model::{Code, Limitation, ProfileKind, Unit, Window};

use super::event::Event;
use super::session::Session;
use super::sleeps::Sleeps;

use crate::{FrameReader, Sampled, Sampler};

/// Nanoseconds of a thread's CPU time between samples: 309 a second. It is 2 ms times the golden ratio, so
/// samples spread evenly over work that repeats every round number of milliseconds.
const PERIOD: u64 = 3_236_068;
/// The kernel's own accounts are in ticks, and say little about less time than this.
const MEASURABLE: Duration = Duration::from_millis(100);
/// Many threads that each run briefly never fill a period. They are sampled at this rate, all together.
const QUICK_SAMPLES_PER_SECOND: f64 = 2000.0;
const SHORTEST_PERIOD: u64 = PERIOD / 32;

/// The CPU time that the kernel has charged to the target, and the part of it that samples stand for.
struct Account {
    opened: Instant,
    before: Option<Stat>,
    seen: Duration,
}

impl Account {
    /// In user code, and in the kernel.
    fn charged(&self, process: &Process) -> Option<(Duration, Duration)> {
        let (before, now) = (self.before.as_ref()?, process.stat()?);
        Some((
            now.user_time.saturating_sub(before.user_time),
            now.system_time.saturating_sub(before.system_time),
        ))
    }

    /// The time that samples could stand for, if that is at least `least` and they stand for under half.
    fn mostly_unseen(
        &mut self,
        session: &mut Session,
        process: &Process,
        least: Duration,
    ) -> Option<Duration> {
        let charged = self.charged(process);
        // After the kernel's account is read, so that a pause of ours cannot pass for unseen time.
        self.drain(session);
        let used =
            charged.map(|(user, system)| if session.settings.sees_kernel { user + system } else { user })?;
        (used >= least && self.seen < used / 2).then_some(used)
    }

    fn quicker_period(&mut self, session: &mut Session, process: &Process) -> Option<u64> {
        let cores = self.mostly_unseen(session, process, MEASURABLE)?.div_duration_f64(self.opened.elapsed());
        let period = (cores * 1e9 / QUICK_SAMPLES_PER_SECOND) as u64;
        Some(period.max(SHORTEST_PERIOD)).filter(|&period| period < PERIOD / 2)
    }

    fn drain(&mut self, session: &mut Session) {
        let (period, lost_before) = (session.settings.period, session.recorder.lost_samples);
        let mut taken = 0;
        session.drain(|recorder, stack, _| {
            recorder.add(stack, period as f64, 1);
            taken += 1;
        });
        self.seen += Duration::from_nanos(period * (taken + session.recorder.lost_samples - lost_before));
    }
}

pub(crate) struct CpuSampler {
    process: Process,
    session: Session,
    account: Account,
    sleeps: Option<Sleeps>,
}

impl CpuSampler {
    pub(crate) fn open(process: &Process, patience: &Window) -> Result<Self, Limitation> {
        let session = Session::open(process, Event::Cpu, PERIOD, patience)?;
        let account = Account { opened: Instant::now(), before: process.stat(), seen: Duration::ZERO };
        Ok(Self { process: process.clone(), session, account, sleeps: None })
    }

    pub(crate) fn reading(mut self, reader: Box<dyn FrameReader>) -> Self {
        self.sleeps = reader.counts_sleeps().then(Sleeps::new);
        self.session.recorder.read_with(reader);
        self
    }
}

impl Sampler for CpuSampler {
    fn sample(&mut self, by: &Window) -> Result<Sampled, Limitation> {
        let (Self { process, session, account, sleeps }, mut looked) = (self, Instant::now());
        while session.wait(by) {
            account.drain(session);
            sleeps.as_mut().and_then(|sleeps| sleeps.look(process, &mut session.recorder));
            if session.settings.period != PERIOD || looked.elapsed() < MEASURABLE {
                continue;
            }
            looked = Instant::now();
            if let Some(period) = account.quicker_period(session, process) {
                session.detach();
                account.drain(session);
                session.settings.period = period;
                if session.attach(by).is_err() {
                    break;
                }
            }
        }
        let unseen = account.mostly_unseen(session, process, MEASURABLE * 3);
        let mut duration = account.opened.elapsed();
        session.await_names(by, |session| {
            account.drain(session);
            duration = account.opened.elapsed();
        });
        let charged = account.charged(process).filter(|_| !session.settings.sees_kernel);
        let coverage = session
            .coverage()
            .or_else(|| Some(unseen_threads(unseen?, account.seen, session.settings.period)));
        let mut sampled = session.recorder.profile(ProfileKind::Cpu, Unit::Nanoseconds);
        sampled.profile.duration = Some(duration);
        sampled.limitations.extend(charged.and_then(|(user, system)| unseen_system_time(user, system)));
        sampled.limitations.extend(coverage);
        Ok(sampled)
    }
}

fn unseen_system_time(user: Duration, system: Duration) -> Option<Limitation> {
    let percent = 100.0 * system.div_duration_f64(user + system);
    (system >= MEASURABLE && percent >= 25.0).then(|| {
        Limitation::new(
            Code::PermissionDenied,
            format!("{percent:.0}% of the target's CPU time was in the kernel, and is not in the profile"),
            "run monitor as root or with CAP_PERFMON, or run `sysctl kernel.perf_event_paranoid=1`",
        )
    })
}

/// Each thread starts a period of its own, so one that runs for less is never sampled.
fn unseen_threads(used: Duration, seen: Duration, period: u64) -> Limitation {
    Limitation::new(
        Code::LostSamples,
        format!(
            "the samples cover {:.0}% of the target's CPU time: threads that run for less than {:.1} ms are missed",
            100.0 * seen.div_duration_f64(used),
            period as f64 / 1e6
        ),
        "use a longer window, look at what starts so many threads, or sample the whole machine with `perf record -a`",
    )
}
