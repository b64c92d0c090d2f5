//! Whether a quantity keeps growing. Every symptom and every command asks it here.

use monitor_model::Point;

/// The least growth that matters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Floor {
    pub(crate) amount: f64,
    pub(crate) rate: f64,
}

/// What a series has shown so far.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Growth {
    /// It is level, or has stopped, or only breathes.
    None,
    /// It is still reaching new highs, but unevenly or by little.
    Unsettled(Trend),
    /// It has risen throughout, and is not slowing.
    Lasting(Trend),
}

/// A rise has stopped when there was no new high in the last third of the series, or in this many seconds.
const LONGEST_LULL: f64 = 6.0;
/// From this long on, a series is also judged without its first third, in which a program warms up.
const LONG: f64 = 9.0;
const LATER_PACE: f64 = 0.9;

impl Growth {
    pub(crate) fn of(points: &[Point], floor: Floor) -> Self {
        let Some(whole) = Trend::of(points) else { return Self::None };
        let since = |seconds: f64| {
            points.partition_point(|point| point.at_seconds < points[points.len() - 1].at_seconds - seconds)
        };
        let lull = (whole.seconds / 3.0).min(LONGEST_LULL);
        // One low count must not pass for the end of a leak.
        let (earlier, recent) = points.split_at(since(lull).min(points.len() - 2).max(1));
        let highest = |points: &[Point]| points.iter().map(|point| point.value).fold(f64::MIN, f64::max);
        if whole.rate <= 0.0 || highest(recent) - highest(earlier) <= whole.rate * lull / 10.0 {
            return Self::None;
        }
        let later = Trend::of(&points[since(whole.seconds * 2.0 / 3.0)..]).filter(|_| whole.seconds >= LONG);
        // A short stretch of a long warm-up slows only a little.
        let keeps_pace = |later: &Trend| later.pace >= LATER_PACE;
        let reaches =
            |trend: &Trend, share: f64| trend.rate >= floor.rate && trend.growth() >= floor.amount * share;
        // Three counts rise by chance one time in six.
        let lasts = |trend: &Trend| points.len() > 3 && reaches(trend, 1.0) && trend.is_steady();
        match [Some(whole), later.filter(keeps_pace)].into_iter().flatten().find(lasts) {
            Some(trend) => Self::Lasting(trend),
            None if reaches(&later.unwrap_or(whole), 0.5) => Self::Unsettled(whole),
            None => Self::None,
        }
    }

    pub(crate) fn lasting(self) -> Option<Trend> {
        if let Self::Lasting(trend) = self { Some(trend) } else { None }
    }

    /// Its shape, if it is growing at all.
    pub(crate) fn trend(self) -> Option<Trend> {
        match self {
            Self::None => None,
            Self::Unsettled(trend) | Self::Lasting(trend) => Some(trend),
        }
    }
}

/// The shape of a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trend {
    /// The fitted growth in each second.
    pub(crate) rate: f64,
    /// The time that the series spans.
    pub(crate) seconds: f64,
    /// The last value.
    pub(crate) last: f64,
    /// How well a straight line fits, as R².
    pub(crate) fit: f64,
    /// The rate in the last part of the series, over the rate in the first.
    pace: f64,
    /// Whether every part of it grew.
    never_pauses: bool,
    /// Whether it grew from each point to the next, more often than chance does.
    always_climbs: bool,
}

/// A warm-up or a cache that is filling falls below this pace; a leak does not.
const STEADY_PACE: f64 = 0.7;
const STEADY_FIT: f64 = 0.85;
/// Growth that speeds up, as a program's does when a profiler lets go of it, fits a line less well.
const QUICKENING_FIT: f64 = 0.75;

impl Trend {
    /// `None` for fewer than three points, which cannot show a shape.
    pub(crate) fn of(points: &[Point]) -> Option<Self> {
        let [first, _, .., last] = points else { return None };
        let (rate, fit) = regress(points);
        let parts = if points.len() >= 7 { 3 } else { 2 };
        let bound = |part: usize| part * (points.len() - 1) / parts;
        let rates: Vec<f64> =
            (0..parts).map(|part| regress(&points[bound(part)..=bound(part + 1)]).0).collect();
        Some(Self {
            rate,
            seconds: last.at_seconds - first.at_seconds,
            last: last.value,
            fit,
            pace: rates[parts - 1] / rates[0],
            never_pauses: rates.iter().all(|part| *part > rate / 4.0 && *part > 0.0),
            always_climbs: points.len() >= 6
                && points.windows(2).all(|pair| regress(pair).0 > rate.max(0.0) / 20.0),
        })
    }

