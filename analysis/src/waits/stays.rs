//! The spans of a track's timelines, gathered by where they are and what they wait for.

use foldhash::HashMap;
use monitor_model::{CallStep, Frame, NodeId, Profile, Signal, Span, Task, Track, Wait};

use super::marks::{Mark, Marks, consumes};
use crate::blame::Ledger;
use crate::origin::Origin;
use crate::runtimes::{Activity, tables_of, traits_of};

/// A timeline that is shorter shows no shares.
const SHORTEST: f64 = 0.35;

/// All the time that workers spent at one stack, waiting for one thing.
#[derive(Clone, Debug)]
pub(crate) struct Stay<'a> {
    pub(crate) signal: Signal,
    pub(crate) timeline: &'a Profile,
    pub(crate) stack: NodeId,
    pub(crate) wait: &'a Wait,
    /// In the order of their workers, and then of time.
    pub(crate) tasks: Vec<&'a Task>,
    /// How many workers were there at any one time.
    pub(crate) workers: f64,
    /// The marks of the calls under the user's code, and of the frames around it.
    pub(crate) calls: Marks,
    pub(crate) around: Marks,
    /// The innermost frame of the user's code.
    pub(crate) place: Option<CallStep>,
}

impl<'a> Stay<'a> {
    pub(crate) fn spans(&self) -> impl Iterator<Item = (&'a Task, &'a Span)> + '_ {
        self.tasks.iter().filter_map(|task| Some((*task, task.span.as_ref()?)))
    }

    pub(crate) fn seconds(&self) -> f64 {
        length(self.timeline)
    }

    /// The time between two looks.
    pub(crate) fn gap(&self) -> f64 {
        self.seconds() / self.timeline.samples().saturating_sub(1).max(1) as f64
    }

    pub(crate) fn frames(&self) -> impl Iterator<Item = &'a Frame> + '_ {
        self.timeline.frames_of(self.stack).map(|frame| self.timeline.frame(frame))
    }

    /// How long one wait lasts, where the looks were close enough to show it.
    pub(crate) fn single_wait(&self) -> Option<f64> {
        let waits = self
            .spans()
            .map(|it| waits_begun(it).map(f64::from))
            .sum::<Option<f64>>()
            .filter(|waits| *waits > 0.0)?;
        let mean = self.spans().map(|(_, span)| span.seconds()).sum::<f64>() / waits;
        Some(mean).filter(|mean| *mean >= 2.0 * self.gap())
    }

    /// How many waits end there in a second, where the looks were close enough to show it.
    pub(crate) fn pace(&self) -> Option<f64> {
        let end = self.single_wait().map(|_| end(self.timeline))?;
        let ended = |(task, span): (&Task, &Span)| {
            (f64::from(waits_begun((task, span)).unwrap_or(0)) - f64::from(u8::from(span.until >= end)))
                * f64::from(span.count)
        };
        Some(self.spans().map(ended).sum::<f64>() / self.seconds())
    }

    /// Whether nobody who was here at the start has left. Others may have joined them.
    pub(crate) fn stands_still(&self) -> bool {
        let end = end(self.timeline);
        self.spans().all(|(_, span)| span.until >= end && span.moves.is_none_or(|moves| moves <= 1))
            && self.spans().any(|(_, span)| span.seconds() >= 0.7 * self.seconds())
    }
}

/// A span also begins when a lock changes hands, although the same wait goes on.
fn waits_begun((task, span): (&Task, &Span)) -> Option<u32> {
    let may_go_on = task.held_by.is_some() || matches!(span.wait, Wait::Mutex { .. });
    span.moves.map(|moves| moves.max(u32::from(!may_go_on)))
}

pub(crate) fn length(timeline: &Profile) -> f64 {
    timeline.duration.unwrap_or_default().as_secs_f64()
}

