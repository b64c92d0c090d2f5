//! A quantity over time, without what monitor's own probes added to it.

use monitor_model::{Point, Reading, Track};

/// One quantity across the readings, less what the target gained while a probe was being set up inside it.
pub(super) fn series(
    track: &Track,
    readings: &[Reading],
    value: impl Fn(&Reading) -> Option<f64>,
) -> Vec<Point> {
    let mut points: Vec<Point> = readings
        .iter()
        .filter_map(|it| Some(Point { at_seconds: it.at_seconds, value: value(it)? }))
        .collect();
    // The earlier points are raised, so that the last is still what the process has now.
    let mut ours = 0.0;
    for index in (1..points.len()).rev() {
        let (before, after) = (points[index - 1], points[index]);
        if is_in_setup(track, before, after) {
            ours = after.value - before.value;
        }
        points[index - 1].value += ours;
    }
    points
}

/// Whether a probe was being set up between two points.
pub(super) fn is_in_setup(track: &Track, before: Point, after: Point) -> bool {
    let mut setups = track.streams.iter().filter_map(|stream| stream.source.as_ref()?.setup_seconds);
    setups.any(|[from, until]| after.at_seconds > from && before.at_seconds < until)
}

/// A count is held level while a probe is set up, which would pass for the end of a leak. It gets the pace of the rest there.
pub(super) fn bridge(points: &mut [Point], is_level: impl Fn(Point, Point) -> bool) {
    let [first, .., last] = *points else { return };
    let level = |pair: &[Point]| {
        if is_level(pair[0], pair[1]) { pair[1].at_seconds - pair[0].at_seconds } else { 0.0 }
    };
    let (spans, seconds) =
        (points.windows(2).map(level).collect::<Vec<_>>(), last.at_seconds - first.at_seconds);
    let seen = seconds - spans.iter().sum::<f64>();
    if seen < seconds / 2.0 || last.value <= first.value {
        return;
    }
    let mut missed = 0.0;
    for (point, span) in points.iter_mut().zip(spans).rev() {
        missed += span * (last.value - first.value) / seen;
        point.value -= missed;
    }
}
