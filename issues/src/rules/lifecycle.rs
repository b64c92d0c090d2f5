//! What an occurrence, or a user, does to an issue.

use jiff::Timestamp;
use monitor_model::{Issue, IssueStatus, Novelty, Occurrence};

use crate::{NewOccurrence, Recorded};

/// Adds `new` to the issue that it joins, or opens one.
pub(crate) fn record(new: &NewOccurrence, occurrence_id: String, joined: Option<&Issue>) -> Recorded {
    let mut occurrence = new.to_occurrence(occurrence_id);
    let issue = match joined.cloned() {
        None => open(new, &occurrence),
        Some(mut issue) => {
            occurrence.novelty = recur(&mut issue, new, &occurrence);
            occurrence.issue_id.clone_from(&issue.id);
            issue
        }
    };
    Recorded { issue, novelty: occurrence.novelty, occurrence }
}

/// Returns whether anything changed.
pub(crate) fn set_status(issue: &mut Issue, status: IssueStatus, now: Timestamp) -> bool {
    if issue.status == status {
        return false;
    }
    if (issue.status, status) == (IssueStatus::Resolved, IssueStatus::Open) {
        issue.reopened_count += 1;
    }
    issue.status = status;
    issue.resolved_at = (status == IssueStatus::Resolved).then_some(now);
    true
}

fn open(new: &NewOccurrence, first: &Occurrence) -> Issue {
    Issue {
        id: first.issue_id.clone(),
        project: first.project.clone(),
        service: first.service.clone(),
        kind: first.kind.clone(),
        title: first.title.clone(),
        message: first.message.clone(),
        exception_type: first.exception_type.clone(),
        symbols: first.symbols.clone(),
        severity: first.severity.clone(),
        symptom: new.finding.symptom,
        culprit: new.finding.culprit.clone(),
        fingerprint: new.fingerprint.clone(),
        fingerprint_version: new.fingerprint_version.clone(),
        status: IssueStatus::Open,
        first_seen: first.observed_at,
        last_seen: first.observed_at,
        occurrence_count: 1,
        reopened_count: 0,
        resolved_at: None,
    }
}

fn recur(issue: &mut Issue, new: &NewOccurrence, occurrence: &Occurrence) -> Novelty {
    let seen = occurrence.observed_at;
    issue.occurrence_count += 1;
    issue.first_seen = issue.first_seen.min(seen);
    if seen >= issue.last_seen {
        issue.last_seen = seen;
        issue.message.clone_from(&occurrence.message);
        issue.exception_type.clone_from(&occurrence.exception_type);
        issue.symbols.clone_from(&occurrence.symbols);
        issue.severity.clone_from(&occurrence.severity);
        issue.symptom = new.finding.symptom;
        issue.culprit.clone_from(&new.finding.culprit);
        // People know an issue by its title, so a rival that happens to lead does not rename it.
        if new.fingerprint == issue.fingerprint {
            issue.title.clone_from(&occurrence.title);
        }
    }
    if issue.resolved_at.is_some_and(|resolved_at| seen > resolved_at) {
        set_status(issue, IssueStatus::Open, seen);
        return Novelty::Regressed;
    }
    Novelty::Recurred
}
