//! What may be done to a target. Every probe that signals, stops or pauses one has to come through here.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use monitor_host::{Process, Signal};
use monitor_model::{Code, Limitation};

use super::Request;

/// The longest pause, and the share of a target's time that pauses may take.
const OBSERVE: (Duration, f64) = (Duration::from_millis(50), 0.02);
const ATTACH: (Duration, f64) = (Duration::from_millis(250), 0.07);
/// A short window would see nothing within that share, so it may begin with this many of the longest pauses.
const HEAD_START: u32 = 4;
const NOTABLE_PAUSE: Duration = Duration::from_millis(10);

/// What the user has allowed for one run, and what has been spent of it.
#[derive(Debug)]
pub struct Permit {
    attach: bool,
    longest_pause: Duration,
    share: f64,
    began: Instant,
    accounts: Mutex<HashMap<u32, Account>>,
}

/// What one process has been made to do.
#[derive(Debug, Default)]
struct Account {
    spent: Duration,
    /// When each piece of that began and ended.
    pauses: Vec<[Instant; 2]>,
    /// By what was done, the size that it was last done at and what that cost.
    measured: HashMap<&'static str, (f64, Duration)>,
}

/// Something that pauses a target for a time that grows with its size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pause {
    /// As in "… would pause it for about 2 s".
    pub(crate) what: &'static str,
    /// What it takes for each million of the size, at the worst that was measured.
    pub(crate) per_million: Duration,
}

/// The user's consent to attaching. Only a [`Permit`] makes one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attach(());

impl Attach {
    pub(crate) fn signal(self, process: &Process, signal: Signal) -> std::io::Result<()> {
        process.signal(signal)
    }
}

impl Permit {
    /// `max_pause` takes the place of the level's own limit.
    pub fn new(attach: bool, max_pause: Option<Duration>) -> Self {
        let (usual, share) = if attach { ATTACH } else { OBSERVE };
        let longest_pause = max_pause.unwrap_or(usual);
        Self { attach, longest_pause, share, began: Instant::now(), accounts: Mutex::default() }
    }

    /// The time that probes have made a process spend on their work.
    pub fn spent(&self, pid: u32) -> Duration {
        self.accounts().get(&pid).map_or(Duration::ZERO, |account| account.spent)
    }

    /// When each of the longer pieces of that work began and ended.
    pub fn pauses(&self, pid: u32) -> Vec<[Instant; 2]> {
        self.accounts().get(&pid).map(|account| account.pauses.clone()).unwrap_or_default()
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<u32, Account>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Once a thing has been done, what it cost then is the better guide, if only up to twice that size.
    fn estimate(&self, pid: u32, pause: Pause, size: f64) -> Duration {
        let times = |time: Duration, factor: f64| {
            Duration::try_from_secs_f64(time.as_secs_f64() * factor).unwrap_or(Duration::MAX)
        };
        match self.accounts().get(&pid).and_then(|account| account.measured.get(pause.what)) {
            Some(&(then, cost)) if size <= 2.0 * then => times(cost, size / then.max(1.0)),
            Some(&(then, cost)) => cost.saturating_add(times(pause.per_million, (size - then) / 1e6)),
            None => times(pause.per_million, size / 1e6),
        }
    }
}

impl Request<'_> {
    /// Fails unless attaching was allowed. `adds` finishes the sentence "run it again with --attach, which …".
    pub(crate) fn attach(&self, because: &str, adds: &str) -> Result<Attach, Limitation> {
        let recovery = || format!("run it again with --attach, which {adds}");
        self.permit
            .attach
            .then_some(Attach(()))
            .ok_or_else(|| Limitation::new(Code::AttachRequired, because, recovery()))
    }

    /// Whether the target has had enough time to itself for something that can wait.
    pub(crate) fn has_rested(&self) -> bool {
        let Permit { longest_pause, share, began, .. } = self.permit;
        let allowed =
            longest_pause.saturating_mul(HEAD_START).saturating_add(began.elapsed().mul_f64(*share));
        self.permit.spent(self.process.pid()) <= allowed
    }

    /// Fails, with the estimate, for a pause that is longer than is allowed.
    pub(crate) fn afford(&self, pause: Pause, size: f64) -> Result<(), Limitation> {
        let (estimate, limit) =
            (self.permit.estimate(self.process.pid(), pause, size), self.permit.longest_pause);
        if estimate <= limit {
            return Ok(());
        }
        let (expected, allowed) = (estimate.as_millis(), limit.as_millis());
        Err(Limitation::new(
            Code::OverBudget,
            format!("{} would pause it for about {expected} ms, and {allowed} ms is allowed", pause.what),
            format!("if it can bear that, run it again with --max-pause {}s", (2 * expected).div_ceil(1000)),
        ))
    }

