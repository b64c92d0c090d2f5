//! What the watcher is asked to do. Where a field is `None`, the settings decide.

use std::time::Duration;

use monitor_engine::{Address, Error, InvestigateOptions, Settings, Target};

const SHORTEST_TICK: Duration = Duration::from_millis(100);
const LONGEST_TICK: Duration = Duration::from_secs(3600);
const MOST_DELIVERIES: usize = 10_000;

/// What to watch, and what to do about it.
#[derive(Clone, Debug)]
pub struct Options {
    /// Watch only these processes and their descendants.
    pub pinned: Vec<Target>,
    /// The same by name, whichever processes have it at the time.
    pub names: Vec<String>,
    /// The time between two readings.
    pub interval: Option<Duration>,
    /// The time before an alert fires again.
    pub alert_cooldown: Option<Duration>,
    /// End after one tick.
    pub once: bool,
    /// Investigate a process that stays sick.
    pub investigate: bool,
    /// How to investigate, and how to label and keep every bundle.
    pub investigation: InvestigateOptions,
    /// Store a snapshot and record an occurrence for each alert.
    pub stash: bool,
    /// Where to post.
    pub webhook: Option<Address>,
    /// Show desktop notifications.
    pub notify: bool,
    /// How many deliveries may wait for each receiver.
    pub delivery_limit: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            pinned: Vec::new(),
            names: Vec::new(),
            interval: None,
            alert_cooldown: None,
            once: false,
            investigate: false,
            investigation: InvestigateOptions::default(),
            stash: false,
            webhook: None,
            notify: false,
            delivery_limit: 8,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.investigation.check()?;
        let rules = [
            (
                self.interval.is_none_or(|tick| (SHORTEST_TICK..=LONGEST_TICK).contains(&tick)),
                "the interval is out of range; give one from 100ms to 1h",
            ),
            (
                (1..=MOST_DELIVERIES).contains(&self.delivery_limit),
                "the delivery limit is out of range; give one from 1 to 10000",
            ),
            (
                self.names.iter().all(|name| !name.is_empty()),
                "a name is empty; give a process's or a script's",
            ),
            (
                self.investigation
                    .run
                    .codebase
                    .as_ref()
                    .is_none_or(|folder| folder.is_absolute() || folder.is_dir()),
                "the codebase is not a folder; give the root of the source",
            ),
        ];
        let broken = rules.into_iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, message)| Err(Error::InvalidArgument(message.into())))
    }

    /// The settings, with these options laid over them.
    pub(crate) fn over(&self, mut settings: Settings) -> Settings {
        let intervals = &mut settings.intervals;
        intervals.tick = self.interval.unwrap_or(intervals.tick);
        intervals.alert_cooldown = self.alert_cooldown.unwrap_or(intervals.alert_cooldown);
        settings.webhook = self.webhook.clone().or(settings.webhook);
        settings
    }
}
