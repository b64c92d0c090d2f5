//! Wall-clock samples: where each thread or task was, and for how long.

use std::hash::Hash;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Profile, ProfileBuilder, ProfileKind, Task, Unit};
use crate::{Frame, Wait, Window};

/// Past this many, the older half is let go.
const MOST_SPANS: usize = 12_000;
const SHORTEST_GAP: Duration = Duration::from_millis(20);
const NEARLY_DUE: Duration = Duration::from_millis(150);
/// Looks thin out as a window goes on, and where each finds many changes.
const GAP_BY_AGE: u32 = 250;
const GAP_BY_CHANGE: Duration = Duration::from_micros(400);
/// The usual rest after a look, in times its cost.
const REST: u32 = 10;

/// A stretch of time in which every look found a task at one place, waiting for one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// What it waited for.
    pub wait: Wait,
    /// When it began, in seconds since the first look.
    pub from: f64,
    /// When it ended.
    pub until: f64,
    /// How many tasks this one stands for, where only some were read.
    pub count: u32,
    /// How many looks found it there, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub looks: Option<u32>,
    /// At how many looks it had run since the one before, where that can be told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moves: Option<u32>,
    /// The CPU time that it used.
    #[serde(default)]
    pub cpu_seconds: f64,
}

impl Span {
    /// What one look shows of one task.
    pub fn of(wait: Wait, has_moved: Option<bool>) -> Self {
        Self {
            wait,
            from: 0.0,
            until: 0.0,
            count: 1,
            looks: Some(1),
            moves: has_moved.map(u32::from),
            cpu_seconds: 0.0,
        }
    }

    /// Its length.
    pub fn seconds(&self) -> f64 {
        self.until - self.from
    }
}

/// Joins looks into spans. `S` is whatever tells stacks apart until they have names.
#[derive(Debug)]
pub struct Timeline<S> {
    began: Option<Instant>,
    /// The start of what is kept, and the time of the last look.
    kept: [f64; 2],
    closed: Vec<(Task, S)>,
    open: HashMap<u64, (Task, S)>,
    /// When each look that is kept was taken.
    looks: Vec<f64>,
    changes: u32,
    rest: u32,
    due: Option<Instant>,
}

impl<S> Default for Timeline<S> {
    fn default() -> Self {
        Self::resting(REST)
    }
}

impl<S> Timeline<S> {
    /// One that rests after each look for this many times as long as that took.
    pub fn resting(rest: u32) -> Self {
        Self {
            began: None,
            kept: [0.0; 2],
            closed: Vec::new(),
            open: HashMap::default(),
            looks: Vec::new(),
            changes: 0,
            rest,
            due: None,
        }
    }
}

impl<S: PartialEq> Timeline<S> {
    /// Looks until `by` ends, and once more then if the next look is nearly due. A look gives every task with its
    /// [`Span::of`], and stands for the time since the one before. Returns whether it has a new look, and was not cut.
    pub fn record<E>(
        &mut self,
        by: &Window,
        mut look: impl FnMut() -> Result<Vec<(Task, S)>, E>,
    ) -> Result<bool, E> {
        let mut has_looked = false;
        loop {
            let is_last = !by
                .wait(self.due.map(|due| due.saturating_duration_since(Instant::now())).unwrap_or_default());
            let is_early = self.due.is_some_and(|due| due > Instant::now() + NEARLY_DUE);
            if by.cut_by().is_some() || is_early {
                return Ok(has_looked && by.cut_by().is_none());
            }
            has_looked = true;
            let started = Instant::now();
            let (tasks, is_first) = (look()?, self.began.is_none());
            let age = self.began.get_or_insert_with(Instant::now).elapsed();
            self.look_at((age.as_secs_f64() * 1e3).round() / 1e3, tasks);
            // The first look also reads what the later ones have at hand.
            let rest = started.elapsed() * if is_first { 1 } else { self.rest };
            let rest = rest.max(SHORTEST_GAP).max(age / GAP_BY_AGE).max(GAP_BY_CHANGE * self.changes);
            // It varies, so as to keep no step with a periodic job.
            self.due =
                Some(Instant::now() + rest.mul_f64(0.75 + f64::from(age.subsec_micros() % 128) / 256.0));
            if is_last || !by.is_open() {
                return Ok(true);
            }
        }
    }

