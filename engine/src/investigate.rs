//! The main job: the seven steps on a live process.

use std::net::SocketAddr;
use std::time::Duration;

use jiff::Timestamp;
use monitor_model::{Investigation, Measurements, Reading, Window, seconds_text};

use crate::pipeline::{self, Captured, RunOptions};
use crate::target::ended_early;
use crate::{Engine, Error, Target};

/// The window when none is asked for.
pub(crate) const DEFAULT_WINDOW: Duration = Duration::from_secs(5);
/// The shortest window that shows anything.
pub const SHORTEST_WINDOW: Duration = Duration::from_secs(1);
/// The longest window.
pub const LONGEST_WINDOW: Duration = Duration::from_secs(300);

/// How to investigate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InvestigateOptions {
    /// What a replay takes too.
    pub run: RunOptions,
    /// How long to watch.
    pub duration: Duration,
    /// Whether the target may be signalled or stopped.
    pub attach: bool,
    /// The profiling port to use. It must still be the target's.
    pub pprof_address: Option<SocketAddr>,
    /// Whether to film the screen during the window.
    pub record_screen: bool,
    /// Readings from before the window, with negative times, where a watcher kept them.
    pub history: Vec<Reading>,
    /// Capture the heap from the start. A heap with room to spare can leak for a whole window and not grow.
    pub expects_leak: bool,
}

impl Default for InvestigateOptions {
    fn default() -> Self {
        Self {
            run: RunOptions::default(),
            duration: DEFAULT_WINDOW,
            attach: false,
            pprof_address: None,
            record_screen: false,
            history: Vec::new(),
            expects_leak: false,
        }
    }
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
        Ok(self.announced(match &self.link {
            Some(link) => link.investigate(self, target, options, run)?,
            None => pipeline::conclude(&self.storage, options.watch(target, run)?, &options.run, run),
        }))
    }
}

pub(crate) fn check_window(length: Duration) -> Result<(), Error> {
    if !(SHORTEST_WINDOW..=LONGEST_WINDOW).contains(&length) {
        let asked = seconds_text(length.as_secs_f64());
        return Err(Error::InvalidArgument(format!(
            "a duration of {asked} is out of range; give one from 1s to 5m"
        )));
    }
    Ok(())
}

impl InvestigateOptions {
    /// Fails for options that no investigation could take.
    pub fn check(&self) -> Result<(), Error> {
        check_window(self.duration)
    }

    /// The steps that need the live process.
    pub(crate) fn watch(&self, target: &Target, run: &Window) -> Result<Captured, Error> {
        let (pid, launched) = target.locate(run)?;
        let started_at = Timestamp::now();
        let (identified, identify_step) = pipeline::identify(pid, &self.run, run)?;
        // A command that monitor starts and ends is monitor's to attach to.
        let options = Self { attach: self.attach || launched.is_some(), ..self.clone() };
        let mut captured = pipeline::capture(identified, identify_step, started_at, &options, run);
        if let Some((launched, Target::Command(words))) = launched.zip(Some(target)) {
            let (case, ending) = (&mut captured.case, launched.ending());
            drop(launched);
            // On a busy machine, a command that cannot start may outlast the warm-up. Its loading is no fault.
            let seconds = case.measurements.as_ref().map_or(0.0, Measurements::seconds);
            let is_unseen = seconds < SHORTEST_WINDOW.as_secs_f64() && case.profiles().next().is_none();
            let last = match ending {
                Some(ending) if is_unseen => return Err(ended_early(words, ending)),
                Some(ending) => format!("saw it end by itself, with {ending}"),
                None => "ended it".into(),
            };
            case.touched.insert(0, "started it".into());
            case.touched.push(last);
        }
        Ok(captured)
    }
}
