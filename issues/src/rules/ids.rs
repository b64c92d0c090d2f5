//! The ids of issues and occurrences.

use std::ops::Range;

use monitor_model::hex;

const ISSUE_PREFIX: &str = "ISS-";

pub(crate) fn of_issue(fingerprint: &str) -> String {
    format!("{ISSUE_PREFIX}{fingerprint:.16}").to_ascii_uppercase()
}

pub(crate) fn of_occurrence(random: [u8; 12]) -> String {
    format!("OCC-{}", hex(&random).to_ascii_uppercase())
}

/// Names a user's change of status.
pub(crate) fn of_change(random: [u8; 12]) -> String {
    format!("CHG-{}", hex(&random).to_ascii_uppercase())
}

/// The issue ids that start with what a user typed, or `None` when none can.
pub(crate) fn starting_with(typed: &str) -> Option<Range<String>> {
    let typed = typed.trim().to_ascii_uppercase();
    let digits = typed.strip_prefix(ISSUE_PREFIX).unwrap_or(&typed);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| format!("{ISSUE_PREFIX}{digits}")..format!("{ISSUE_PREFIX}{digits}G"))
}
