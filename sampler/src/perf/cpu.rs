//! Where the CPU time goes.

use std::time::{Duration, Instant};

use monitor_host::Process;
use monitor_model::{Code, Limitation, ProfileKind, Unit, Window};

use super::session::Session;
use crate::target::Stat;
use crate::{Event, Sampled};

/// Nanoseconds of a thread's CPU time between samples: 309 a second. It is 2 ms times the golden ratio, so
/// samples spread evenly over work that repeats every round number of milliseconds.
const PERIOD: u64 = 3_236_068;
/// The kernel's own accounts are in ticks, and say little about less time than this.
const MEASURABLE: Duration = Duration::from_millis(100);

pub(crate) fn sample_cpu(process: &Process, window: &Window) -> Result<Sampled, Limitation> {
    let mut session = Session::open(process, Event::Cpu, PERIOD, window)?;
    let (started, before) = (Instant::now(), Stat::of(process));
    loop {
        let goes_on = session.wait(window);
        session.drain(|recorder, stack, _| recorder.add(stack, PERIOD as f64, 1));
        if !goes_on {
            break;
        }
    }
    let (duration, after) = (started.elapsed(), Stat::of(process));
    session.detach();
    let (coverage, sees_kernel) = (session.coverage(), session.settings.sees_kernel);
    let mut sampled = session.recorder.finish(ProfileKind::Cpu, Unit::Nanoseconds, window);
    sampled.profile.duration = Some(duration);
    if let Some((before, after)) = before.zip(after) {
        let user = after.user_time.saturating_sub(before.user_time);
        let system = after.system_time.saturating_sub(before.system_time);
        let seen = Duration::from_nanos(PERIOD * (sampled.profile.samples() + sampled.profile.lost_samples));
        if !sees_kernel {
            sampled.limitations.extend(unseen_system_time(user, system));
        }
        if coverage.is_none() {
            sampled.limitations.extend(unseen_threads(if sees_kernel { user + system } else { user }, seen));
        }
    }
    sampled.limitations.extend(coverage);
    Ok(sampled)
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

/// Each new thread starts a period of its own, so one that ends sooner is never sampled.
fn unseen_threads(used: Duration, seen: Duration) -> Option<Limitation> {
    (used >= MEASURABLE * 3 && seen < used / 2).then(|| {
        Limitation::new(
            Code::LostSamples,
            format!(
                "the samples cover {:.0}% of the target's CPU time: threads that run for less than 3 ms are missed",
                100.0 * seen.div_duration_f64(used)
            ),
            "look at what starts so many threads, or sample the whole machine with `perf record -a`",
        )
    })
}
