//! Deleting what a user wants gone.

use monitor_model::Issue;

use crate::database::Database;
use crate::failure::Failure;
use crate::outbox::Change;
use crate::rules::{ids, lifecycle};
use crate::store::{find_issue, random};
use crate::tables::{Stored, Tables};
use crate::{Error, Store};

/// What a deletion took.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Deleted {
    /// The ids of the issues, with those that had been merged into them.
    pub issues: Vec<String>,
    /// How many occurrences.
    pub occurrences: u64,
}

impl Store {
    /// An issue, named as for [`show`](Self::show), and the tree hashes of the bundles that no other cites.
    pub fn issue_and_bundles(&self, id: &str) -> Result<(Issue, Vec<String>), Error> {
        self.database.read(|tables| {
            let issue = find_issue(tables, id)?.issue;
            tables.bundles_of(&issue.id).map(|bundles| (issue, bundles))
        })
    }

    /// Deletes an issue and its occurrences. The outbox tells every feed to do the same.
    pub fn delete_issue(&self, id: &str) -> Result<Deleted, Error> {
        let cause = ids::of_change(random()?);
        self.database.write(|tables| self.delete_whole(tables, &cause, &find_issue(tables, id)?.issue))
    }

    /// Deletes the occurrences that cite a bundle, and an issue that has no other.
    pub fn delete_citing(&self, tree_hash: &str) -> Result<Deleted, Error> {
        self.database.write(|tables| {
            let mut all = Deleted::default();
            for stored in tables.occurrences_citing(tree_hash)? {
                all.issues.extend(self.delete_one(tables, &stored)?.issues);
                all.occurrences += 1;
            }
            Ok(all)
        })
    }

    /// Deletes the alerts that led to an issue.
    pub fn delete_alerts_of(&self, issue_id: &str) -> Result<(), Error> {
        self.database.write(|tables| tables.delete_alerts_of(issue_id))
    }

    /// Leaves none of the bytes of what was deleted in the store's files. A server's files are its own affair.
    pub fn scrub(&self) -> Result<(), Error> {
        match &self.database {
            Database::Sqlite(database) => database.scrub(),
            Database::Postgres(_) => Ok(()),
        }
    }

    fn delete_whole(&self, tables: &Tables, cause: &str, issue: &Issue) -> Result<Deleted, Failure> {
        let mut issue = issue.clone();
        // An id that was merged away can have opened an issue of its own again.
        for alias in std::mem::take(&mut issue.aliases) {
            issue.aliases.extend(tables.issue(&alias)?.is_none().then_some(alias));
        }
        // First, so that no cursor is given out twice.
        tables.add_deletion(&Change::deletion(cause, (self.clock)(), &issue, None))?;
        tables.delete_issue(&issue)?;
        Ok(Deleted { issues: [vec![issue.id], issue.aliases].concat(), occurrences: issue.occurrence_count })
    }

    fn delete_one(&self, tables: &Tables, gone: &Stored) -> Result<Deleted, Failure> {
        let (id, mut life) = (&gone.occurrence.id, find_issue(tables, &gone.occurrence.issue_id)?);
        if life.issue.occurrence_count <= 1 {
            return self.delete_whole(tables, id, &life.issue);
        }
        tables.add_deletion(&Change::deletion(id, (self.clock)(), &life.issue, Some(id)))?;
        tables.delete_occurrence(gone, &life.issue)?;
        let (issue_id, status) = (life.issue.id.clone(), life.issue.status);
        let issue = &mut life.issue;
        (issue.occurrence_count, issue.first_seen, issue.culprit) = (0, jiff::Timestamp::MAX, None);
        tables.each_occurrence(&issue_id, |Stored { occurrence, moment, .. }| {
            issue.occurrence_count += 1;
            issue.first_seen = issue.first_seen.min(occurrence.observed_at);
            (issue.last_seen, life.latest) = (occurrence.observed_at, *moment);
            if issue.culprit.is_none() || occurrence.finding.as_ref().is_some_and(|it| it.culprit.is_some()) {
                lifecycle::describe(issue, occurrence);
                issue.title.clone_from(&occurrence.title);
            }
            Ok(())
        })?;
        tables.save_issue(&life, Some(status)).map(|()| Deleted::default())
    }
}
