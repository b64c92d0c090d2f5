//! Which issue an occurrence joins.

use monitor_model::IssueStatus;

use super::lifecycle::Life;
use crate::NewOccurrence;

/// A near tie begins within sampling noise, but ends only when the runner-up falls below this share of the
/// leader. Without that gap, one capture that strays past the noise would split the issue.
const STILL_CLOSE: f64 = 2.0 / 3.0;

/// What the store knows of an occurrence's fingerprint and its rivals'.
#[derive(Default)]
pub(crate) struct Known {
    /// The issues that have one of the fingerprints.
    pub(crate) owners: Vec<Life>,
    /// For each fingerprint that was in a near tie, the issue that its last one joined.
    pub(crate) tied: Vec<Life>,
    /// The issue that the one of its own fingerprint was merged into.
    pub(crate) heir: Option<Life>,
    /// The issue that its likeness was first seen in, and whether it was placed there.
    pub(crate) alike: Option<(Life, bool)>,
}

/// The issue to join, or `None` to open one. The order of the rivals never matters.
pub(crate) fn choose<'a>(new: &NewOccurrence, known: &'a Known) -> Option<&'a Life> {
    let Known { owners, tied, heir, alike } = known;
    let is_placed = new.likeness.as_ref().is_some_and(|likeness| likeness.is_placed);
    // A tie between issues stays where it went before, or it would follow whichever leads by chance.
    let settled = owners.iter().filter(|owner| tied.iter().any(|life| life.issue.id == owner.issue.id));
    // Once the old leader is fixed, the function that tied with it is a new fault and no regression.
    let continued =
        tied.iter().filter(|life| life.issue.status != IssueStatus::Resolved && is_contested(new));
    steadiest(settled)
        .or_else(|| owners.iter().find(|life| life.issue.fingerprint == new.fingerprint))
        .or_else(|| steadiest(owners.iter()))
        .or_else(|| steadiest(continued))
        // A fault with no culprit may be another one, so it neither reopens an issue nor hides in an ignored one.
        .or_else(|| heir.as_ref().filter(|life| life.issue.status == IssueStatus::Open))
        .or_else(|| {
            alike.as_ref().filter(|(_, was_placed)| !(is_placed && *was_placed)).map(|(life, _)| life)
        })
}

/// Whether the store should note, for each of its fingerprints, where this occurrence went.
pub(crate) fn is_near_tie(new: &NewOccurrence) -> bool {
    !new.rival_fingerprints.is_empty()
}

fn is_contested(new: &NewOccurrence) -> bool {
    let close = |leader: f64| new.finding.suspects.iter().any(|next| next.weight >= leader * STILL_CLOSE);
    is_near_tie(new) || new.finding.culprit.as_ref().is_some_and(|culprit| close(culprit.weight))
}

/// Open before ignored before resolved, then the oldest: joining an issue never lowers its rank.
fn steadiest<'a>(lives: impl Iterator<Item = &'a Life>) -> Option<&'a Life> {
    lives.min_by_key(|Life { issue, .. }| {
        let rank = match issue.status {
            IssueStatus::Open => 0,
            IssueStatus::Ignored => 1,
            IssueStatus::Resolved | IssueStatus::Healthy => 2,
        };
        (rank, issue.first_seen, &issue.id)
    })
}
