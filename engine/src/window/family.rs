//! The target and its descendants: finding them as they come, and reading what the kernel shows of each.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use monitor_analysis::is_wrapper;
use monitor_host::{Meter, Process, ProcessSummary, descendants, list_processes};
use monitor_model::{
    Chunk, Cut, Peer, ProcessKey, Reading, Recording, Signal, Stream, Track, Window, mask, masked,
};

use super::{Plan, Reach};
use crate::Error;
use crate::pipeline::{Identified, Identifier};
use crate::target::open_allowed;

const MOST_PROCESSES: usize = 256;
/// Once half the room has gone to processes that have ended, a newcomer must be this old, in seconds.
const LASTING: f64 = 1.0;
/// Readings start dense, since any window can end early, and thin out when there are this many.
const MOST_READINGS: usize = 121;
const FIRST_GAP: Duration = Duration::from_millis(100);

/// What goes with a track while its process is watched.
pub(super) struct Member {
    pub(super) who: Identified,
    /// Cut when the run is interrupted, or this program has ended.
    pub(super) life: Window,
    meter: Meter,
    /// The files and modules that its code map has been made for.
    mapped: BTreeSet<std::sync::Arc<str>>,
}

pub(super) struct Family {
    recording: Recording,
    /// One for each track.
    members: Vec<Member>,
    /// The descendants that have been seen once. Most short ones are gone before it would pay to open them.
    newcomers: HashMap<ProcessKey, String>,
    left_out: HashSet<ProcessKey>,
    identifier: Identifier,
    reach: Reach,
    window: Window,
    gap: Duration,
}

impl Family {
    pub(super) fn start(target: Identified, plan: &Plan, window: &Window) -> Result<Self, Error> {
        let planned_seconds = plan.length.map(|length| length.as_secs_f64());
        let mut family = Self {
            recording: Recording { planned_seconds, hops: plan.hops, ..Recording::default() },
            members: Vec::new(),
            newcomers: HashMap::new(),
            left_out: HashSet::new(),
            identifier: Identifier::knowing(&target, &plan.run),
            reach: plan.reach,
            window: window.clone(),
            gap: FIRST_GAP,
        };
        let only_starts_others = is_wrapper(target.process.name());
        family.add(target, 0.0);
        family.recording.tracks[0].measurements.history.clone_from(&plan.history);
        let refusals: Vec<Error> =
            family.descendants().iter().filter_map(|one| family.admit(one).err()).collect();
        // With the program itself out of reach, its wrapper's health would mislead.
        match refusals.into_iter().next() {
            Some(refusal) if only_starts_others && family.members.len() == 1 => Err(refusal),
            _ => Ok(family),
        }
    }

    /// All that has been seen by now.
    pub(super) fn recording(&mut self) -> &Recording {
        self.recording.seconds = self.now();
        &self.recording
    }

    pub(super) fn reading_gap(&self) -> Duration {
        self.gap
    }

    pub(super) fn target_is_gone(&self) -> bool {
        self.members[0].life.cut_by() == Some(Cut::TargetExited) || !self.members[0].who.process.is_alive()
    }

    pub(super) fn member(&self, key: ProcessKey) -> Option<&Member> {
        self.members.get(self.place(key)?)
    }

    fn place(&self, key: ProcessKey) -> Option<usize> {
        self.recording.tracks.iter().position(|track| track.key == key)
    }

    fn now(&self) -> f64 {
        seconds_on(&self.window)
    }

    fn descendants(&self) -> Vec<ProcessSummary> {
        let all = if self.reach == Reach::Process { Vec::new() } else { list_processes() };
        descendants(self.members[0].who.process.pid(), &all).into_iter().cloned().collect()
    }

