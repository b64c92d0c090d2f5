//! The quick rules for one process. They alert at the first sign, and start no investigation.

use monitor_model::{Confidence, Point, Reading, bytes_text, seconds_text};

use super::{Alert, Rule, Who};
use crate::growth::Trend;

/// How many of the latest readings these rules look at.
const READINGS: usize = 30;
const SPIKE_PERCENT: f64 = 50.0;
const SPIKE_FACTOR: f64 = 3.0;
const EARLIER_SAMPLES: usize = 3;
const GROWTH_RATE: f64 = 50_000.0;
const GROWTH_FIT: f64 = 0.7;
/// One step between two plateaus can fit a line as well as a leak does.
const RISES: usize = 3;

fn latest(readings: &[Reading]) -> &[Reading] {
    &readings[readings.len().saturating_sub(READINGS)..]
}

pub(super) fn cpu_percent(before: &Reading, after: &Reading) -> f64 {
    100.0 * (after.cpu_seconds - before.cpu_seconds) / (after.at_seconds - before.at_seconds).max(1e-3)
}

/// Half a core or more in the latest interval, and three times the median of those before it.
pub fn cpu_spike(who: Who<'_>, readings: &[Reading]) -> Option<Alert> {
    let mut earlier: Vec<f64> =
        latest(readings).windows(2).map(|pair| cpu_percent(&pair[0], &pair[1])).collect();
    let now = earlier.pop().filter(|now| *now >= SPIKE_PERCENT && earlier.len() >= EARLIER_SAMPLES)?;
    earlier.sort_by(f64::total_cmp);
    let median = earlier[earlier.len() / 2].midpoint(earlier[(earlier.len() - 1) / 2]);
    (now >= SPIKE_FACTOR * median).then(|| {
        Alert::about(who, Rule::CpuSpike, &format!("cpu {now:.0}%, from a median of {median:.0}%"))
            .suggesting("its CPU use has jumped", Confidence::Low)
    })
}

/// Resident memory that rises along a line.
pub fn rss_growth(who: Who<'_>, readings: &[Reading]) -> Option<Alert> {
    let point = |reading: &Reading| Point { at_seconds: reading.at_seconds, value: reading.rss_bytes as f64 };
    let points: Vec<Point> = latest(readings).iter().map(point).collect();
    let rises = points.windows(2).filter(|pair| pair[1].value > pair[0].value).count();
    let trend =
        Trend::of(&points).filter(|it| rises >= RISES && it.rate > GROWTH_RATE && it.fit > GROWTH_FIT)?;
    let confidence = match points.len() {
        10.. if trend.fit >= 0.9 => Confidence::High,
        5.. => Confidence::Medium,
        _ => Confidence::Low,
    };
    let (rate, seconds, now) = (bytes_text(trend.rate), seconds_text(trend.seconds), bytes_text(trend.last));
    let alert = Alert::about(
        who,
        Rule::RssGrowth,
        &format!("resident memory grew by {rate}/s for {seconds}, to {now}"),
    );
    Some(alert.suggesting("its resident memory is rising", confidence))
}

/// A process that has stayed a zombie from one reading to the next.
pub fn zombie(who: Who<'_>, parent: u32) -> Alert {
    Alert::about(
        who,
        Rule::ZombieProcess,
        &format!("it has exited, and its parent, {parent}, has not collected it"),
    )
}
