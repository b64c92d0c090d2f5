//! The names that pprof and speedscope give to units.

use monitor_model::Unit;

/// The unit that `name` measures in, and how many of it one of `name` is.
pub(crate) fn parse(name: &str) -> (Unit, f64) {
    match name.to_ascii_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => (Unit::Nanoseconds, 1.0),
        "microseconds" | "microsecond" | "us" => (Unit::Nanoseconds, 1e3),
        "milliseconds" | "millisecond" | "ms" => (Unit::Nanoseconds, 1e6),
        "seconds" | "second" | "s" => (Unit::Nanoseconds, 1e9),
        "bytes" | "byte" => (Unit::Bytes, 1.0),
        "kilobytes" | "kb" => (Unit::Bytes, 1024.0),
        "megabytes" | "mb" => (Unit::Bytes, 1024.0 * 1024.0),
        _ => (Unit::Count, 1.0),
    }
}

pub(crate) fn name(unit: Unit) -> &'static str {
    match unit {
        Unit::Count => "count",
        Unit::Nanoseconds => "nanoseconds",
        Unit::Bytes => "bytes",
    }
}
