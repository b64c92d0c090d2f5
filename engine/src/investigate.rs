//! The main job: the seven steps on a live process.

use std::net::SocketAddr;
use std::time::Duration;

use monitor_host::Launched;
use monitor_model::{Investigation, Reading, Window, seconds_text};

use crate::pipeline::{self, Capture, RunOptions};
use crate::target::{ended_early, finish, open_service};
use crate::window::Reach;
use crate::{Engine, Error, Progress, Target};

/// The shortest window that shows anything.
pub const SHORTEST_WINDOW: Duration = Duration::from_secs(1);
/// The longest window.
pub const LONGEST_WINDOW: Duration = Duration::from_secs(300);

/// The longest wait for a target to exit.
pub const LONGEST_RUN: Duration = Duration::from_secs(3600);

/// How to investigate.
#[derive(Clone, Debug, Default)]
pub struct InvestigateOptions {
    /// What a replay takes too.
    pub run: RunOptions,
    /// Exactly how long to watch. Without it, the window ends as soon as the answer is sure.
    pub duration: Option<Duration>,
    /// Watch until the target exits. `duration` is then the limit, which may be up to [`LONGEST_RUN`].
    pub until_exit: bool,
    /// Whether the target may be signalled or stopped.
    pub attach: bool,
    /// The longest pause that a probe may cause, if not 50 ms, or 250 ms with `attach`.
    pub max_pause: Option<Duration>,
    /// The profiling port to use. It must still be the target's.
    pub pprof_address: Option<SocketAddr>,
    /// Whether to film the screen during the window.
    pub record_screen: bool,
    /// Readings from before the window, with negative times, where a watcher kept them.
    pub history: Vec<Reading>,
    /// Where the run says what it is waiting for.
    pub progress: Progress,
}

impl Engine {
    /// Runs the seven steps. It fails only if it cannot start; cutting `run` ends the window early, and the
    /// report then uses what was captured.
    pub fn investigate(
        &self,
        target: &Target,
        options: &InvestigateOptions,
        run: &Window,
    ) -> Result<Investigation, Error> {
        options.check()?;
        let options = &InvestigateOptions { run: self.with_settings(&options.run)?, ..options.clone() };
        self.storage.look_ahead();
        self.announced(match &self.link {
            Some(link) => link.investigate(self, target, options, run)?,
            None => pipeline::conclude(self, options.watch(target, run)?, &options.run, run)?,
        })
    }
}

pub(crate) fn check_window(length: Duration, until_exit: bool) -> Result<(), Error> {
    let (longest, text) = if until_exit { (LONGEST_RUN, "1h") } else { (LONGEST_WINDOW, "5m") };
    if !(SHORTEST_WINDOW..=longest).contains(&length) {
        let asked = seconds_text(length.as_secs_f64());
        return Err(Error::InvalidArgument(format!(
            "a duration of {asked} is out of range; give one from 1s to {text}"
        )));
    }
    Ok(())
}

impl InvestigateOptions {
    /// Fails for options that no investigation could take.
    pub fn check(&self) -> Result<(), Error> {
        self.length().map_or(Ok(()), |length| check_window(length, self.until_exit))
    }

    /// The length of the window, if that is not left to what is seen.
    pub fn length(&self) -> Option<Duration> {
        self.duration.or(self.until_exit.then_some(LONGEST_RUN))
    }

    /// The steps that need the live process.
    pub(crate) fn watch(&self, target: &Target, run: &Window) -> Result<Capture, Error> {
        let (pid, launched) = target.locate(run)?;
        // A command that monitor starts and ends is monitor's to attach to.
        let options = Self { attach: self.attach || launched.is_some(), ..self.clone() };
        let (whole, missed) =
            (run.dependant(self.length().unwrap_or_default()), launched.as_ref().map(Launched::age));
        let mut capture = pipeline::capture(open_service(pid)?, Reach::Service, &options, run)?;
        let Some((launched, Target::Command(words))) = launched.zip(Some(target)) else { return Ok(capture) };
        let ending = finish(launched, self.until_exit.then_some(&whole), &mut capture.touched);
        // On a busy machine, a command that cannot start may outlast the warm-up. Its loading is no fault.
        let has_no_profile = capture.recording.tracks.iter().all(|track| track.profiles().next().is_none());
        if ending.is_its_own() && capture.recording.seconds < SHORTEST_WINDOW.as_secs_f64() && has_no_profile
        {
            return Err(ended_early(words, ending));
        }
        Ok(Capture { command: Some(ending), missed: missed.filter(|_| ending.is_its_own()), ..capture })
    }
}
