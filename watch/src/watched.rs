//! One watched process: its readings, and what the rules make of them.

use std::path::Path;

use monitor_analysis::Fault;
use monitor_analysis::alerts::{self, Alert, Ending, Killed, Who};
use monitor_engine::watching::{
    OomCounters, OomKill, ProcessSummary, Subject, ThreadMeter, TrafficMeter, may_look_into,
};
use monitor_engine::{Engine, RunOptions};
use monitor_model::{Measurements, ProcessIdentity, Reading, Symptom, Traffic};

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
const LOOKS_AT_SOCKETS: u32 = 3;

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
    looked_at: f64,
    stuck: Option<(f64, Fault)>,
    sockets: TrafficMeter,
    /// Since the last look.
    traffic: Traffic,
}

pub(crate) struct Watched {
    pub(crate) process: ProcessSummary,
    pub(crate) role: Role,
    pub(crate) history: History,
    pub(crate) sickness: Option<Fault>,
    /// The symptom that an alert has gone out for, in this bout.
    pub(crate) announced: Option<Symptom>,
    /// A short investigation could not confirm its growth.
    pub(crate) needs_long_look: bool,
    subject: Option<Box<Subject>>,
    threads: Option<Box<Threads>>,
    /// Its threads' clocks, once there is a reason to read them.
    clocks: Option<Box<ThreadMeter>>,
    /// The outer `None` is "not looked for yet".
    oom_counters: Option<Option<OomCounters>>,
    oom_kill: Option<(f64, OomKill)>,
    count_at: f64,
    lively_until: f64,
}

impl Watched {
    pub(crate) fn new(process: ProcessSummary, role: Role, now: f64) -> Self {
        let may_be_stuck = role != Role::Bystander && may_look_into(&process);
        Self {
            // Spread over the ticks.
            count_at: now + f64::from(process.pid) % COUNT_EVERY,
            threads: may_be_stuck.then(|| {
                let (sockets, traffic) = (TrafficMeter::of(process.pid), Traffic::default());
                Box::new(Threads { looked_at: f64::MIN, stuck: None, sockets, traffic })
            }),
            clocks: None,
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
        if self.process.is_exiting && self.process.state != 'Z' {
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
        reading.at_seconds = now;
        // On a crowded machine, only its threads' clocks show that a process wants more CPU than it gets.
        if self.threads.is_some() || last.is_some_and(|last| alerts::is_stirring(last, &reading)) {
            self.clocks.get_or_insert_with(|| Box::new(ThreadMeter::of(process.pid))).read(&mut reading);
        } else {
            self.clocks = None;
        }
        reading
    }

    fn lasting_symptom(&mut self, readings: &[Reading], moment: &Moment<'_>) -> Option<Fault> {
        let age = self.process.age_seconds;
        let judge = |identity: &ProcessIdentity| alerts::stays_sick(readings, age, moment.sick_for, identity);
        // Who it is costs too much to learn of a process that shows nothing.
        judge(&ProcessIdentity::default()).and_then(|_| judge(&self.subject(moment).identity))
    }

    fn stuck(&mut self, moment: &Moment<'_>) -> Option<Fault> {
        let mut threads = self.threads.take()?;
        threads.sockets.read(&mut threads.traffic, moment.now);
        if moment.now - threads.looked_at >= moment.sick_for / LOOKS_AT_THREADS {
            let since = threads.stuck.as_ref().map_or(threads.looked_at, |(since, _)| *since);
            let mut readings = self.history.readings(0.0);
            readings.drain(
                ..readings
                    .partition_point(|it| it.at_seconds <= threads.looked_at.min(moment.now - 1.0))
                    .saturating_sub(1),
            );
            let mut measured =
                Measurements { readings, traffic: threads.traffic.clone(), ..Measurements::default() };
            if threads.traffic.looks >= LOOKS_AT_SOCKETS {
                threads.traffic = Traffic::default();
            }
            self.clocks.iter().for_each(|clocks| clocks.look(&mut measured));
            let suspected = alerts::held_up(measured.clone(), &ProcessIdentity::default());
            let fault = suspected.and_then(|_| alerts::held_up(measured, &self.subject(moment).identity));
            // Too few looks at its sockets say nothing either way.
            let earlier = threads
                .stuck
                .take()
                .map(|(_, fault)| fault)
                .filter(|it| it.symptom == Symptom::Waiting && threads.traffic.looks > 0);
            let fault = fault.or(earlier);
            (threads.stuck, threads.looked_at) = (fault.map(|fault| (since, fault)), moment.now);
        }
        let threads = self.threads.insert(threads);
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
            || self.sickness.as_ref().is_some_and(Fault::is_growth);
        is_notable.then(|| {
            let readings = &self.history.readings(0.0);
            Ending { who: self.who(), readings, killed, sickness: self.sickness.as_ref() }.alert()
        })
    }
}