    /// How much it grew.
    pub(crate) fn growth(&self) -> f64 {
        self.rate * self.seconds
    }

    /// Whether it grows along a line or ever faster, without a pause and without slowing.
    pub(crate) fn is_steady(&self) -> bool {
        let quickens = self.always_climbs && self.pace >= 1.0 && self.fit >= QUICKENING_FIT;
        quickens || (self.fit >= STEADY_FIT && self.never_pauses && self.pace >= STEADY_PACE)
    }

    /// The time until `limit`, at this rate.
    pub(crate) fn seconds_until(&self, limit: f64) -> f64 {
        (limit - self.last).max(0.0) / self.rate
    }
}

/// The slope and R² of the least-squares line.
fn regress(points: &[Point]) -> (f64, f64) {
    let mean = |of: fn(&Point) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (mean_time, mean_value) = (mean(|point| point.at_seconds), mean(|point| point.value));
    let (mut time_spread, mut value_spread, mut together) = (0.0, 0.0, 0.0);
    for point in points {
        let (time, value) = (point.at_seconds - mean_time, point.value - mean_value);
        time_spread += time * time;
        value_spread += value * value;
        together += time * value;
    }
    if time_spread <= 0.0 || value_spread <= 0.0 {
        return (0.0, 0.0);
    }
    (together / time_spread, together * together / (time_spread * value_spread))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_is_unsettled_at_first_then_lasts_and_is_over_once_it_stops() {
        let pool_after = |seconds: u32| {
            let threads =
                |tenth| Point { at_seconds: f64::from(tenth) / 10.0, value: f64::from(tenth / 3).min(24.0) };
            Growth::of(&(0..=10 * seconds).map(threads).collect::<Vec<_>>(), Floor { amount: 8.0, rate: 0.0 })
        };
        assert!(matches!(
            [1, 2, 5, 9, 12].map(pool_after),
            [Growth::None, Growth::Unsettled(_), Growth::Lasting(_), Growth::Unsettled(_), Growth::None]
        ));
    }

    fn is_steady(shape: impl Fn(f64) -> f64) -> bool {
        let points: Vec<_> = (0..=30)
            .map(|step| f64::from(step) / 10.0)
            .map(|t| Point { at_seconds: t, value: shape(t) })
            .collect();
        Trend::of(&points).unwrap().is_steady()
    }

    #[test]
    fn lines_stairs_and_accelerations_are_steady() {
        assert!(is_steady(|t| 5.0 * t));
        assert!(is_steady(|t| (t * 4.0).floor()));
        assert!(is_steady(|t| t * t + t));
    }

    #[test]
    fn a_few_counts_that_speed_up_are_steady_and_a_late_step_is_not() {
        let counted = |values: [f64; 6]| {
            let points: Vec<_> = (0u8..)
                .zip(values)
                .map(|(second, value)| Point { at_seconds: second.into(), value })
                .collect();
            Trend::of(&points).unwrap().is_steady()
        };
        assert!(counted([98.2, 104.1, 106.7, 117.5, 154.4, 189.7]));
        assert!(counted([72.0, 73.1, 74.6, 83.9, 92.8, 100.6]));
        assert!(!counted([10.0, 10.01, 10.02, 20.0, 20.01, 20.02]));
    }

    #[test]
    fn sawtooths_steps_plateaus_and_warm_ups_are_not() {
        assert!(!is_steady(|_| 7.0));
        assert!(!is_steady(|t| t % 0.8));
        assert!(!is_steady(|t| if t > 1.5 { 100.0 } else { 0.0 }));
        assert!(!is_steady(|t| t.min(2.2)));
        assert!(!is_steady(|t| 1.0 - (-t / 4.0).exp()));
        assert!(!is_steady(|t| -t));
    }
}
