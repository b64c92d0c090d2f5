//! The report for programs.

use std::fmt::Write;

use monitor_model::{Investigation, IssueHistory, Measurements, Review, printable};
use serde::Serialize;

use crate::Error;

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    investigation: &'a Investigation,
    #[serde(skip_serializing_if = "Option::is_none")]
    measurements: Option<&'a Measurements>,
    #[serde(skip_serializing_if = "Option::is_none")]
    history: Option<&'a IssueHistory>,
}

/// The investigation's JSON, with `measurements` and `history` added where they are known.
pub(crate) fn json(review: &Review) -> Result<String, Error> {
    let report = Report {
        investigation: &review.investigation,
        measurements: review.measurements.as_ref(),
        history: review.history.as_ref(),
    };
    Ok(inert(&serde_json::to_string_pretty(&report)?) + "\n")
}

/// The same JSON, safe to print: JSON allows DEL, C1 controls and direction marks unescaped.
pub(crate) fn inert(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        if c <= '~' || printable(c.encode_utf8(&mut [0; 4])).starts_with(c) {
            text.push(c);
        } else {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        }
    }
    text
}
