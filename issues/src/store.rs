//! The store's operations, each one transaction: load, apply the rules, save.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use monitor_model::{Issue, IssueStatus, Novelty};

use crate::database::Database;
use crate::failure::Failure;
use crate::history::empty_buckets;
use crate::outbox::{Change, EventKind};
use crate::query::MAX_TEXT_CHARS;
use crate::rules::grouping::{self, Known};
use crate::rules::{evidence, ids, lifecycle};
use crate::tables::Tables;
use crate::{
    Error, IssueDetail, IssueHistory, IssuePage, IssueQuery, MAX_LIMIT, NewOccurrence, Recorded, StatusChange,
};
use crate::{Server, postgres, sqlite};

/// A connection to the issue store. Any number of them, in any number of processes, can share one store.
///
/// After a connection to PostgreSQL breaks, the next call makes a new one.
#[derive(Debug)]
pub struct Store {
    pub(crate) database: Database,
}

impl Store {
    /// Opens the store, creating or migrating it as needed. A file that is something else is never changed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        sqlite::Database::open(path.as_ref()).map(Self::in_file)
    }

    /// Opens the store if there is one, and creates nothing if there is not.
    pub fn open_existing(path: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        Ok(sqlite::Database::open_existing(path.as_ref())?.map(Self::in_file))
    }

    /// Connects to the store in a PostgreSQL database, creating or migrating its schema as needed.
    pub fn connect(server: &Server) -> Result<Self, Error> {
        postgres::Database::open(server).map(Self::on_server)
    }

    /// Connects, and creates nothing. `None` means that the database answered and has no store yet.
    pub fn connect_existing(server: &Server) -> Result<Option<Self>, Error> {
        Ok(postgres::Database::open_existing(server)?.map(Self::on_server))
    }

    /// Whether an occurrence could be recorded there. A schema that is missing is created and rolled back.
    pub fn check_server(server: &Server) -> Result<(), Error> {
        match Self::connect_existing(server)? {
            Some(store) => store.check_writable(),
            None => postgres::Database::rehearse_creation(server),
        }
    }

    fn in_file(database: sqlite::Database) -> Self {
        Self { database: Database::Sqlite(database) }
    }

    fn on_server(database: postgres::Database) -> Self {
        Self { database: Database::Postgres(Box::new(database)) }
    }

    /// Takes the writers' lock and runs a write that changes no row: what fails here would fail a recording.
    pub fn check_writable(&self) -> Result<(), Error> {
        self.database.write(|tables| tables.touch())
    }

    /// Records an occurrence and updates its issue. A capture that was recorded before changes nothing,
    /// except that its occurrence takes the new evidence if it has no live evidence.
    pub fn record(&self, new: NewOccurrence) -> Result<Recorded, Error> {
        let new = new.checked()?;
        let occurrence_id = ids::of_occurrence(random()?);
        self.database.write(|tables| {
            if let Some(mut stored) = tables.occurrence_of_capture(&new.capture_id)? {
                if evidence::attach(&mut stored.occurrence, &new.evidence) {
                    tables.update_evidence(&stored)?;
                }
                return already_recorded(tables, stored.occurrence);
            }
            let known = known_of(tables, &new)?;
            let joined = grouping::choose(&new, &known);
            let recorded = lifecycle::record(&new, occurrence_id, joined);
            tables.save_issue(&recorded.issue, joined.map(|issue| issue.status))?;
            tables.add_occurrence(&new.capture_id, &recorded.occurrence)?;
            let kind = EventKind::of_novelty(recorded.novelty);
            let change = Change::new(kind, &recorded.occurrence.id, new.observed_at, &recorded.issue);
            tables.add_event(&change, Some(&new.capture_id))?;
            if grouping::is_near_tie(&new) {
                new.fingerprints()
                    .try_for_each(|fingerprint| tables.save_tie(fingerprint, &recorded.issue.id))?;
            }
            Ok(recorded)
        })
    }

    /// The occurrence of a capture, with [`Novelty::AlreadyRecorded`].
    pub fn find_capture(&self, capture_id: &str) -> Result<Option<Recorded>, Error> {
        self.database.read(|tables| {
            tables
                .occurrence_of_capture(capture_id)?
                .map(|stored| already_recorded(tables, stored.occurrence))
                .transpose()
        })
    }

    /// The issues that match, the last seen first.
    pub fn list(&self, query: &IssueQuery) -> Result<IssuePage, Error> {
        if query.text.as_ref().is_some_and(|text| text.chars().count() > MAX_TEXT_CHARS) {
            return Err(Error::TextTooLong);
        }
        self.database.read(|tables| {
            let (issues, total) = tables.list_issues(query, query.limit.min(MAX_LIMIT))?;
            Ok(IssuePage { truncated: total > issues.len() as u64, issues, total })
        })
    }

    /// An issue, by its id or a unique prefix, with or without `ISS-` and in any case.
    pub fn show(&self, id: &str, occurrence_limit: usize) -> Result<IssueDetail, Error> {
        self.database.read(|tables| {
            let issue = find_issue(tables, id)?;
            let occurrences = tables.latest_occurrences(&issue.id, occurrence_limit.min(MAX_LIMIT))?;
            let occurrences_truncated = issue.occurrence_count > occurrences.len() as u64;
            Ok(IssueDetail { issue, occurrences, occurrences_truncated, lease: None, lease_error: None })
        })
    }

    /// Resolves, ignores or reopens an issue, named as for [`show`](Self::show).
    pub fn set_status(&self, id: &str, status: IssueStatus, now: Timestamp) -> Result<StatusChange, Error> {
        let change_id = ids::of_change(random()?);
        self.database.write(|tables| {
            let mut issue = find_issue(tables, id)?;
            let was = issue.status;
            let updated = lifecycle::set_status(&mut issue, status, now);
            if updated {
                tables.save_issue(&issue, Some(was))?;
                tables
                    .add_event(&Change::new(EventKind::of_status(status), &change_id, now, &issue), None)?;
            }
            Ok(StatusChange { updated, issue })
        })
    }

    /// Counts an issue's occurrences in `buckets` equal parts of the `span` that ends at `now`, and all of them
    /// by release, host and environment.
    pub fn history(
        &self,
        id: &str,
        now: Timestamp,
        buckets: usize,
        span: Duration,
    ) -> Result<IssueHistory, Error> {
        self.database
            .read(|tables| tables.history(&find_issue(tables, id)?, empty_buckets(now, buckets, span)))
    }

    /// The [`history`](Self::history) of each of the issues that a list returned, in far fewer round trips.
    pub fn histories(
        &self,
        issues: &[Issue],
        now: Timestamp,
        buckets: usize,
        span: Duration,
    ) -> Result<Vec<IssueHistory>, Error> {
        let buckets = empty_buckets(now, buckets, span);
        self.database
            .read(|tables| issues.iter().map(|issue| tables.history(issue, buckets.clone())).collect())
    }

    /// Whether a bundle is the first or the latest live evidence of an open issue.
    pub fn keeps_evidence(&self, tree_hash: &str) -> Result<bool, Error> {
        self.database.read(|tables| Ok(tables.standings(tree_hash)?.iter().any(evidence::is_kept)))
    }

    /// The issue of the first occurrence to cite a bundle, also after the bundle has expired.
    pub fn issue_of_evidence(&self, tree_hash: &str) -> Result<Option<Issue>, Error> {
        self.database.read(|tables| tables.issue_citing(tree_hash))
    }

    /// Marks every reference to a bundle as expired and returns true: the bundle may now be removed. Returns
    /// false, and changes nothing, if it is the first or the latest live evidence of an open issue.
    pub fn expire_evidence(&self, tree_hash: &str) -> Result<bool, Error> {
        // A kept bundle is asked about again after every run, which should not take the write lock.
        if let Some(answer) = self.database.read(|tables| answer_without_writing(tables, tree_hash))? {
            return Ok(answer);
        }
        self.database.write(|tables| {
            if let Some(answer) = answer_without_writing(tables, tree_hash)? {
                return Ok(answer);
            }
            for mut stored in tables.occurrences_citing(tree_hash)? {
                evidence::expire(&mut stored.occurrence, tree_hash);
                tables.update_evidence(&stored)?;
            }
            Ok(true)
        })
    }
}

