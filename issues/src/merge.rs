//! Copies one store's history into another.

use monitor_model::IssueStatus;

use crate::failure::Failure;
use crate::outbox::{Change, EventKind};
use crate::rules::lifecycle::Life;
use crate::rules::merging;
use crate::rules::timeline::Dated;
use crate::tables::{Stored, Tables};
use crate::{Error, Store};

/// Other writers wait while a batch is written.
const BATCH: usize = 100;

/// What [`Store::merge`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// The issues that gained occurrences.
    pub issues: u64,
    /// The occurrences that were copied.
    pub occurrences: u64,
    /// Those whose capture was there before.
    pub already_there: u64,
}

impl Store {
    /// Copies the issues and occurrences of `source`, which is only read. They keep their ids, grouping and
    /// order, and an issue that is new here keeps its status. Each capture is copied once, so a merge that
    /// failed part way can simply be repeated.
    ///
    /// The outbox gets an event only for an open issue that is new here, and for a status that changes.
    pub fn merge(&self, source: &Self) -> Result<Merged, Error> {
        let (mut merged, mut after) = (Merged::default(), String::new());
        let theirs = source.database.read(|tables| tables.now(source.clock))?;
        let lead = self.database.write(|tables| tables.advance(self.clock))?.lead_over(&theirs);
        loop {
            // Every id sorts before "~".
            let issues =
                source.database.read(|tables| tables.issues_in(&(after.clone().."~".to_owned()), BATCH))?;
            let Some(last) = issues.last() else { return Ok(merged) };
            after = format!("{} ", last.issue.id);
            issues.into_iter().try_for_each(|life| self.merge_issue(source, life, lead, &mut merged))?;
        }
    }

    /// `lead` turns the moments of `source` into this store's.
    fn merge_issue(
        &self,
        source: &Self,
        mut life: Life,
        lead: i64,
        merged: &mut Merged,
    ) -> Result<(), Error> {
        life.resolved = life.resolved.saturating_add(lead);
        let issue = &life.issue;
        let ties = source.database.read(|tables| tables.ties_of(&issue.id))?;
        let (mut previous, before) = (None, merged.occurrences);
        loop {
            let mut batch = source
                .database
                .read(|tables| tables.occurrences_after(&issue.id, previous.as_ref(), BATCH))?;
            if batch.is_empty() {
                merged.issues += u64::from(merged.occurrences > before);
                return Ok(());
            }
            let copied = self.database.write(|tables| copy(tables, &life, &batch, lead, &ties))?;
            merged.occurrences += copied;
            merged.already_there += batch.len() as u64 - copied;
            previous = batch.pop();
        }
    }
}

fn copy(
    tables: &Tables,
    theirs: &Life,
    batch: &[Stored],
    lead: i64,
    ties: &[String],
) -> Result<u64, Failure> {
    let fresh = tables.not_yet_stored(batch)?;
    let ours = tables.issue(&theirs.issue.id)?;
    if ours.as_ref().is_some_and(|ours| ours.issue.fingerprint != theirs.issue.fingerprint) {
        return Err(Error::id_taken(&theirs.issue.id).into());
    }
    let dated = |stored: &&Stored| Dated {
        at: stored.occurrence.observed_at,
        moment: stored.moment.saturating_add(lead),
        is_doubtful: false,
    };
    let added: Vec<_> = fresh.iter().map(dated).collect();
    let (Some(life), Some(first)) = (merging::absorb(ours.as_ref(), theirs, &added), fresh.first()) else {
        return Ok(0);
    };
    let (issue, was) = (&life.issue, ours.map(|ours| ours.issue.status));
    tables.save_issue(&life, was)?;
    fresh.iter().zip(&added).try_for_each(|(stored, seen)| tables.copy_occurrence(stored, seen.moment))?;
    ties.iter().try_for_each(|fingerprint| tables.offer_tie(fingerprint, &issue.id))?;

    issue.aliases.iter().try_for_each(|alias| tables.save_alias(alias, &issue.id))?;
    let event = match (was, issue.status, issue.resolved_at) {
        (None, IssueStatus::Open, _) => Some((EventKind::Opened, issue.first_seen)),
        (Some(IssueStatus::Resolved), IssueStatus::Open, _) => Some((EventKind::Regressed, issue.last_seen)),
        (Some(IssueStatus::Open), _, Some(resolved_at)) => Some((EventKind::Resolved, resolved_at)),
        _ => None,
    };
    if let Some((kind, at)) = event {
        // An opening gets the key that it had in the source, so a feed that has read both shows it once.
        tables.add_event(&Change::new(kind, &first.occurrence.id, at, issue), None)?;
    }
    Ok(added.len() as u64)
}
