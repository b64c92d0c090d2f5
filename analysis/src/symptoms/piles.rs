//! Tasks and descriptors that pile up.

use monitor_model::{Action, Point, Reading, Signal, Symptom, Track, count_text, seconds_text};

use super::series::{bridge, is_in_setup, series};
use super::{Doubt, Fault};
use crate::blame::Ledger;
use crate::growth::{Floor, Growth, Trend};
use crate::runtimes::traits_of;

/// Fewer than this many more can be a pool finding its size.
pub(crate) const PILE: f64 = 8.0;
const FLOOR: Floor = Floor { amount: PILE, rate: 0.0 };

fn growth_of(track: &Track, count: fn(&Reading) -> Option<u32>) -> Growth {
    let (readings, count) = (&track.measurements.readings, |reading: &Reading| count(reading).map(f64::from));
    let raw = readings.iter().filter_map(|it| Some(Point { at_seconds: it.at_seconds, value: count(it)? }));
    judge(series(track, readings, count), &Vec::from_iter(raw), |before, after| {
        is_in_setup(track, before, after)
    })
}

/// `own` is `raw` without what was gained while a probe was set up. On a crowded machine that can take most of a
/// window, and a count that was held level has not been seen to stop.
fn judge(mut own: Vec<Point>, raw: &[Point], is_level: impl Fn(Point, Point) -> bool) -> Growth {
    bridge(&mut own, is_level);
    match Growth::of(&own, FLOOR) {
        Growth::None => Growth::of(raw, FLOOR).trend().map_or(Growth::None, Growth::Unsettled),
        growth => growth,
    }
}

/// The trend of what piles up. What might is noted in `doubts`.
fn lasting(growth: Growth, what: &str, doubts: &mut Vec<Doubt>) -> Option<Trend> {
    // The counts of a busy server wander, and follow no line.
    if let Growth::Unsettled(trend @ Trend { fit: 0.5.., .. }) = growth {
        let (more, seconds) = (trend.growth(), seconds_text(trend.seconds));
        let why = if trend.is_steady() { "which is too few to call a leak" } else { "but not steadily" };
        doubts.push(Doubt {
            evidence: format!("{what} grew by {more:.0} in {seconds}, {why}"),
            may_outrank_cpu: true,
        });
    }
    growth.lasting()
}

fn pile(
    symptom: Symptom,
    what: &str,
    trend: &Trend,
    signal: Option<Signal>,
    seconds_left: Option<f64>,
) -> Fault {
    let rate = if trend.rate < 10.0 { format!("{:.1}", trend.rate) } else { count_text(trend.rate as u64) };
    let mut fault =
        Fault::of_growth(symptom, format!("{what} pile up at {rate}/s"), trend, signal, seconds_left);
    let (seconds, now) = (seconds_text(trend.seconds), count_text(trend.last as u64));
    fault.evidence.push(format!("{what} grew by {rate}/s for {seconds}, to {now}"));
    fault
}

pub(super) fn tasks(track: &Track, doubts: &mut Vec<Doubt>) -> Option<Fault> {
    if let Some((stream, (_, what))) = track.stream(Signal::Tasks).zip(traits_of(track).tasks) {
        // A busy server's count wanders by a few in a hundred.
        let outgrows_noise = |trend: &Trend| trend.fit > 0.99 || trend.growth() > trend.last / 20.0;
        if let Some(trend) = lasting(Growth::of(&stream.counts(), FLOOR), what, doubts).filter(outgrows_noise)
        {
            return Some(pile(Symptom::Tasks, what, &trend, Some(Signal::Tasks), None));
        }
    }
    let trend = lasting(growth_of(track, |reading| reading.threads), "threads", doubts)?;
    let mut fault = pile(Symptom::Tasks, "threads", &trend, Some(Signal::Threads), None);
    let own_leader = |signal| {
        let spots = Ledger::of(track.profile(signal)?, &track.code).blame().spots;
        spots.into_iter().next().filter(|top| top.is_own && top.suspect.weight >= 50.0)
    };
    if let Some(starter) = own_leader(Signal::Starts).filter(|_| accounts_for(track, Signal::Starts, &trend))
    {
        match own_leader(Signal::Threads) {
            Some(_) => fault.evidence.push(format!("they were started by {}", starter.suspect)),
            // The workers of a pool wait in a library.
            None => fault.signal = Some(Signal::Starts),
        }
    }
    Some(fault)
}

