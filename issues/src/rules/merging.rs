//! What another store's history does to an issue.

use monitor_model::{Issue, IssueStatus, Occurrence};

use super::lifecycle;

/// The issue after it has taken `added`, some of the occurrences of `theirs`. The outcome does not depend on
/// how they are split over calls.
pub(crate) fn absorb(ours: Option<&Issue>, theirs: &Issue, added: &[&Occurrence]) -> Option<Issue> {
    let times = || added.iter().map(|occurrence| occurrence.observed_at);
    let (first, last) = (times().min()?, times().max()?);
    let count = added.len() as u64;
    let Some(ours) = ours else {
        return Some(Issue { first_seen: first, last_seen: last, occurrence_count: count, ..theirs.clone() });
    };
    let described = if last >= ours.last_seen { theirs } else { ours };
    let mut issue = Issue {
        project: ours.project.clone(),
        service: ours.service.clone(),
        status: ours.status,
        resolved_at: ours.resolved_at,
        first_seen: ours.first_seen.min(first),
        last_seen: ours.last_seen.max(last),
        occurrence_count: ours.occurrence_count + count,
        reopened_count: ours.reopened_count,
        ..described.clone()
    };
    match (ours.status, theirs.resolved_at) {
        (IssueStatus::Open, Some(resolved_at)) if issue.last_seen <= resolved_at => {
            lifecycle::set_status(&mut issue, IssueStatus::Resolved, resolved_at);
        }
        (IssueStatus::Resolved, Some(_)) => issue.resolved_at = ours.resolved_at.max(theirs.resolved_at),
        (IssueStatus::Resolved, None) if Some(last) > ours.resolved_at => {
            lifecycle::set_status(&mut issue, IssueStatus::Open, last);
        }
        // One host's choice to ignore an issue does not silence it for those who have it open.
        _ => {}
    }
    issue.reopened_count = issue.reopened_count.max(theirs.reopened_count);
    Some(issue)
}