fn answer_without_writing(tables: &Tables, tree_hash: &str) -> Result<Option<bool>, Failure> {
    let standings = tables.standings(tree_hash)?;
    Ok(if standings.iter().any(evidence::is_kept) {
        Some(false)
    } else {
        standings.is_empty().then_some(true)
    })
}

fn already_recorded(tables: &Tables, occurrence: monitor_model::Occurrence) -> Result<Recorded, Failure> {
    let issue = tables.issue(&occurrence.issue_id)?;
    let issue = issue.ok_or_else(|| Failure::Damage(format!("the issue of {} is missing", occurrence.id)))?;
    Ok(Recorded { issue, occurrence, novelty: Novelty::AlreadyRecorded })
}

fn known_of(tables: &Tables, new: &NewOccurrence) -> Result<Known, Failure> {
    let mut known = Known::default();
    for fingerprint in new.fingerprints() {
        match tables.issue(&ids::of_issue(fingerprint))? {
            Some(issue) if issue.fingerprint == fingerprint => known.owners.push(issue),
            Some(issue) if fingerprint == new.fingerprint => {
                let reason = format!("another fingerprint already has the id {}", issue.id);
                return Err(Error::InvalidOccurrence { reason }.into());
            }
            _ => {}
        }
        known.tied.extend(tables.issue_of_tie(fingerprint)?);
    }
    Ok(known)
}

fn find_issue(tables: &Tables, typed: &str) -> Result<Issue, Failure> {
    let mut found = ids::starting_with(typed).map_or(Ok(Vec::new()), |range| tables.issues_in(&range, 5))?;
    if found.len() > 1 {
        let matches = found.into_iter().map(|issue| issue.id).collect();
        return Err(Error::Ambiguous { id: typed.to_owned(), matches }.into());
    }
    found.pop().ok_or_else(|| Error::NotFound { id: typed.to_owned() }.into())
}

fn random() -> Result<[u8; 12], Error> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(|cause| Error::InvalidOccurrence {
        reason: format!("there is no randomness for its id: {cause}"),
    })?;
    Ok(bytes)
}
