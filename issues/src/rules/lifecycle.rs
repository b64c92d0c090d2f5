//! What an occurrence, or a user, does to an issue.

use monitor_model::{Debut, Issue, IssueStatus, Novelty, Occurrence};

use super::timeline::{Dated, Moment};
use crate::NewOccurrence;

/// An issue, and where it stands on its store's timeline.
#[derive(Clone)]
pub(crate) struct Life {
    pub(crate) issue: Issue,
    /// Of its latest occurrence.
    pub(crate) latest: Moment,
    /// Of its last resolution. It means something only while the issue is resolved.
    pub(crate) resolved: Moment,
}

/// Adds `new` to the issue that it joins, or opens one.
pub(crate) fn record(
    new: &NewOccurrence,
    occurrence_id: String,
    seen: Dated,
    joined: Option<Life>,
) -> (Life, Occurrence) {
    let mut occurrence = new.to_occurrence(occurrence_id, seen.at);
    let Some(mut life) = joined else {
        return (Life { issue: open(new, &occurrence), latest: seen.moment, resolved: 0 }, occurrence);
    };
    occurrence.novelty = recur(&mut life, new, &occurrence, seen);
    occurrence.issue_id.clone_from(&life.issue.id);
    (life, occurrence)
}

/// Returns whether anything changed.
pub(crate) fn set_status(life: &mut Life, status: IssueStatus, when: Dated) -> bool {
    let issue = &mut life.issue;
    if issue.status == status || [issue.status, status].contains(&IssueStatus::Healthy) {
        return false;
    }
    issue.debut = None;
    if (issue.status, status) == (IssueStatus::Resolved, IssueStatus::Open) {
        issue.reopened_count += 1;
    }
    issue.status = status;
    issue.resolved_at = (status == IssueStatus::Resolved).then_some(when.at);
    if status == IssueStatus::Resolved {
        life.resolved = when.moment;
    }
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
        status: if new.is_healthy() { IssueStatus::Healthy } else { IssueStatus::Open },
        first_seen: first.observed_at,
        last_seen: first.observed_at,
        occurrence_count: 1,
        reopened_count: 0,
        resolved_at: None,
        debut: Debut::of(Novelty::New, &new.context).filter(|_| !new.is_healthy()),
        aliases: Vec::new(),
        notes: Vec::new(),
    }
}

fn recur(life: &mut Life, new: &NewOccurrence, occurrence: &Occurrence, seen: Dated) -> Novelty {
    let issue = &mut life.issue;
    issue.occurrence_count += 1;
    issue.first_seen = issue.first_seen.min(seen.at);
    if seen.moment >= life.latest {
        (issue.last_seen, life.latest) = (seen.at, seen.moment);
        // A run that could not look must not take the line from an issue that has one.
        if new.finding.culprit.is_some() || issue.culprit.is_none() {
            describe(issue, occurrence);
        }
        // People know an issue by its title, so a rival that happens to lead does not rename it.
        if new.fingerprint == issue.fingerprint {
            issue.title.clone_from(&occurrence.title);
        }
    }
    // A fault that is really back will be seen again, whereas a false alarm stays.
    if issue.status == IssueStatus::Resolved && seen.moment > life.resolved && !seen.is_doubtful {
        set_status(life, IssueStatus::Open, seen);
        life.issue.debut = Debut::of(Novelty::Regressed, &new.context);
        return Novelty::Regressed;
    }
    if new.is_healthy() { Novelty::Healthy } else { Novelty::Recurred }
}

/// Gives an issue the words of its latest occurrence.
pub(crate) fn describe(issue: &mut Issue, latest: &Occurrence) {
    issue.message.clone_from(&latest.message);
    issue.exception_type.clone_from(&latest.exception_type);
    issue.symbols.clone_from(&latest.symbols);
    issue.severity.clone_from(&latest.severity);
    if let Some(finding) = &latest.finding {
        (issue.symptom, issue.culprit) = (finding.symptom, finding.culprit.clone());
    }
}

/// Adds to `life` the issue that had the same fault without a culprit.
pub(crate) fn take_in(life: &mut Life, unblamed: &Life) {
    let (issue, other) = (&mut life.issue, &unblamed.issue);
    issue.occurrence_count += other.occurrence_count;
    issue.first_seen = issue.first_seen.min(other.first_seen);
    if unblamed.latest > life.latest {
        (issue.last_seen, life.latest) = (other.last_seen, unblamed.latest);
    }
    issue.debut = issue.debut.take().or_else(|| other.debut.clone());
    issue.notes = joined_notes(issue, other);
    if !issue.aliases.contains(&other.id) {
        issue.aliases.push(other.id.clone());
    }
}

/// The notes of both, each once, oldest first.
pub(crate) fn joined_notes(one: &Issue, other: &Issue) -> Vec<monitor_model::Note> {
    let mut notes = one.notes.clone();
    notes.extend(other.notes.iter().filter(|note| !one.notes.contains(note)).cloned());
    notes.sort_by_key(|note| note.at);
    notes
}