    /// Looks for new descendants, and for members that have started another program. Returns whether it found any.
    pub(super) fn scan(&mut self) -> bool {
        let (mut earlier, mut has_changed) = (std::mem::take(&mut self.newcomers), false);
        let target = self.members[0].who.process.refresh();
        for one in self.descendants().into_iter().chain(target) {
            match self.place(one.key()) {
                Some(place) => has_changed |= self.follow(place, &one),
                None if self.left_out.contains(&one.key()) => {}
                None if earlier.remove(&one.key()).is_some() && self.is_worth_room(&one) => {
                    has_changed |= self.admit(&one).is_ok();
                }
                None => drop(self.newcomers.insert(one.key(), one.name)),
            }
        }
        earlier.into_values().for_each(|name| self.glimpse(&name));
        has_changed
    }

    fn is_worth_room(&self, process: &ProcessSummary) -> bool {
        let ended = self.recording.tracks.iter().filter(|track| track.has_exited).count();
        process.age_seconds >= LASTING || (ended < MOST_PROCESSES / 2 && self.members.len() < MOST_PROCESSES)
    }

    fn glimpse(&mut self, name: &str) {
        if self.recording.glimpsed.len() < MOST_PROCESSES {
            *self.recording.glimpsed.entry(mask(name).into_owned()).or_default() += 1;
        }
    }

