//! One watched process: its readings, and what the rules make of them.

use std::path::Path;

use monitor_analysis::alerts::{self, Alert, Ending, Killed, Sickness, Who};
use monitor_engine::watching::{OomCounters, OomKill, ProcessSummary, Subject, ThreadWatch};
use monitor_engine::{Engine, RunOptions};
use monitor_model::{HeapHabit, Reading, Symptom};

use crate::history::History;
use crate::selection::Role;

/// A quiet bystander's descriptors are counted this often, and at each tick for a while after they change.
const COUNT_EVERY: f64 = 5.0;
const LIVELY_SECONDS: f64 = 60.0;
/// The OOM killer picks large processes, so smaller bystanders' groups are not followed.
const LARGE_BYTES: u64 = 32 << 20;
/// A process can take this long to exit after its kill is counted.
const DYING_SECONDS: f64 = 3.0;
const LOOKS_AT_THREADS: f64 = 4.0;

/// What every process is judged by in one tick. Times are seconds since the watcher started.
pub(crate) struct Moment<'a> {
    pub(crate) now: f64,
    pub(crate) sick_for: f64,
    pub(crate) kept_seconds: f64,
    /// The folder that holds `proc` and `sys`.
    pub(crate) root: &'a Path,
    pub(crate) engine: &'a Engine,
    pub(crate) labels: &'a RunOptions,
}

struct Threads {
    watch: ThreadWatch,
    looked_at: f64,
    stuck: Option<(f64, Sickness)>,
}

pub(crate) struct Watched {
    pub(crate) process: ProcessSummary,
    pub(crate) role: Role,
    pub(crate) history: History,
    pub(crate) sickness: Option<Sickness>,
    /// The symptom that an alert has gone out for, in this bout.
    pub(crate) announced: Option<Symptom>,
    /// A short investigation could not confirm its growth.
    pub(crate) needs_long_look: bool,
    subject: Option<Box<Subject>>,
    threads: Option<Box<Threads>>,
    /// The outer `None` is "not looked for yet".
    oom_counters: Option<Option<OomCounters>>,
    oom_kill: Option<(f64, OomKill)>,
    count_at: f64,
    lively_until: f64,
}

impl Watched {
    pub(crate) fn new(process: ProcessSummary, role: Role, now: f64) -> Self {
        let watch = (role != Role::Bystander).then(|| ThreadWatch::of(&process)).flatten();
        Self {
            // Spread over the ticks.
            count_at: now + f64::from(process.pid) % COUNT_EVERY,
            threads: watch.map(|watch| Box::new(Threads { watch, looked_at: f64::MIN, stuck: None })),
            process,
            role,
            history: History::default(),
            sickness: None,
            announced: None,
            needs_long_look: false,
            subject: None,
            oom_counters: None,
            oom_kill: None,
            lively_until: now,
        }
    }

