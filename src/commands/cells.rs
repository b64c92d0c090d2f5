//! Values as tables show them. One that was not observed is a dash, never 0.

use monitor_model::bytes_text;

const UNOBSERVED: &str = "-";

pub(super) fn shown(value: Option<impl ToString>) -> String {
    value.map_or(UNOBSERVED.into(), |value| value.to_string())
}

pub(super) fn percent(value: Option<f64>) -> String {
    shown(value.map(|value| format!("{value:.1}%")))
}

pub(super) fn bytes(value: Option<u64>) -> String {
    shown(value.map(|value| bytes_text(value as f64)))
}

/// The name that JSON has for one of a set of choices.
pub(super) fn word(choice: &impl serde::Serialize) -> String {
    serde_json::to_value(choice).ok().and_then(|name| name.as_str().map(String::from)).unwrap_or_default()
}