    /// The same for work that it does beside its own, which may take as long as its first pauses may together.
    pub(crate) fn afford_work(&self, what: &str, estimate: Duration) -> Result<(), Limitation> {
        let (expected, allowed) =
            (estimate.as_millis(), self.permit.longest_pause.saturating_mul(HEAD_START).as_millis());
        let recovery =
            format!("if it can bear that, run it again with --max-pause {}s", (expected / 2).div_ceil(1000));
        let message =
            format!("{what} would take about {expected} ms of its CPU time, and {allowed} ms is allowed");
        (expected <= allowed)
            .then_some(())
            .ok_or_else(|| Limitation::new(Code::OverBudget, message, recovery))
    }

    /// Does `work`, which pauses the target, unless that is expected to take too long or did so before.
    pub(crate) fn pause<T>(
        &self,
        pause: Pause,
        size: f64,
        work: impl FnOnce() -> Result<T, Limitation>,
    ) -> Result<T, Limitation> {
        self.afford(pause, size)?;
        let began = Instant::now();
        let (result, cost) = self.spend(work);
        self.touched.paused(began.elapsed());
        self.permit
            .accounts()
            .entry(self.process.pid())
            .or_default()
            .measured
            .insert(pause.what, (size, cost));
        result
    }

    /// Takes back what a pause was measured to cost, when most of that was the target's own doing.
    #[cfg(target_os = "linux")]
    pub(crate) fn forgive(&self, pause: Pause) {
        self.permit.accounts().entry(self.process.pid()).or_default().measured.remove(pause.what);
    }

    /// Does `work`, which keeps the target busy, and charges it. On a crowded machine most of the wait for an
    /// answer is a wait for a CPU, so the cost is no more than the CPU time that the target used meanwhile.
    pub(crate) fn spend<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let cpu = || self.process.refresh().map_or(0.0, |now| now.cpu_seconds);
        let (began, before) = (Instant::now(), cpu());
        let result = work();
        let cost = began.elapsed().min(Duration::try_from_secs_f64(cpu() - before).unwrap_or_default());
        let mut accounts = self.permit.accounts();
        let account = accounts.entry(self.process.pid()).or_default();
        account.spent += cost;
        account.pauses.extend((cost >= NOTABLE_PAUSE).then(|| [began, Instant::now()]));
        (result, cost)
    }
}

#[cfg(test)]
mod tests {
    use monitor_model::Window;

    use super::*;
    use crate::Touched;

    const WALK: Pause = Pause { what: "a walk", per_million: Duration::from_millis(1) };

    fn with_request(permit: &Permit, check: impl FnOnce(&Request<'_>)) {
        let (process, touched) = (Process::open(std::process::id()).unwrap(), Touched::default());
        check(&Request {
            process: &process,
            run: &Window::endless(),
            permit,
            address: None,
            touched: &touched,
        });
    }

    #[test]
    fn a_pause_over_the_limit_is_not_run_and_says_what_would_allow_it() {
        with_request(&Permit::new(false, None), |request| {
            let refusal = request.pause::<()>(WALK, 700e6, || panic!("it ran")).unwrap_err();
            assert_eq!(refusal.message, "a walk would pause it for about 700 ms, and 50 ms is allowed");
            assert!(refusal.recovery.ends_with("--max-pause 2s") && request.attach("", "").is_err());
        });
        with_request(&Permit::new(true, None), |it| {
            assert!(it.afford(WALK, 200e6).is_ok() && it.afford(WALK, 300e6).is_err())
        });
        with_request(&Permit::new(false, Some(Duration::from_secs(2))), |it| {
            assert!(it.afford(WALK, 700e6).is_ok())
        });
    }

    #[test]
    fn what_cost_more_than_was_expected_is_not_repeated() {
        with_request(&Permit::new(false, None), |request| {
            let cpu = || request.process.refresh().unwrap().cpu_seconds;
            let burn = || {
                let (began, before) = (Instant::now(), cpu());
                while cpu() < before + 0.4 || began.elapsed().as_secs_f64() < 0.4 {}
                Ok(())
            };
            request.pause(WALK, 1e6, burn).unwrap();
            assert_eq!(request.pause(WALK, 1e6, burn).unwrap_err().code, Code::OverBudget);
            assert!(request.touched.list()[0].starts_with("paused it for at most"));
        });
    }
}
