//! The loop: read, judge, and hand the slow work on.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use monitor_analysis::alerts::{self, Alert, Limits, Rule};
use monitor_engine::watching::{MachineMeter, hostname, list_processes};
use monitor_engine::{Engine, Error, Settings};
use monitor_model::{MachineUsage, Symptom, Window};

use crate::actions::Actions;
use crate::cooldown::Cooldown;
use crate::event::Listener;
use crate::selection::{Id, Role, Selection, id_of};
use crate::watched::{Moment, Watched};
use crate::watchlist::Watchlist;
use crate::worker::Task;
use crate::{Event, Options};

/// The first tick comes no later than this, however long the interval.
const FIRST_TICK: Duration = Duration::from_secs(1);
const REREAD_SETTINGS: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const RESUME_EVERY: Duration = Duration::from_secs(60);
/// A storm of alerts must not become the incident.
const ALERTS_EACH_TICK: usize = 20;
/// Whatever the retention, the rules need this many ticks.
const TICKS_KEPT: u32 = 10;
/// The window that tells a leak from a heap that grows for garbage.
const LONG_LOOK: Duration = Duration::from_secs(60);

/// A project and a service.
type Service = (String, String);

struct Watcher<'a> {
    engine: &'a Engine,
    options: &'a Options,
    settings: Arc<Settings>,
    listener: Listener,
    actions: Actions,
    alerted: Cooldown<(Rule, Option<u32>, Option<String>)>,
    investigated: Cooldown<Service>,
    endings: Cooldown<(Rule, Service)>,
    /// The process, its service, and whether its symptom is growth.
    under_investigation: Option<(Id, Service, bool)>,
}

/// Watches until `run` is cut, or every pid that was asked for is gone. It fails only if it cannot start.
/// `listen` is called from several threads, and must not block.
pub fn watch(
    engine: &Engine,
    options: Options,
    run: &Window,
    listen: impl Fn(Event) + Send + Sync + 'static,
) -> Result<(), Error> {
    options.check()?;
    let (settings, listener) = (Arc::new(options.over(engine.settings()?)), Listener(Arc::new(listen)));
    let watchlist = Watchlist::new(Selection::new(engine, &options)?);
    let mut watcher = Watcher {
        actions: Actions::start(engine, &options, run, &listener)?,
        engine,
        options: &options,
        settings,
        listener,
        alerted: Cooldown::default(),
        investigated: Cooldown::default(),
        endings: Cooldown::default(),
        under_investigation: None,
    };
    watcher.run(watchlist, run);
    watcher.actions.finish(run);
    Ok(())
}

