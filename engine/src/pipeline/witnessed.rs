//! A finding that a watcher's rule made, where there was no window to diagnose.

use monitor_analysis::fingerprint;
use monitor_issues::NewOccurrence;
use monitor_model::{Finding, clip};
use serde::{Deserialize, Serialize};

use super::issue::TITLE_LENGTH;

/// It is stored in the bundle, and stands in for the diagnosis whenever that is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Witnessed {
    pub(crate) rule: String,
    pub(crate) finding: Finding,
}

/// Files an occurrence under its rule: each service has one issue for each, apart from its investigations.
pub(crate) fn of_alert(rule: &str, occurrence: NewOccurrence) -> NewOccurrence {
    let (kind, service) = (format!("monitor.alert.{rule}"), &occurrence.service);
    let subject = format!("{kind} {service}");
    NewOccurrence {
        fingerprint: fingerprint(&occurrence.project, &subject, occurrence.finding.symptom, None),
        rival_fingerprints: Vec::new(),
        title: clip(&format!("{rule}: {service}"), TITLE_LENGTH).into_owned(),
        kind,
        ..occurrence
    }
}
