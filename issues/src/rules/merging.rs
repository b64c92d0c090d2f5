//! What another store's history does to an issue.

use std::collections::BTreeSet;

use monitor_model::{Issue, IssueStatus};

use super::lifecycle::{self, Life};
use super::timeline::Dated;

/// The issue after it has taken `added`, some of the occurrences of `theirs`. The outcome does not depend on
/// how they are split over calls.
pub(crate) fn absorb(ours: Option<&Life>, theirs: &Life, added: &[Dated]) -> Option<Life> {
    let first_seen = added.iter().map(|seen| seen.at).min()?;
    let last = *added.iter().max_by_key(|seen| seen.moment)?;
    let count = added.len() as u64;
    let described = Issue { first_seen, last_seen: last.at, occurrence_count: count, ..theirs.issue.clone() };
    let Some(ours) = ours else {
        return Some(Life { issue: described, latest: last.moment, resolved: theirs.resolved });
    };
    let issue = Issue {
        project: ours.issue.project.clone(),
        service: ours.issue.service.clone(),
        status: ours.issue.status,
        resolved_at: ours.issue.resolved_at,
        first_seen: ours.issue.first_seen.min(first_seen),
        occurrence_count: ours.issue.occurrence_count + count,
        reopened_count: ours.issue.reopened_count,
        debut: ours.issue.debut.clone(),
        notes: lifecycle::joined_notes(&ours.issue, &theirs.issue),
        aliases: BTreeSet::from_iter(
            [&ours.issue, &theirs.issue].into_iter().flat_map(|it| it.aliases.clone()),
        )
        .into_iter()
        .collect(),
        ..if last.moment >= ours.latest { described } else { ours.issue.clone() }
    };
    let mut life = Life { issue, latest: ours.latest.max(last.moment), resolved: ours.resolved };
    match (ours.issue.status, theirs.issue.resolved_at) {
        (IssueStatus::Open, Some(at)) if life.latest <= theirs.resolved => {
            let when = Dated { at, moment: theirs.resolved, is_doubtful: false };
            lifecycle::set_status(&mut life, IssueStatus::Resolved, when);
        }
        (IssueStatus::Resolved, Some(at)) if theirs.resolved > ours.resolved => {
            (life.issue.resolved_at, life.resolved) = (Some(at), theirs.resolved);
        }
        (IssueStatus::Resolved, None) if last.moment > ours.resolved => {
            lifecycle::set_status(&mut life, IssueStatus::Open, last);
        }
        // One host's choice to ignore an issue does not silence it for those who have it open.
        _ => {}
    }
    life.issue.reopened_count = life.issue.reopened_count.max(theirs.issue.reopened_count);
    Some(life)
}