impl Watcher<'_> {
    fn run(&mut self, mut watchlist: Watchlist, run: &Window) {
        let (started, mut machine) = (Instant::now(), MachineMeter::new());
        let (mut reread, mut prune, mut mistake) =
            (Window::of(REREAD_SETTINGS), Window::of(Duration::ZERO), None);
        self.look_at_processes(&mut watchlist, started);
        if watchlist.len() == 0 && !self.options.names.is_empty() {
            self.listener
                .warn(format!("no process is named {} yet; waiting", self.options.names.join(" or ")));
        }
        let mut resume = Window::of(Duration::ZERO);
        let mut due = started + self.settings.intervals.tick.min(FIRST_TICK);
        while run.wait(due.saturating_duration_since(Instant::now())) {
            if !reread.is_open() {
                reread = Window::of(REREAD_SETTINGS);
                let read =
                    self.engine.settings().map(|read| self.settings = Arc::new(self.options.over(read)));
                let failure = read.err().map(|error| format!("{error}; the earlier settings stay in force"));
                self.listener.warn_once(&mut mistake, failure);
            }
            if !prune.is_open() {
                prune = Window::of(PRUNE_EVERY);
                self.actions.prune_alerts(self.settings.retention.alerts);
            }
            if !resume.is_open() {
                resume = Window::of(RESUME_EVERY);
                self.actions.resume_posts(&self.settings, self.options.delivery_limit);
            }
            self.look_at_machine(machine.tick(), watchlist.len());
            self.look_at_processes(&mut watchlist, started);
            if self.options.once || watchlist.is_over() {
                return;
            }
            // Ticks that were missed are not made up for: readings close together show only rounding.
            let tick = self.settings.intervals.tick;
            due = (due + tick).max(Instant::now() + tick / 2);
        }
    }

    fn look_at_machine(&mut self, usage: MachineUsage, watched: usize) {
        let thresholds = self.settings.thresholds;
        let limits = Limits { cpu: thresholds.cpu, memory: thresholds.memory, disk: thresholds.disk };
        let alerts = alerts::of_machine(&usage, limits);
        let (cpu, memory, network) = (usage.cpu.into(), usage.memory.into(), usage.network.into());
        let (timestamp, hostname) = (Timestamp::now(), hostname());
        self.listener.tell(Event::Tick { timestamp, hostname, cpu, memory, network, watched });
        for alert in alerts {
            if self.is_due(&alert) {
                self.raise(alert, None, None);
            }
        }
    }

    fn look_at_processes(&mut self, watchlist: &mut Watchlist, started: Instant) {
        let intervals = self.settings.intervals;
        self.alerted.expire(intervals.alert_cooldown);
        self.endings.expire(intervals.alert_cooldown);
        self.investigated.expire(intervals.investigation_cooldown);
        let kept =
            self.settings.retention.metrics.max(2 * intervals.sick_for).max(TICKS_KEPT * intervals.tick);
        let moment = Moment {
            now: started.elapsed().as_secs_f64(),
            sick_for: intervals.sick_for.as_secs_f64(),
            kept_seconds: kept.as_secs_f64(),
            root: Path::new("/"),
            engine: self.engine,
            labels: &self.options.investigation.run,
        };
        let findings = watchlist.tick(list_processes(), &moment, ALERTS_EACH_TICK);
        for (alert, watched) in findings.endings {
            self.record_ending(alert, &watched, &moment);
        }
        let due: Vec<_> =
            findings.alerts.into_iter().filter(|it| self.is_due(it)).take(ALERTS_EACH_TICK).collect();
        for alert in due {
            let watched = alert.pid.and_then(|pid| watchlist.by_pid(pid));
            self.raise(alert, None, watched.map(|watched| (watched, moment.now)));
        }
        self.collect_investigation(watchlist);
        if self.options.investigate && self.under_investigation.is_none() {
            self.investigate_one(watchlist, &moment);
        }
        self.announce_sickness(watchlist, &moment);
    }

    fn is_due(&mut self, alert: &Alert) -> bool {
        self.alerted.take((alert.rule, alert.pid, alert.mount.clone()))
    }

    /// Without a task of its own, an alert is stashed if that was asked for.
    fn raise(&self, alert: Alert, task: Option<Task>, about: Option<(&Watched, f64)>) -> bool {
        let task = task.or(self.options.stash.then_some(Task::Stash));
        let history = about.filter(|_| task.is_some()).map(|(watched, now)| watched.history.readings(now));
        self.actions.raise(alert, task, history.unwrap_or_default(), &self.settings)
    }

    /// A service that crashes in a loop is recorded once in each alert cooldown.
    fn record_ending(&mut self, alert: Alert, watched: &Watched, moment: &Moment<'_>) {
        let subject = watched.known_subject();
        let is_ready = self.endings.take((alert.rule, (subject.project.clone(), subject.service.clone())));
        if is_ready || watched.role == Role::Pinned {
            self.raise(alert, Some(Task::RecordEnding(subject.into())), Some((watched, moment.now)));
        }
    }

    /// One alert for each bout of each symptom.
    fn announce_sickness(&mut self, watchlist: &mut Watchlist, moment: &Moment<'_>) {
        let is_news =
            |watched: &&mut Watched| watched.announced != watched.sickness.as_ref().map(|it| it.symptom);
        for watched in watchlist.sick().filter(is_news).take(ALERTS_EACH_TICK) {
            if let Some(alert) = announce(watched).filter(|alert| self.is_due(alert)) {
                self.raise(alert, None, Some((watched, moment.now)));
            }
        }
    }

    fn investigate_one(&mut self, watchlist: &mut Watchlist, moment: &Moment<'_>) {
        let mut sick: Vec<_> =
            watchlist.sick().filter(|watched| watched.process.protection().is_none()).collect();
        // What piles up ends in a crash, and a hang is one already. A busy CPU can wait its turn.
        sick.sort_by_key(|it| {
            (it.sickness.as_ref().map(|it| it.symptom == Symptom::Cpu), id_of(&it.process))
        });
        for watched in sick {
            let subject = watched.subject(moment);
            let service = (subject.project.clone(), subject.service.clone());
            if !self.investigated.take(service.clone()) {
                continue;
            }
            let is_growth = watched.sickness.as_ref().is_some_and(|sickness| sickness.is_growth());
            let least = (is_growth && watched.needs_long_look).then_some(LONG_LOOK);
            let duration = self.options.investigation.duration.max(least);
            let task = Task::Investigate { process: watched.process.clone(), duration };
            let Some(alert) = announce(watched) else { continue };
            // It goes out whatever its cooldown, and holds back a repeat.
            self.is_due(&alert);
            if self.raise(alert, Some(task), Some((watched, moment.now))) {
                self.under_investigation = Some((id_of(&watched.process), service, is_growth));
            }
            return;
        }
    }

    /// Starts the service's cooldown anew, unless the window was too short to confirm growth: that gets one more.
    fn collect_investigation(&mut self, watchlist: &mut Watchlist) {
        let Some(saw_nothing) = self.actions.finished_investigation() else { return };
        let Some((id, service, was_growth)) = self.under_investigation.take() else { return };
        self.investigated.cancel(&service);
        let was_short = saw_nothing && self.options.investigation.duration < Some(LONG_LOOK);
        match watchlist.get_mut(&id).filter(|watched| was_short && was_growth && !watched.needs_long_look) {
            Some(watched) => watched.needs_long_look = true,
            None => drop(self.investigated.take(service)),
        }
    }
}

fn announce(watched: &mut Watched) -> Option<Alert> {
    let sickness = watched.sickness.as_ref()?;
    watched.announced = Some(sickness.symptom);
    Some(sickness.alert(watched.who()))
}
