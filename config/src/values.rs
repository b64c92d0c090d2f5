//! Reads one value, from the file or from a command line. A refusal completes the sentence "KEY …".

use std::ops::RangeInclusive;
use std::time::Duration;

use monitor_model::parse_duration;
use serde_json::{Value, json};

use crate::Address;

const LONGEST_TEXT: usize = 4096;
const TIME_UNITS: [(&str, u128); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const SIZE_UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("KB", 1000),
    ("B", 1),
];

/// A number and its text mean the same, since a command line has only text.
fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned())
}

pub(crate) fn percent(value: &Value) -> Result<f64, String> {
    let number = spelled(value).trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number| (0.0..=100.0).contains(number))
        .ok_or("must be a percentage from 0 (off) to 100".into())
}

pub(crate) fn percent_value(percent: f64) -> Value {
    if percent.fract() == 0.0 { json!(percent as u64) } else { json!(percent) }
}

pub(crate) fn duration(value: &Value, range: RangeInclusive<Duration>) -> Result<Duration, String> {
    let whole_milliseconds =
        |span: Duration| Duration::from_millis((span.as_secs_f64() * 1e3).round() as u64);
    let span = parse_duration(&spelled(value)).ok().map(whole_milliseconds);
    span.filter(|span| range.contains(span)).ok_or_else(|| {
        let (least, most) = (duration_text(*range.start()), duration_text(*range.end()));
        format!("must be a duration from {least} to {most}, in ms, s, m, h, d or w")
    })
}

/// A duration in the largest unit that it is a whole number of: `90s`, `2m`, `7d`.
pub fn duration_text(span: Duration) -> String {
    let milliseconds = span.as_millis();
    let fitting =
        TIME_UNITS.into_iter().find(|(_, size)| milliseconds > 0 && milliseconds.is_multiple_of(*size));
    fitting.map_or("0s".into(), |(unit, size)| format!("{}{unit}", milliseconds / size))
}

/// Whole seconds, or `None` for ever.
pub(crate) fn lifetime(value: &Value) -> Result<Option<Duration>, String> {
    if spelled(value).eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    // A bare 30 more likely means days than seconds, and the wrong guess would delete evidence.
    let has_unit = spelled(value).ends_with(|last: char| last.is_alphabetic());
    let span = duration(value, Duration::from_secs(1)..=Duration::from_secs(36_500 * 86_400)).ok();
    let span =
        span.filter(|_| has_unit).ok_or("must be a duration with its unit, such as \"7d\", or \"never\"")?;
    Ok(Some(Duration::from_secs(span.as_secs())))
}

pub(crate) fn lifetime_value(life: Option<Duration>) -> Value {
    json!(life.map_or("never".into(), duration_text))
}

pub(crate) fn size(value: &Value) -> Result<u64, String> {
    let text = spelled(value).to_lowercase();
    let bytes = SIZE_UNITS.into_iter().find_map(|(unit, size)| {
        Some(text.strip_suffix(&unit.to_lowercase())?.trim_end().parse::<f64>().ok()? * size as f64)
    });
    let bytes = bytes.filter(|bytes| (0.0..1e18).contains(bytes));
    bytes
        .map(|bytes| bytes as u64)
        .ok_or("must be a size with its unit, such as \"500MB\" or \"2GiB\"".into())
}

pub(crate) fn size_value(bytes: u64) -> Value {
    let fitting = SIZE_UNITS.into_iter().find(|(_, size)| bytes > 0 && bytes.is_multiple_of(*size));
    json!(fitting.map_or("0B".into(), |(unit, size)| format!("{}{unit}", bytes / size)))
}

pub(crate) fn flag(value: &Value) -> Result<bool, String> {
    spelled(value).to_lowercase().parse().map_err(|_| "must be true or false".into())
}

pub(crate) fn choice(value: &Value, names: &[&'static str]) -> Result<&'static str, String> {
    let chosen = names.iter().find(|name| name.eq_ignore_ascii_case(&spelled(value)));
    chosen.copied().ok_or_else(|| format!("must be one of {}", names.join(", ")))
}

pub(crate) fn port(value: &Value) -> Result<u16, String> {
    spelled(value).parse().ok().filter(|port| *port > 0).ok_or("must be a port from 1 to 65535".into())
}

pub(crate) fn text(value: &Value) -> Result<&str, String> {
    let is_sound = |text: &&str| (1..=LONGEST_TEXT).contains(&text.len()) && !text.contains(char::is_control);
    value.as_str().map(str::trim).filter(is_sound).ok_or("must be one line of text, in quotes".into())
}

/// A host or a user, which `ssh` must not take for an option and no shell for a command.
pub(crate) fn word(value: &Value) -> Result<String, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "._-:@%[]".contains(c);
    let word = text(value).ok().filter(|word| !word.starts_with('-') && word.chars().all(is_plain));
    word.map(String::from)
        .ok_or("must be a plain name: letters, digits and . _ - : @, with no - first".into())
}

pub(crate) fn host(value: &Value) -> Result<String, String> {
    let host = word(value)?;
    let has_password = host.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    if has_password { Err(NO_PASSWORD.into()) } else { Ok(host) }
}

pub(crate) const NO_PASSWORD: &str = "cannot hold a password: monitor stores none; use a key or an SSH agent";

pub(crate) fn store(value: &Value) -> Result<Address, String> {
    let text = text(value)?;
    if !text.contains("://") && text.contains("password=") {
        return Err("must be a URL or a path; write it as postgres://USER@HOST/DATABASE".into());
    }
    Ok(Address::store(text))
}
