//! How long a bundle is kept.

use std::fmt;
use std::str::FromStr;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use monitor_model::parse_duration;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const DAY: i64 = 86_400;
const UNITS: [(char, i64); 5] = [('s', 1), ('m', 60), ('h', 3_600), ('d', DAY), ('w', 7 * DAY)];
const LONGEST: i64 = 36_500 * DAY;

/// A time to live: `30s`, `90m`, `24h`, `7d`, `2w`, a future `YYYY-MM-DD` (its start, in UTC) or `never`.
///
/// The default is `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ttl(Life);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Life {
    For { count: u64, unit: char, seconds: i64 },
    Until(Date),
    Never,
}

/// Why a text is not a [`Ttl`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the time to live {text:?} {problem}; give 30s, 90m, 24h, 7d, 2w, a future YYYY-MM-DD, or never")]
pub struct TtlError {
    text: String,
    problem: &'static str,
}

impl Ttl {
    /// When a bundle made at `created` expires, if ever.
    pub fn expires_at(self, created: Timestamp) -> Option<Timestamp> {
        match self.0 {
            Life::For { seconds, .. } => created.checked_add(SignedDuration::from_secs(seconds)).ok(),
            Life::Until(date) => format!("{date}T00:00:00Z").parse().ok(),
            Life::Never => None,
        }
    }

    /// The value for `fcheap save --ttl` at `now`.
    pub fn for_fcheap(self, now: Timestamp) -> String {
        match self.0 {
            // fcheap's smallest unit is the minute.
            Life::For { count, unit: 's', .. } => format!("{}m", count.div_ceil(60)),
            // A save can be resumed after its date, which fcheap would refuse.
            Life::Until(_) if self.has_passed(now) => "24h".to_owned(),
            Life::For { .. } | Life::Until(_) => self.to_string(),
            // Without the flag, fcheap's own default would expire it.
            Life::Never => String::new(),
        }
    }

    fn has_passed(self, now: Timestamp) -> bool {
        self.expires_at(now).is_some_and(|end| end <= now)
    }

    /// Accepts a date that has passed, as a stored one may have.
    fn parse(text: &str) -> Result<Self, TtlError> {
        let refuse = |problem| TtlError { text: text.to_owned(), problem };
        let word = text.trim();
        if word.eq_ignore_ascii_case("never") {
            return Ok(Self(Life::Never));
        }
        if word.len() == "YYYY-MM-DD".len() && word.matches('-').count() == 2 {
            return word.parse().map(|date| Self(Life::Until(date))).map_err(|_| refuse("is not a date"));
        }
        // A bare 30 more likely means days than seconds, and the wrong guess would delete evidence.
        let span = parse_duration(word).ok().filter(|_| word.ends_with(char::is_alphabetic));
        let span = span.ok_or_else(|| refuse("is not a duration with its unit"))?;
        match i64::try_from(span.as_secs()) {
            Ok(0) => Err(refuse("is less than a second")),
            Ok(seconds @ ..=LONGEST) => {
                // It is written back in the unit that it was given in.
                let given =
                    UNITS.into_iter().find(|(unit, size)| word.ends_with(*unit) && seconds % size == 0);
                let (unit, size) = given.unwrap_or(UNITS[0]);
                Ok(Self(Life::For { count: (seconds / size).unsigned_abs(), unit, seconds }))
            }
            _ => Err(refuse("is longer than 100 years")),
        }
    }
}

impl Default for Ttl {
    fn default() -> Self {
        Self(Life::For { count: 7, unit: 'd', seconds: 7 * DAY })
    }
}

impl FromStr for Ttl {
    type Err = TtlError;

    fn from_str(text: &str) -> Result<Self, TtlError> {
        let ttl = Self::parse(text)?;
        if ttl.has_passed(Timestamp::now()) {
            return Err(TtlError { text: text.to_owned(), problem: "is not in the future" });
        }
        Ok(ttl)
    }
}

impl fmt::Display for Ttl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Life::For { count, unit, .. } => write!(f, "{count}{unit}"),
            Life::Until(date) => write!(f, "{date}"),
            Life::Never => f.write_str("never"),
        }
    }
}

impl Serialize for Ttl {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// For stored values: unlike [`FromStr`], it accepts a date that has passed.
impl<'de> Deserialize<'de> for Ttl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_has_its_expiry_and_its_fcheap_spelling() {
        let created: Timestamp = "2026-01-01T12:00:00Z".parse().unwrap();
        for (text, expiry, fcheap) in [
            ("61s", Some("2026-01-01T12:01:01Z"), "2m"),
            ("90m", Some("2026-01-01T13:30:00Z"), "90m"),
            ("24h", Some("2026-01-02T12:00:00Z"), "24h"),
            ("7d", Some("2026-01-08T12:00:00Z"), "7d"),
            ("2w", Some("2026-01-15T12:00:00Z"), "2w"),
            ("2999-03-04", Some("2999-03-04T00:00:00Z"), "2999-03-04"),
            ("never", None, ""),
        ] {
            let ttl: Ttl = text.parse().unwrap();
            assert_eq!(ttl.to_string(), text);
            assert_eq!(ttl.expires_at(created).map(|end| end.to_string()).as_deref(), expiry);
            assert_eq!(ttl.for_fcheap(created), fcheap);
        }
    }

    #[test]
    fn it_is_written_like_any_other_duration() {
        let written = |text: &str| text.parse::<Ttl>().unwrap().to_string();
        assert_eq!(["1h30m", "1.5h", "10 min"].map(written), ["90m", "5400s", "600s"]);
    }

    #[test]
    fn nonsense_is_refused() {
        let bad = ["", "7", "d", "0d", "-1d", "+1d", "500ms", "1M", "7é", "99999999999w", "2999-02-30"];
        for text in bad {
            assert!(text.parse::<Ttl>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn a_past_date_is_refused_from_a_user_and_read_from_a_file() {
        assert!("2020-01-01".parse::<Ttl>().unwrap_err().to_string().contains("not in the future"));
        let stored: Ttl = serde_json::from_str("\"2020-01-01\"").unwrap();
        assert_eq!(stored.for_fcheap(Timestamp::now()), "24h");
    }
}
