//! issue: one occurrence, in the issue that this fault already has or in a new one.

use monitor_analysis::{FINGERPRINT_VERSION, fingerprint};
use monitor_issues::{NewOccurrence, Recorded};
use monitor_model::{Code, EvidenceRef, INCIDENT_KIND, Investigation, Limitation, Receipt, Stash, clip};

use super::diagnose::Diagnosed;
use super::{Outcome, json_bytes};
use crate::storage::{NotRecorded, Storage, vault};

pub(super) const TITLE_LENGTH: usize = 160;

/// How an occurrence refers to its bundle.
pub(crate) fn citation(stash: &Stash) -> EvidenceRef {
    let tree_hash = Some(stash.tree_hash.clone());
    EvidenceRef { kind: INCIDENT_KIND.into(), uri: stash.uri.clone(), tree_hash, expired: false }
}

pub(super) fn occurrence(diagnosed: &Diagnosed, report: &Investigation) -> NewOccurrence {
    let (case, finding) = (&diagnosed.captured.case, &report.finding);
    let fingerprint_of = |suspect| fingerprint(&case.project, &case.service, finding.symptom, suspect);
    let title = match &finding.culprit {
        Some(culprit) => format!("{}: {}", finding.symptom.as_str(), culprit.func),
        None if finding.symptom.is_fault() => format!("{}: {}", finding.symptom.as_str(), case.service),
        None => format!("Investigation: {}", case.service),
    };
    let labels = [
        ("runtime", case.process.as_ref().map(|process| process.runtime.clone())),
        ("profile_method", report.profile_method.clone()),
        ("fcheap", report.stash.as_ref().filter(|stash| vault::holds(stash)).map(|stash| stash.path.clone())),
    ];
    let occurrence = NewOccurrence {
        fingerprint_version: FINGERPRINT_VERSION.into(),
        rival_fingerprints: diagnosed.diagnosis.rivals.iter().map(Some).map(fingerprint_of).collect(),
        project: case.project.clone(),
        service: case.service.clone(),
        kind: "investigation".into(),
        title: clip(&title, TITLE_LENGTH).into_owned(),
        host: case.host.clone().or_else(|| Some(monitor_host::hostname())),
        pid: report.pid,
        context: case.context.clone(),
        evidence: report.stash.iter().map(citation).collect(),
        metadata: labels.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
        ..NewOccurrence::new(
            fingerprint_of(finding.culprit.as_ref()),
            &case.capture_id,
            finding.clone(),
            case.started_at,
        )
    };
    match &case.witnessed {
        Some(witnessed) => super::of_alert(&witnessed.rule, occurrence),
        None => occurrence,
    }
}

pub(super) fn receipt(recorded: &Recorded) -> Receipt {
    Receipt::of(
        "issue-store",
        format!("an occurrence of {}", recorded.issue.id),
        &json_bytes(&recorded.occurrence),
    )
}

pub(super) fn record(storage: &Storage, occurrence: NewOccurrence) -> Outcome<Recorded> {
    let recovery = match occurrence.evidence.first() {
        Some(evidence) => format!("put that right, then record it with `monitor replay {}`", evidence.uri),
        None => "put that right and run it again".into(),
    };
    match storage.record(occurrence) {
        Ok(recorded) => {
            let receipt = receipt(&recorded);
            Outcome::ok(recorded, receipt, None)
        }
        Err(NotRecorded::Waiting(why)) => Outcome::failed(why),
        Err(NotRecorded::Lost(error)) => {
            Outcome::failed(Limitation::new(Code::StoreFailed, error.to_string(), recovery))
        }
    }
}
