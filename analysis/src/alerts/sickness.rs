//! Whether a process stays sick. The symptoms are an investigation's own; this only picks the stretches of
//! history to show them, so that what an investigation would call a false alarm starts none.

use monitor_model::{HeapHabit, Measurements, ProcessIdentity, Reading, Symptom, Track};

use super::process::cpu_percent;
use super::{Alert, Rule, Who};
use crate::{Fault, examine};

/// Loading a program is growth too, and says nothing of what follows.
const START_UP: f64 = 3.0;
/// Growth began where the last plateau this long ended.
const PLATEAU: f64 = 3.0;
/// A plateau moves at less than this share of the present rate.
const FLAT: f64 = 0.1;
/// Growth with an untidy start, or in steps, shows over this long.
const MINUTE: f64 = 60.0;
/// A stretch still looks steady when its first quarter is flat, and a heap that grows for garbage must have grown
/// for a whole minute.
const ELASTIC_MINUTE: f64 = 75.0;
/// Shares of the rate in the minute before.
const SLOWER: f64 = 0.7;
const A_LITTLE_SLOWER: f64 = 0.92;
/// Fewer readings than this show no shape, however far apart they are.
const READINGS: usize = 5;
/// No less CPU than this, in percent, is ever a symptom.
const AWAKE: f64 = 3.0;

type Amount = fn(&Reading) -> f64;

/// Causes before their effects, as in an investigation.
const GROWTHS: [(Symptom, Amount); 3] = [
    (Symptom::Tasks, |reading| reading.threads.unwrap_or(0).into()),
    (Symptom::Descriptors, |reading| reading.descriptors.unwrap_or(0).into()),
    (Symptom::Memory, |reading| reading.memory_bytes() as f64),
];

impl Fault {
    /// The alert that says that it has lasted.
    pub fn alert(&self, who: Who<'_>) -> Alert {
        Alert::about(who, Rule::StaysSick(self.symptom), &self.headline)
            .suggesting(&self.headline, self.confidence)
    }
}

/// Whether anything happened between two readings that a rule could fire on. Most processes need no more thought.
pub fn is_stirring(before: &Reading, after: &Reading) -> bool {
    cpu_percent(before, after) >= AWAKE
        || after.rss_bytes > before.rss_bytes
        || GROWTHS.iter().any(|(_, amount)| amount(after) > amount(before))
}

/// The most urgent symptom that has lasted for `seconds` or more. `age` is the process's at the last reading.
pub fn stays_sick(readings: &[Reading], age: f64, seconds: f64, identity: &ProcessIdentity) -> Option<Fault> {
    let recent = last(readings, seconds)?;
    let grown_up = readings.last()?.at_seconds - age + START_UP;
    let settled = &readings[readings.partition_point(|reading| reading.at_seconds < grown_up)..];
    let growth = GROWTHS.iter().find_map(|(symptom, amount)| {
        let fixed = if identity.heap == HeapHabit::Elastic && *symptom == Symptom::Memory {
            ELASTIC_MINUTE
        } else {
            MINUTE
        };
        let mut stretches = stretches(settled, seconds, *amount, fixed).into_iter().flatten();
        stretches.find_map(|stretch| shown_by(stretch, *symptom, identity))
    });
    growth.or_else(|| {
        // A short burst can lift the mean of the whole stretch, but not that of each third.
        let bound = |third: usize| third * (recent.len() - 1) / 3;
        let is_busy =
            |third| shown_by(&recent[bound(third)..=bound(third + 1)], Symptom::Cpu, identity).is_some();
        (0..3).all(is_busy).then(|| shown_by(recent, Symptom::Cpu, identity))?
    })
}

/// Whether a process's threads are stuck or its requests wait for a peer, and it is not merely waiting for work.
pub fn held_up(measurements: Measurements, identity: &ProcessIdentity) -> Option<Fault> {
    found_in(measurements, &[Symptom::Blocked, Symptom::Waiting], identity)
}

fn shown_by(readings: &[Reading], symptom: Symptom, identity: &ProcessIdentity) -> Option<Fault> {
    found_in(Measurements { readings: readings.into(), ..Measurements::default() }, &[symptom], identity)
}

fn found_in(measurements: Measurements, wanted: &[Symptom], identity: &ProcessIdentity) -> Option<Fault> {
    let track = Track { measurements, identity: identity.clone(), ..Track::default() };
    examine(&track).faults.into_iter().find(|fault| wanted.contains(&fault.symptom))
}

/// The fewest latest readings that span `seconds` and can show a shape.
fn last(readings: &[Reading], seconds: f64) -> Option<&[Reading]> {
    let from = readings.last()?.at_seconds - seconds;
    let first = readings.partition_point(|reading| reading.at_seconds <= from).checked_sub(1)?;
    readings.get(first.min(readings.len().checked_sub(READINGS)?)..)
}

fn rate(readings: &[Reading], amount: Amount) -> Option<f64> {
    let (first, last) = readings.first().zip(readings.last())?;
    Some((amount(last) - amount(first)) / (last.at_seconds - first.at_seconds))
}

/// Whether growth is much slower than in the minute before, or has been a little slower twice running.
fn is_slowing(mut readings: &[Reading], amount: Amount) -> bool {
    let mut earlier_minute = || {
        let minute = last(readings, MINUTE).unwrap_or(readings);
        readings = readings.get(..=readings.len() - minute.len())?;
        rate(minute, amount).filter(|rate| rate.is_finite())
    };
    let (Some(now), Some(before)) = (earlier_minute(), earlier_minute()) else { return false };
    now < SLOWER * before
        || (now < A_LITTLE_SLOWER * before
            && earlier_minute().is_some_and(|first| before < A_LITTLE_SLOWER * first))
}

/// The stretches in which to look for steady growth. The last `seconds` alone would not do: a sawtooth's edge
/// and a warm-up both look steady from close by.
fn stretches(readings: &[Reading], seconds: f64, amount: Amount, fixed: f64) -> [Option<&[Reading]>; 3] {
    let Some(now) = last(readings, seconds).and_then(|recent| rate(recent, amount)).filter(|now| *now > 0.0)
    else {
        return [None; 3];
    };
    let ends_a_plateau = |end: &usize| {
        let plateau = last(&readings[..=*end], PLATEAU).unwrap_or_default();
        let is_level =
            |reading: &Reading| (amount(reading) - amount(&readings[*end])).abs() < FLAT * now * PLATEAU;
        !plateau.is_empty() && plateau.iter().all(is_level)
    };
    let since_it_began = &readings[(0..readings.len()).rev().find(ends_a_plateau).unwrap_or(0)..];
    let minute = last(readings, fixed.max(seconds)).filter(|_| !is_slowing(readings, amount));
    let spanning = |stretch, seconds| last(stretch, seconds).map(|_| stretch);
    [spanning(since_it_began, seconds), minute, spanning(readings, seconds.max(2.0 * MINUTE))]
}
