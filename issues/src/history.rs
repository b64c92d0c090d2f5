//! The limits and the buckets of an issue's history.

use std::time::Duration;

use jiff::Timestamp;
use monitor_model::Bucket;

/// The most buckets in a history.
const MAX_BUCKETS: usize = 1_000;
/// The most releases, hosts and environments in a history, each.
pub(crate) const MAX_SIGHTINGS: usize = 100;

/// `count` empty buckets that together cover the `span` up to `now`.
pub(crate) fn empty_buckets(now: Timestamp, count: usize, span: Duration) -> Vec<Bucket> {
    let count = count.min(MAX_BUCKETS) as i128;
    let span = (span.as_nanos() as i128).min(now.as_nanosecond() - Timestamp::MIN.as_nanosecond());
    let edge = |index: i128| {
        Timestamp::from_nanosecond(now.as_nanosecond() - span * (count - index) / count)
            .unwrap_or(Timestamp::MIN)
    };
    (0..count).map(|index| Bucket { start: edge(index), end: edge(index + 1), count: 0 }).collect()
}
