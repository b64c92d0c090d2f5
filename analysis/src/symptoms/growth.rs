//! Tasks and descriptors that pile up.

use monitor_model::{Aspect, Measurements, Symptom, count_text, seconds_text};

use super::{Doubt, Sign, confidence_in, runtime_trend, trend_of};
use crate::Case;
use crate::trend::Trend;

/// Fewer than this many more can be a pool finding its size.
pub(crate) const PILE: f64 = 8.0;

fn piles_up(trend: &Trend) -> bool {
    trend.growth() >= PILE && trend.is_steady()
}

fn pile(symptom: Symptom, what: &str, trend: &Trend, aspect: Option<Aspect>) -> Sign {
    let rate = if trend.rate < 10.0 { format!("{:.1}", trend.rate) } else { count_text(trend.rate as u64) };
    let mut sign = Sign::new(symptom, format!("{what} pile up at {rate}/s"), confidence_in(trend), aspect);
    let (seconds, now) = (seconds_text(trend.seconds), count_text(trend.last as u64));
    sign.evidence.push(format!("{what} grew by {rate}/s for {seconds}, to {now}"));
    sign
}

/// Descriptors or threads that grow steadily, but by too few to tell from a pool.
pub(super) fn doubt(measured: &Measurements) -> Option<Doubt> {
    let counts = [
        ("descriptors", trend_of(measured, |reading| reading.descriptors.map(f64::from))),
        ("threads", trend_of(measured, |reading| reading.threads.map(f64::from))),
    ];
    counts.into_iter().find_map(|(what, trend)| {
        let trend =
            trend.filter(|trend| trend.is_steady() && (PILE / 2.0..PILE).contains(&trend.growth()))?;
        Some(Doubt {
            evidence: format!(
                "{what} grew by {:.0} in {}, which is too few to call a leak",
                trend.growth(),
                seconds_text(trend.seconds)
            ),
            next_action: format!(
                "this window is too short to rule out a leak; --duration {:.0}s would tell",
                (4.0 * trend.seconds).min(300.0)
            ),
        })
    })
}

pub(super) fn threads_pile_up(measured: &Measurements) -> Option<Trend> {
    trend_of(measured, |reading| reading.threads.map(f64::from)).filter(piles_up)
}

pub(super) fn tasks(measured: &Measurements, case: &Case<'_>) -> Option<Sign> {
    // A busy server's count wanders by a few in a hundred.
    let outgrows_noise =
        |trend: &Trend| piles_up(trend) && (trend.fit > 0.99 || trend.growth() > trend.last / 20.0);
    if let Some(trend) = runtime_trend(case.observation(Aspect::Tasks)).filter(outgrows_noise) {
        return Some(pile(Symptom::Tasks, "goroutines", &trend, Some(Aspect::Tasks)));
    }
    threads_pile_up(measured).map(|trend| pile(Symptom::Tasks, "threads", &trend, Some(Aspect::Stacks)))
}

pub(super) fn descriptors(measured: &Measurements) -> Option<Sign> {
    let trend = trend_of(measured, |reading| reading.descriptors.map(f64::from))?;
    let limit = measured.descriptor_limit;
    let is_full = limit.is_some_and(|limit| trend.last >= limit as f64);
    if !piles_up(&trend) && !is_full {
        return None;
    }
    let mut sign = pile(Symptom::Descriptors, "descriptors", &trend, None);
    if is_full {
        sign.headline =
            format!("all {} descriptors that it may open are in use", count_text(trend.last as u64));
        sign.evidence = vec![sign.headline.clone()];
    } else if let Some(limit) = limit {
        let left = trend.seconds_until(limit as f64);
        sign.evidence.push(format!(
            "at this rate the limit of {} is reached in {}",
            count_text(limit),
            seconds_text(left)
        ));
        sign.seconds_left = Some(left);
    }
    let leaking = measured.descriptors.iter().filter(|group| is_full || group.after > group.before).take(3);
    sign.evidence
        .extend(leaking.map(|group| format!("{}: {} open, from {}", group.what, group.after, group.before)));
    if let Some(group) = measured.descriptors.first() {
        sign.headline = format!("{}: {}", sign.headline, group.what);
        sign.next_action =
            Some(format!("find where this is opened, and close it on every path: {}", group.what));
    }
    Some(sign)
}
