//! Quantities as people read and write them.

use std::time::Duration;

/// `part` as a percentage of `whole`, to one decimal.
pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (1000.0 * (part / whole)).round() / 10.0 } else { 0.0 }
}

/// `1536` is `1.5 KiB`.
pub fn bytes_text(bytes: f64) -> String {
    let mut amount = bytes;
    for unit in ["B", "KiB", "MiB", "GiB"] {
        if amount.abs() < 1000.0 {
            let decimals = usize::from(amount.abs() < 9.95 && unit != "B");
            return format!("{amount:.decimals$} {unit}");
        }
        amount /= 1024.0;
    }
    format!("{amount:.1} TiB")
}

/// `2871` is `2,871`.
pub fn count_text(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 sample`, `2,871 samples`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", count_text(count), if count == 1 { "" } else { "s" })
}

/// A length of time in its largest fitting unit: `350 ms`, `2.5 s`, `40 s`, `12 min`, `3 h`, `9 days`.
pub fn seconds_text(seconds: f64) -> String {
    match seconds {
        0.00005..0.00995 => format!("{} ms", (seconds * 1e4).round() / 10.0),
        0.00995..0.95 => format!("{:.0} ms", seconds * 1e3),
        ..9.95 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// Reads `500ms`, `5s`, `1.5m`, `1m30s`, `2h`, `7d`, `2w`, or a bare number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let refusal = || format!("`{text}` is not a duration; write it like 500ms, 5s, 2m or 1h");
    let is_numeral = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut seconds) = (text.trim(), 0.0);
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeral(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_numeral).unwrap_or(after.len()));
        let scale = match unit.trim() {
            "ms" => 0.001,
            "" if number == text.trim() => 1.0,
            "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            "w" => 604_800.0,
            _ => return Err(refusal()),
        };
        seconds += scale * number.parse::<f64>().map_err(|_| refusal())?;
        rest = after;
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).map_err(|_| refusal());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_read_well() {
        assert_eq!([512.0, 1536.0, 26e6].map(bytes_text), ["512 B", "1.5 KiB", "25 MiB"]);
        assert_eq!([0, 999, 2871, 1_000_000].map(count_text), ["0", "999", "2,871", "1,000,000"]);
        assert_eq!(
            [3.01, 2.54, 40.0, 720.0, 9e5].map(seconds_text),
            ["3 s", "2.5 s", "40 s", "12 min", "10 days"]
        );
    }

    #[test]
    fn durations_are_read_or_refused() {
        let seconds = |text| parse_duration(text).map(|duration| duration.as_secs_f64()).ok();
        assert_eq!(["500ms", "5", "1m30s", "1.5 m"].map(seconds), [0.5, 5.0, 90.0, 90.0].map(Some));
        assert_eq!(["", "s", "-1s", "1m30", "5x", "1e400", "1.2.3s"].map(seconds), [None; 7]);
    }
}
