//! issue: one occurrence, in the issue that this fault already has or in a new one.

use monitor_analysis::{FINGERPRINT_VERSION, fingerprint};
use monitor_codebase::without_releases;
use monitor_issues::{Likeness, NewOccurrence, Recorded};
use monitor_model::{
    Code, EvidenceRef, INCIDENT_KIND, Investigation, Limitation, Receipt, Stash, Suspect, Symptom, clip,
};

use super::assessed::Assessed;
use super::{Outcome, json_bytes};
use crate::storage::{NotRecorded, Storage, vault};

pub(super) const TITLE_LENGTH: usize = 160;

/// How an occurrence refers to its bundle.
pub(crate) fn citation(stash: &Stash) -> EvidenceRef {
    let tree_hash = Some(stash.tree_hash.clone());
    EvidenceRef { kind: INCIDENT_KIND.into(), uri: stash.uri.clone(), tree_hash, expired: false }
}

pub(super) fn occurrence(assessed: &Assessed, report: &Investigation) -> NewOccurrence {
    let (capture, finding) = (&assessed.capture, &report.finding);
    let fingerprint_of = |suspect| fingerprint(&capture.project, &capture.service, finding.symptom, suspect);
    // Two waits that reach one helper from unrelated callers are two faults.
    let route = &assessed.assessment.route;
    let routed =
        finding.culprit.clone().map(|it| Suspect { func: [&[it.func], &route[..]].concat().join(" "), ..it });
    let title = match &finding.culprit {
        Some(culprit) => format!("{}: {}", finding.symptom.as_str(), culprit.func),
        None if finding.symptom.is_fault() => format!("{}: {}", finding.symptom.as_str(), capture.service),
        None => format!("Investigation: {}", capture.service),
    };
    let labels = [
        ("runtime", assessed.process().map(|process| process.runtime.clone())),
        ("profile_method", report.profile_method.clone()),
        ("fcheap", report.stash.as_ref().filter(|stash| vault::holds(stash)).map(|stash| stash.path.clone())),
    ];
    let occurrence = NewOccurrence {
        fingerprint_version: FINGERPRINT_VERSION.into(),
        rival_fingerprints: assessed.assessment.rivals.iter().map(Some).map(fingerprint_of).collect(),
        unblamed_fingerprint: finding.culprit.as_ref().map(|_| fingerprint_of(None)),
        likeness: likeness(assessed, finding.symptom, routed.as_ref()),
        project: capture.project.clone(),
        service: capture.service.clone(),
        kind: "investigation".into(),
        title: clip(&title, TITLE_LENGTH).into_owned(),
        host: capture.host.clone().or_else(|| Some(monitor_host::hostname())),
        pid: report.pid,
        context: capture.context.clone(),
        evidence: report.stash.iter().map(citation).collect(),
        metadata: labels.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
        ..NewOccurrence::new(
            fingerprint_of(routed.as_ref()),
            &capture.capture_id,
            finding.clone(),
            capture.started_at,
        )
    };
    match &capture.rule {
        Some(rule) => super::of_alert(rule, occurrence),
        None => occurrence,
    }
}

/// The fault of a live process by its paths, which do not depend on where its codebase was taken to be.
fn likeness(assessed: &Assessed, symptom: Symptom, culprit: Option<&Suspect>) -> Option<Likeness> {
    let (capture, process) = (&assessed.capture, assessed.process()?);
    let program = process.main_script.as_ref().or(process.exe.as_ref())?;
    let file = culprit.and_then(|culprit| culprit.file.as_ref());
    let recorded =
        assessed.code.files.iter().find(|(_, placed)| Some(*placed) == file).map(|(recorded, _)| recorded);
    let paths = [Some(program), recorded.or(file)]
        .map(|path| path.map(|path| without_releases(path.as_ref())).unwrap_or_default());
    let place = format!("{} {}", capture.context.project.as_deref().unwrap_or_default(), paths.join(" "));
    let function = culprit.cloned().map(|culprit| Suspect { file: None, ..culprit });
    Some(Likeness {
        hash: fingerprint(&place, &capture.service, symptom, function.as_ref()),
        is_placed: !process.markers.is_empty()
            && (recorded.is_some() || (file.is_none() && process.main_script.is_some())),
    })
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
