//! Moments in words.

use jiff::{Timestamp, ZonedDateTime};
use monitor_model::seconds_text;

/// A moment as one would name it at `now`: `09:30 today`, `yesterday`, `Tuesday`, `3 March`.
pub(crate) fn day_from(now: &ZonedDateTime, then: Timestamp) -> String {
    let then = then.to_zoned_datetime(now.time_zone().clone());
    let pattern = match (now.date() - then.date()).get_days() {
        0 => "%H:%M today",
        1 => "yesterday",
        2..=6 => "%A",
        _ if then.year() == now.year() => "%-d %B",
        _ => "%-d %B %Y",
    };
    then.strftime(pattern).to_string()
}

pub(crate) fn ago(now: &ZonedDateTime, then: Timestamp) -> String {
    match now.timestamp().duration_since(then).as_secs_f64() {
        ..5.0 => "just now".into(),
        seconds => format!("{} ago", seconds_text(seconds.round())),
    }
}

/// A moment in the time zone of `now`.
pub(crate) fn local(now: &ZonedDateTime, then: Timestamp) -> String {
    then.to_zoned_datetime(now.time_zone().clone()).strftime("%F %H:%M").to_string()
}

/// A moment for a document, whose reader may be anywhere at any time.
pub(crate) fn moment(then: Timestamp) -> String {
    then.strftime("%F %H:%M UTC").to_string()
}

pub(crate) fn date(then: Timestamp) -> String {
    then.strftime("%-d %B %Y").to_string()
}