    pub(crate) fn who(&self) -> Who<'_> {
        Who { pid: self.process.pid, name: &self.process.name }
    }

    pub(crate) fn follow(&mut self, process: ProcessSummary) {
        // It has started another program.
        if process.name != self.process.name {
            self.subject = None;
        }
        self.process = process;
    }

    /// Who it is. That is dear to learn, so it is learnt once, and only when it is needed.
    pub(crate) fn subject(&mut self, moment: &Moment<'_>) -> &Subject {
        let process = &self.process;
        self.subject.get_or_insert_with(|| {
            Box::new(
                moment
                    .engine
                    .subject(process, moment.labels)
                    .unwrap_or_else(|_| Subject::unexamined(process)),
            )
        })
    }

    pub(crate) fn known_subject(&self) -> Subject {
        self.subject.as_deref().cloned().unwrap_or_else(|| Subject::unexamined(&self.process))
    }

    /// Takes a reading, adds the quick rules' alerts to `alerts`, and decides whether it is sick.
    pub(crate) fn examine(&mut self, moment: &Moment<'_>, alerts: &mut Vec<Alert>) {
        // A process that is exiting gives up its memory first, which is no measurement of it.
        if self.process.rss_bytes == 0 && self.process.state != 'Z' {
            return;
        }
        let reading = self.read(moment.now);
        let is_stirring = self.history.last().is_some_and(|last| alerts::is_stirring(last, &reading));
        self.history.push(reading, moment.kept_seconds);
        if matches!(self.role, Role::Named | Role::Pinned) {
            self.subject(moment);
        }
        if self.role != Role::Bystander || self.process.rss_bytes >= LARGE_BYTES {
            self.oom_counters.get_or_insert_with(|| OomCounters::of(moment.root, self.process.pid));
        }
        let stuck = self.stuck(moment);
        if is_stirring || self.sickness.is_some() {
            let readings = self.history.readings(0.0);
            alerts.extend(alerts::cpu_spike(self.who(), &readings));
            alerts.extend(alerts::rss_growth(self.who(), &readings).filter(|_| is_stirring));
            self.sickness = self.lasting_symptom(&readings, moment);
        }
        self.sickness = stuck.or(self.sickness.take());
        self.announced = self.announced.filter(|_| self.sickness.is_some());
    }

    fn read(&mut self, now: f64) -> Reading {
        let (process, last) = (&self.process, self.history.last());
        let unchanged =
            last.filter(|last| last.rss_bytes == process.rss_bytes && self.role == Role::Bystander);
        let mut reading =
            unchanged.map_or_else(|| process.detailed_reading(), |last| process.reading_after(last));
        if unchanged.is_some() && (now >= self.count_at || now < self.lively_until) {
            (reading.descriptors, self.count_at) = (process.descriptor_count(), now + COUNT_EVERY);
        }
        if last.is_some_and(|last| last.descriptors != reading.descriptors) {
            self.lively_until = now + LIVELY_SECONDS;
        }
        Reading { at_seconds: now, ..reading }
    }

    fn lasting_symptom(&mut self, readings: &[Reading], moment: &Moment<'_>) -> Option<Sickness> {
        let age = self.process.age_seconds;
        let judge = |heap| alerts::stays_sick(readings, age, moment.sick_for, heap);
        let sickness = judge(HeapHabit::Exact)?;
        let may_be_garbage =
            sickness.symptom == Symptom::Memory && self.subject(moment).identity.heap == HeapHabit::Elastic;
        if may_be_garbage { judge(HeapHabit::Elastic) } else { Some(sickness) }
    }

    fn stuck(&mut self, moment: &Moment<'_>) -> Option<Sickness> {
        let threads = self.threads.as_mut()?;
        if moment.now - threads.looked_at >= moment.sick_for / LOOKS_AT_THREADS {
            let since = threads.stuck.as_ref().map_or(threads.looked_at, |(since, _)| *since);
            threads.stuck = alerts::stuck(threads.watch.look()).map(|sickness| (since, sickness));
            threads.looked_at = moment.now;
        }
        threads
            .stuck
            .clone()
            .filter(|(since, _)| threads.looked_at - since >= moment.sick_for)
            .map(|(_, it)| it)
    }

    pub(crate) fn poll_oom_kills(&mut self, now: f64) {
        let kill = self.oom_counters.as_mut().and_then(Option::as_mut).and_then(OomCounters::poll);
        self.oom_kill = kill.map(|kill| (now, kill)).or(self.oom_kill);
    }

    /// The alert for its end, unless that was nothing out of the ordinary.
    pub(crate) fn ending(&self) -> Option<Alert> {
        let last_seen = self.history.last()?.at_seconds;
        let counters = self.oom_counters.as_ref().and_then(Option::as_ref);
        let killed = match self.oom_kill.filter(|(at, _)| *at >= last_seen - DYING_SECONDS) {
            Some((_, OomKill::InItsGroup)) => Killed::InItsGroup,
            Some((_, OomKill::InAGroupAbove)) => Killed::InAGroupAbove,
            None if counters.is_some_and(OomCounters::has_own_group) => Killed::No,
            None => Killed::Unknown,
        };
        let is_notable = matches!(self.role, Role::Named | Role::Pinned)
            || matches!(killed, Killed::InItsGroup | Killed::InAGroupAbove)
            || self.sickness.as_ref().is_some_and(Sickness::is_growth);
        is_notable.then(|| {
            let readings = &self.history.readings(0.0);
            Ending { who: self.who(), readings, killed, sickness: self.sickness.as_ref() }.alert()
        })
    }
}
