//! Counting something across a window, and telling a rise from the luck of a few counts.

use std::time::Duration;

use monitor_model::{Limitation, Point, Window};

use super::Request;

/// A heap that gained less is no leak, by chance or not.
pub(crate) const NOTABLE_BYTES: f64 = 256.0 * 1024.0;
const RECOUNTS: usize = 4;
const RECOUNT_GAP: Duration = Duration::from_millis(200);
/// A leak does not give back this share of its gain.
const FALL_SHARE: f64 = 1.0 / 3.0;

impl Request<'_> {
    /// Counts something six times across the window. Three counts are enough once the window is over, unless the
    /// last is the highest: so few cannot tell a leak from work in flight.
    pub(crate) fn series(
        &self,
        mut count: impl FnMut() -> Result<f64, Limitation>,
    ) -> Result<Vec<Point>, Limitation> {
        const GAPS: u32 = 5;
        let mut points: Vec<Point> = Vec::new();
        for taken in 0..=GAPS {
            match count() {
                Ok(value) => points.push(Point { at_seconds: self.window.elapsed().as_secs_f64(), value }),
                Err(_) if taken >= 3 => break,
                Err(limitation) => return Err(limitation),
            }
            let keeps_rising = points
                .split_last()
                .is_some_and(|(last, earlier)| earlier.iter().all(|point| point.value < last.value));
            let has_enough = taken >= 2 && !self.window.is_open() && !keeps_rising;
            if taken == GAPS || has_enough || self.window.cut_by().is_some() {
                break;
            }
            let gap = self.window.remaining() / (GAPS - taken);
            self.window.dependant(gap.max(self.window.length() / 8)).wait(Duration::MAX);
        }
        Ok(points)
    }

    /// Work in flight makes even six counts rise now and then. So after an uneven rise of at least `notable`, this
    /// counts on, and adds the new counts if one of them falls back. A leak's series stays as it is.
    pub(crate) fn confirm(
        &self,
        series: &mut Vec<Point>,
        notable: f64,
        mut count: impl FnMut() -> Option<f64>,
    ) {
        let recounts = std::iter::from_fn(|| recount(self.window, &mut count));
        series.extend(until_a_fall(series, notable, recounts).unwrap_or_default());
    }
}

fn recount(window: &Window, count: impl FnOnce() -> Option<f64>) -> Option<Point> {
    window.dependant(RECOUNT_GAP).wait(Duration::MAX);
    let value = window.cut_by().is_none().then(count)??;
    Some(Point { at_seconds: window.elapsed().as_secs_f64(), value })
}

/// Takes no more of `recounts` than it needs, since each costs the target.
fn until_a_fall(series: &[Point], notable: f64, recounts: impl Iterator<Item = Point>) -> Option<Vec<Point>> {
    let [first, _, .., last] = series else { return None };
    let (gain, middle) = (last.value - first.value, series[(series.len() - 1) / 2].value);
    let rises = gain >= notable && middle > first.value && last.value - middle >= gain / 8.0;
    if !rises || is_even(series, gain / (last.at_seconds - first.at_seconds)) {
        return None;
    }
    let (mut taken, mut peak) = (Vec::new(), last.value);
    for recount in recounts.take(RECOUNTS) {
        taken.push(recount);
        if peak - recount.value > FALL_SHARE * gain {
            return Some(taken);
        }
        peak = peak.max(recount.value);
    }
    None
}

/// Whether it has more steps of about one size than chance gives.
fn is_even(series: &[Point], rate: f64) -> bool {
    let pace =
        |pair: &[Point]| (pair[1].value - pair[0].value) / (pair[1].at_seconds - pair[0].at_seconds) / rate;
    series.len() > 5 && series.windows(2).all(|pair| (0.6..=1.4).contains(&pace(pair)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The count that refutes the rise, and how many were taken.
    fn confirmed(series: &[f64], later: &[f64]) -> (Option<f64>, usize) {
        let point = |(second, &value): (u8, &f64)| Point { at_seconds: second.into(), value };
        let series: Vec<Point> = (0..).zip(series).map(point).collect();
        let mut taken = 0;
        let fall = until_a_fall(&series, 0.25, (10..).zip(later).map(point).inspect(|_| taken += 1));
        (fall.and_then(|added| Some(added.last()?.value)), taken)
    }

    #[test]
    fn a_rise_by_chance_gets_the_count_that_fell_back() {
        assert_eq!(confirmed(&[9.0, 12.2, 12.1, 15.3, 16.3, 16.4], &[14.1, 12.0, 11.0]), (Some(12.0), 2));
        assert_eq!(confirmed(&[2.6, 3.0, 3.4], &[1.8]), (Some(1.8), 1));
        assert_eq!(confirmed(&[8.4, 10.1, 10.0, 10.5, 11.2], &[13.5, 11.5]), (Some(11.5), 2));
    }

    #[test]
    fn an_uneven_leak_is_left_as_it_is() {
        assert_eq!(
            confirmed(&[9.0, 12.2, 12.1, 15.3, 16.3, 16.4], &[16.0, 17.5, 17.1, 19.0, 0.0]),
            (None, 4)
        );
    }

    #[test]
    fn what_is_in_no_doubt_is_not_counted_again() {
        let even = [1.0, 2.1, 3.0, 3.9, 5.0, 6.1];
        let (step, flat) = ([1.0, 9.0, 9.0, 9.0, 9.0, 9.1], [5.0, 5.1, 5.2]);
        for series in [&even[..], &step, &flat, &[5.0, 3.0, 8.0], &[1.0, 9.0], &[]] {
            assert_eq!(confirmed(series, &[0.0]), (None, 0), "{series:?}");
        }
    }
}