/// The time of the last look, on the timeline's own clock.
pub(crate) fn end(timeline: &Profile) -> f64 {
    timeline.tasks.iter().filter_map(|task| Some(task.span.as_ref()?.until)).fold(0.0, f64::max)
}

/// Reads the frames of one profile.
pub(crate) struct Reader<'a> {
    profile: &'a Profile,
    ledger: Ledger<'a>,
    marks: Vec<Marks>,
}

impl<'a> Reader<'a> {
    pub(crate) fn of(track: &'a Track, profile: &'a Profile) -> Self {
        let tables = tables_of(track);
        let marks = profile.frames().iter().map(|frame| Marks::of(frame, &tables)).collect();
        Self { profile, ledger: Ledger::of(profile, &track.code), marks }
    }

    /// The marks of the calls under the user's code, those of the whole stack, and the user's innermost frame.
    pub(crate) fn read(&self, stack: NodeId) -> (Marks, Marks, Option<CallStep>) {
        let function = |id| &*self.profile.frame(id).function;
        let is_own =
            |id| self.ledger.origin(id) == Origin::Own && !function(id).starts_with(Frame::STARTED_BY);
        let marks_of = |marks: Marks, id: monitor_model::FrameId| marks.and(self.marks[id.index()]);
        let under = || self.profile.frames_of(stack).take_while(|id| !is_own(*id));
        let (mut calls, around) = (
            under().fold(Marks::default(), marks_of),
            self.profile.frames_of(stack).fold(Marks::default(), marks_of),
        );
        let own = self.profile.frames_of(stack).find(|id| is_own(*id));
        // The user's function of such a name may just as well be handling the message, by way of a client.
        let may_be_the_wait = ![Mark::Query, Mark::Lock, Mark::Pool].iter().any(|mark| calls.has(*mark))
            && !around.has(Mark::Request);
        let mut named = under()
            .filter(|_| own.is_some() || !around.has(Mark::Request))
            .chain(own.filter(|_| may_be_the_wait));
        // A driver receives messages and subscribes to results for every query.
        if !calls.has(Mark::Result) && named.any(|id| consumes(function(id), calls.has(Mark::Query))) {
            calls = calls.with(Mark::Idle);
        }
        (calls, around, own.and_then(|_| self.ledger.payer_of(stack)))
    }
}

pub(crate) fn stays_of(track: &Track) -> Vec<Stay<'_>> {
    let mut stays: Vec<Stay<'_>> = Vec::new();
    for stream in &track.streams {
        let Some((_, timeline)) = stream.timeline().filter(|(_, timeline)| length(timeline) >= SHORTEST)
        else {
            continue;
        };
        let (reader, mut places) = (Reader::of(track, timeline), HashMap::default());
        for (task, span) in timeline.tasks.iter().filter_map(|task| Some((task, task.span.as_ref()?))) {
            // Who holds a lock changes from look to look.
            let sort = (!matches!(span.wait, Wait::Mutex { .. })).then_some(&span.wait);
            let place = *places.entry((task.stack, sort, &task.state)).or_insert_with(|| {
                let (mut calls, around, place) = reader.read(task.stack);
                let frames: Vec<&Frame> =
                    timeline.frames_of(task.stack).map(|frame| timeline.frame(frame)).collect();
                match (traits_of(track).activity)(task, &frames) {
                    Activity::Locking(_) => calls = calls.with(Mark::Lock),
                    Activity::Other if task.waits_for.is_some() && task.name.is_none() => {
                        calls = calls.with(Mark::Room)
                    }
                    _ => {}
                }
                let (signal, stack, wait) = (stream.signal, task.stack, &span.wait);
                stays.push(Stay {
                    signal,
                    timeline,
                    stack,
                    wait,
                    tasks: Vec::new(),
                    workers: 0.0,
                    calls,
                    around,
                    place,
                });
                stays.len() - 1
            });
            stays[place].tasks.push(task);
            stays[place].workers += span.seconds() * f64::from(span.count) / length(timeline);
        }
    }
    stays
}