    /// Fails for a descendant that lives and may not be read.
    fn admit(&mut self, process: &ProcessSummary) -> Result<(), Error> {
        if self.members.len() >= MOST_PROCESSES {
            self.leave_out(process, format!("a service is looked at up to {MOST_PROCESSES} processes"));
            return Ok(());
        }
        // Those that were there as the window opened have their first reading at its start.
        let at_seconds =
            if self.recording.tracks[0].measurements.readings.len() > 1 { self.now() } else { 0.0 };
        match open_allowed(process.pid).and_then(|opened| self.identifier.descendant(opened)) {
            Ok(who) => self.add(who, at_seconds),
            Err(_) if !Process::open(process.pid).is_ok_and(|it| it.reading().is_some()) => {
                self.glimpse(&process.name)
            }
            Err(error) => {
                self.leave_out(process, error.to_string());
                return Err(error);
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, process: &ProcessSummary, why: String) {
        tracing::debug!(pid = process.pid, why = ?mask(&why), "leaves a descendant out");
        self.left_out.insert(process.key());
        self.recording.left_out.push(mask(&why).into_owned());
    }

    fn add(&mut self, who: Identified, at_seconds: f64) {
        let (track, member) = self.begin(who, at_seconds);
        self.recording.tracks.push(track);
        self.members.push(member);
    }

    fn begin(&self, who: Identified, at_seconds: f64) -> (Track, Member) {
        tracing::debug!(pid = who.process.pid(), name = ?mask(who.process.name()), runtime = who.runtime.name, "watches");
        let (meter, measurements) = Meter::start(&who.process, at_seconds);
        let track = Track {
            key: who.process.summary().key(),
            parent: who.process.summary().parent,
            identity: who.identity.clone(),
            measurements,
            code: who.code_map([]),
            ..Track::default()
        };
        (track, Member { who, life: self.window.dependant(Duration::MAX), meter, mapped: BTreeSet::new() })
    }

    /// A process that has started another program begins its track again. Returns whether it has.
    fn follow(&mut self, place: usize, now: &ProcessSummary) -> bool {
        let identity = &mut self.recording.tracks[place].identity;
        if identity.name.as_deref() == Some(&now.name) {
            return false;
        }
        identity.name = Some(now.name.clone());
        let is_another = |opened: &Process| {
            opened.executable().is_some_and(|path| Some(&*path.to_string_lossy()) != identity.exe.as_deref())
        };
        let opened = open_allowed(now.pid).ok().filter(is_another);
        let Some(mut who) = opened.and_then(|opened| self.identifier.descendant(opened).ok()) else {
            return false;
        };
        who.identity.wrapper_pid = who.identity.wrapper_pid.filter(|_| place > 0);
        self.members[place].life.cut(Cut::Answered);
        (self.recording.tracks[place], self.members[place]) = self.begin(who, self.now());
        true
    }

    pub(super) fn read(&mut self) {
        let clock = self.window.clone();
        for (track, member) in self.living() {
            let now = seconds_on(&clock);
            if !member.meter.read(&mut track.measurements, now) {
                track.has_exited = true;
                member.life.cut(Cut::TargetExited);
            }
        }
        if self.recording.tracks[0].measurements.readings.len() >= MOST_READINGS {
            self.recording.tracks.iter_mut().for_each(|track| thin(&mut track.measurements.readings));
            self.gap *= 2;
        }
    }

    fn living(&mut self) -> impl Iterator<Item = (&mut Track, &mut Member)> {
        self.recording.tracks.iter_mut().zip(&mut self.members).filter(|(track, _)| !track.has_exited)
    }

    pub(super) fn look_at_threads(&mut self) {
        self.living().for_each(|(track, member)| member.meter.look_at_threads(&mut track.measurements));
    }

    pub(super) fn look_at_sockets(&mut self) {
        let now = self.now();
        self.living().for_each(|(track, member)| member.meter.look_at_sockets(&mut track.measurements, now));
    }

    pub(super) fn pids(&self) -> impl Iterator<Item = u32> {
        self.recording.tracks.iter().map(|track| track.key.pid)
    }

    pub(super) fn add_peer(&mut self, peer: Peer) {
        self.recording.peers.push(peer);
    }

    pub(super) fn look_around(&mut self) {
        self.living().for_each(|(track, member)| member.meter.look_around(&mut track.measurements));
    }

    /// A process's stream of a signal, which begins when it is first asked for.
    pub(super) fn stream(&mut self, key: ProcessKey, signal: Signal) -> Option<&mut Stream> {
        let streams = &mut self.track(key)?.streams;
        if streams.iter().all(|stream| stream.signal != signal) {
            streams.push(Stream::of(signal));
        }
        streams.iter_mut().find(|stream| stream.signal == signal)
    }

    pub(super) fn track(&mut self, key: ProcessKey) -> Option<&mut Track> {
        self.recording.tracks.iter_mut().find(|track| track.key == key)
    }

    /// Adds a chunk, and finds in the codebase the files that are new in it.
    pub(super) fn record(&mut self, key: ProcessKey, signal: Signal, chunk: Chunk) -> Option<()> {
        let place = self.place(key)?;
        let (mapped, frames) = (
            &mut self.members[place].mapped,
            chunk.profile.iter().chain(&chunk.timeline).flat_map(|it| it.frames()),
        );
        let known = mapped.len();
        mapped.extend(frames.flat_map(|frame| frame.file.iter().chain(&frame.module)).cloned());
        let has_new_files = mapped.len() > known;
        self.stream(key, signal)?.add(chunk);
        let track = &mut self.recording.tracks[place];
        if has_new_files {
            track.code = self.members[place].who.code_map(track.profiles());
        }
        Some(())
    }

    pub(super) fn finish(mut self, seconds: f64) -> Result<(Recording, Vec<Identified>), Error> {
        for track in &mut self.recording.tracks {
            track.measurements = masked(std::mem::take(&mut track.measurements))?;
        }
        self.recording.peers.iter_mut().for_each(|peer| peer.address = mask(&peer.address).into_owned());
        Ok((
            Recording { seconds, ..self.recording },
            self.members.into_iter().map(|member| member.who).collect(),
        ))
    }
}

fn seconds_on(clock: &Window) -> f64 {
    (clock.elapsed().as_secs_f64() * 1e4).round() / 1e4
}

/// Drops every other reading. Each that stays then speaks for the time of both.
fn thin(readings: &mut Vec<Reading>) {
    let Some((first, rest)) = readings.split_first() else { return };
    let mean = |pair: &[Reading], value: fn(&Reading) -> Option<f64>| {
        Some(pair.iter().map(value).sum::<Option<f64>>()? / pair.len() as f64)
    };
    let merged = rest.chunks(2).filter_map(|pair| {
        let (demand, thread_demand) = (mean(pair, |it| it.demand), mean(pair, |it| it.thread_demand));
        Some(Reading { demand, thread_demand, ..pair.last()?.clone() })
    });
    *readings = [first.clone()].into_iter().chain(merged).collect();
}