    fn look_at(&mut self, now: f64, tasks: impl IntoIterator<Item = (Task, S)>) {
        let (before, closed) = (std::mem::replace(&mut self.kept[1], now), self.closed.len());
        let mut earlier = std::mem::take(&mut self.open);
        for (mut task, stack) in tasks {
            let Some(span) = &mut task.span else { continue };
            (span.from, span.until) = (before, now);
            if let Some((was, was_at)) = earlier.remove(&task.id) {
                let is_same = was_at == stack && (&was.state, was.held_by) == (&task.state, task.held_by);
                match was
                    .span
                    .as_ref()
                    .filter(|it| is_same && (&it.wait, it.count) == (&span.wait, span.count))
                {
                    Some(it) => {
                        span.looks = it.looks.map(|looks| looks + 1);
                        span.moves = span.moves.zip(it.moves).map(|(more, moves)| more + moves);
                        (span.from, span.cpu_seconds) = (it.from, span.cpu_seconds + it.cpu_seconds);
                    }
                    None => self.closed.push((was, was_at)),
                }
            }
            self.open.insert(task.id, (task, stack));
        }
        self.closed.extend(earlier.into_values());
        self.looks.push(now);
        self.changes = (self.closed.len() - closed) as u32;
        if self.closed.len() > MOST_SPANS {
            let dropped = self.closed.drain(..self.closed.len() / 2).next_back();
            self.kept[0] = dropped.and_then(|(task, _)| task.span).map_or(0.0, |span| span.until);
            self.looks.retain(|at| *at >= self.kept[0]);
        }
    }

    /// Every span's stack.
    pub fn stacks(&self) -> impl Iterator<Item = &S> {
        self.closed.iter().chain(self.open.values()).map(|(_, stack)| stack)
    }

    /// A profile whose tasks are the spans, by id and then by time, and whose samples are the looks. `frames` names a stack, from the outside in.
    pub fn profile(&self, mut frames: impl FnMut(&S) -> Vec<Frame>) -> Profile
    where
        S: Eq + Hash,
    {
        let ([since, now], mut builder) =
            (self.kept, ProfileBuilder::new(ProfileKind::Wall, Unit::Nanoseconds));
        let (mut tasks, mut known) = (Vec::new(), HashMap::default());
        for (task, stack) in self.closed.iter().chain(self.open.values()) {
            let Some(span) = task.span.as_ref().filter(|span| span.until > span.from.max(since)) else {
                continue;
            };
            let stack = *known.entry(stack).or_insert_with(|| builder.stack_of(frames(stack)));
            let span = Span { from: span.from.max(since), ..span.clone() };
            builder.add(stack, 1e9 * span.seconds() * f64::from(span.count), 1);
            tasks.push(Task { stack, span: Some(span), ..task.clone() });
        }
        // The closed spans are in the order of time, and each open one is its task's last.
        tasks.sort_by_key(|task| task.id);
        builder.set_samples(self.looks.len() as u64);
        Profile { tasks, duration: Duration::try_from_secs_f64(now - since).ok(), ..builder.finish() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(id: u64, wait: Wait) -> (Task, ()) {
        (Task::seen(id, Span::of(wait, Some(false))), ())
    }

    fn spans(timeline: &Timeline<()>) -> Vec<(u64, f64, f64)> {
        let tasks = timeline.profile(|()| Vec::new()).tasks;
        tasks.into_iter().filter_map(|it| Some((it.id, it.span.as_ref()?.from, it.span?.until))).collect()
    }

    #[test]
    fn looks_that_agree_are_one_span() {
        let mut timeline = Timeline::default();
        timeline.look_at(0.0, [task(1, Wait::Timer), task(2, Wait::Disk)]);
        timeline.look_at(1.0, [task(1, Wait::Timer), task(2, Wait::Nothing)]);
        timeline.look_at(2.0, [task(1, Wait::Timer)]);
        timeline.look_at(3.0, [task(1, Wait::Poll)]);
        assert_eq!(spans(&timeline), [(1, 0.0, 2.0), (1, 2.0, 3.0), (2, 0.0, 1.0)]);
    }

    #[test]
    fn what_is_kept_of_a_long_timeline_is_whole() {
        let mut timeline = Timeline::default();
        for look in 0..20_000_u32 {
            timeline.look_at(look.into(), [task(0, Wait::Timer), task((look + 1).into(), Wait::Disk)]);
        }
        let (spans, kept) = (spans(&timeline), timeline.kept[1] - timeline.kept[0]);
        assert!(spans.len() <= MOST_SPANS + 2);
        assert_eq!(spans.iter().map(|(_, from, until)| until - from).sum::<f64>(), 2.0 * kept);
    }
}
