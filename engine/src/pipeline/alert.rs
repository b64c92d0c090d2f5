//! How an alert's occurrence is filed.

use monitor_analysis::fingerprint;
use monitor_issues::NewOccurrence;
use monitor_model::clip;

use super::issue::TITLE_LENGTH;

/// Files an occurrence under its rule: each service has one issue for each, apart from its investigations.
pub(crate) fn of_alert(rule: &str, occurrence: NewOccurrence) -> NewOccurrence {
    let (kind, service) = (format!("monitor.alert.{rule}"), &occurrence.service);
    let subject = format!("{kind} {service}");
    NewOccurrence {
        fingerprint: fingerprint(&occurrence.project, &subject, occurrence.finding.symptom, None),
        rival_fingerprints: Vec::new(),
        unblamed_fingerprint: None,
        likeness: None,
        title: clip(&format!("{rule}: {service}"), TITLE_LENGTH).into_owned(),
        kind,
        ..occurrence
    }
}
