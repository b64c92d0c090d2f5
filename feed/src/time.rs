//! The protocol's times: milliseconds since 1970 inside, RFC 3339 in UTC outside.

use jiff::Timestamp;

pub(crate) type Millis = i64;

/// 0000-01-01. RFC 3339 cannot write an earlier time.
const EARLIEST: Millis = -62_167_219_200_000;

pub(crate) fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX)
}

pub(crate) fn format(time: Millis) -> String {
    format!("{:.3}", timestamp(time))
}

pub(crate) fn parse(text: &str) -> Option<Millis> {
    text.parse().ok().map(Timestamp::as_millisecond).filter(|time| *time >= EARLIEST)
}

pub(crate) fn after(time: Millis, seconds: f64) -> Millis {
    time.saturating_add((seconds * 1000.0) as Millis)
}