pub(crate) fn threads_pile_up(track: &Track) -> bool {
    growth_of(track, |reading| reading.threads).lasting().is_some()
}

/// Whether the calls that were followed made much of the pile. A few that are merely in use would get the blame.
fn accounts_for(track: &Track, signal: Signal, trend: &Trend) -> bool {
    track.profile(signal).is_some_and(|made| {
        made.total_weight() >= (0.3 * trend.rate * made.duration.unwrap_or_default().as_secs_f64()).max(2.0)
    })
}

pub(super) fn descriptors(track: &Track, doubts: &mut Vec<Doubt>) -> Option<Fault> {
    let measured = &track.measurements;
    let (open, limit) = (measured.readings.last()?.descriptors?, measured.descriptor_limit);
    let is_full = limit.is_some_and(|limit| u64::from(open) >= limit) && measured.readings.len() > 2;
    let mut fault = if is_full {
        let headline = format!("all {} descriptors that it may open are in use", count_text(open.into()));
        let fault = Fault::new(Symptom::Descriptors, headline.clone(), monitor_model::Confidence::High, None);
        Fault { evidence: vec![headline], seconds_left: Some(0.0), sure_after: 1.0, ..fault }
    } else {
        let trend = lasting(growth_of(track, |reading| reading.descriptors), "descriptors", doubts)?;
        let left = limit.map(|limit| trend.seconds_until(limit as f64));
        let is_elsewhere =
            track.profile(Signal::Opens).is_some() && !accounts_for(track, Signal::Opens, &trend);
        let signal = (!is_elsewhere).then_some(Signal::Opens);
        let mut fault = pile(Symptom::Descriptors, "descriptors", &trend, signal, left);
        fault
            .evidence
            .extend(is_elsewhere.then(|| "none of the calls that could be followed opens them".into()));
        fault.evidence.extend(limit.zip(left).map(|(limit, left)| {
            format!("at this rate the limit of {} is reached in {}", count_text(limit), seconds_text(left))
        }));
        fault
    };
    let leaking = measured.descriptors.iter().filter(|group| is_full || group.after > group.before).take(3);
    fault
        .evidence
        .extend(leaking.map(|group| format!("{}: {} open, from {}", group.what, group.after, group.before)));
    if let Some(group) = measured.descriptors.first() {
        fault.headline = format!("{}: {}", fault.headline, group.what);
        fault.action = Some(Action::Advice(format!(
            "find where this is opened, and close it on every path: {}",
            group.what
        )));
    }
    Some(fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_set_up_leaves_a_leak_unsettled_and_not_over() {
        let points = |values: [f64; 7]| {
            Vec::from_iter((0u8..).zip(values).map(|(at, value)| Point { at_seconds: at.into(), value }))
        };
        let growth = |raw| {
            judge(points([35.0, 38.0, 41.0, 41.0, 41.0, 41.0, 41.0]), &points(raw), |before, _| {
                before.at_seconds >= 2.0
            })
        };
        assert!(matches!(growth([20.0, 23.0, 26.0, 32.0, 35.0, 38.0, 41.0]), Growth::Unsettled(_)));
        assert_eq!(growth([32.0, 35.0, 38.0, 41.0, 41.0, 41.0, 41.0]), Growth::None);
    }

    #[test]
    fn a_leak_is_not_over_because_a_probe_was_set_up() {
        let growth = |values: [f64; 7]| {
            let at = |(second, value)| Point { at_seconds: f64::from(second), value };
            let mut points: Vec<_> = (0..).zip(values).map(at).collect();
            bridge(&mut points, |before, _| (3.0..5.0).contains(&before.at_seconds));
            Growth::of(&points, FLOOR).lasting().map(|trend| (trend.rate.round(), trend.last))
        };
        assert_eq!(growth([20.0, 23.0, 26.0, 29.0, 29.0, 29.0, 32.0]), Some((3.0, 32.0)));
        assert_eq!(growth([20.0, 26.0, 32.0, 32.0, 32.0, 32.0, 32.0]), None);
    }
}
