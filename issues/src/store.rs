//! The store's operations, each one transaction: load, apply the rules, save.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use monitor_model::{Issue, IssueDetail, IssueHistory, IssuePage, IssueStatus, Novelty, StatusChange};

use crate::database::Database;
use crate::failure::Failure;
use crate::history::empty_buckets;
use crate::outbox::{Change, EventKind};
use crate::query::{MAX_LIMIT, MAX_TEXT_CHARS};
use crate::rules::grouping::{self, Known};
use crate::rules::lifecycle::{self, Life};
use crate::rules::{evidence, ids};
use crate::tables::Tables;
use crate::{Error, IssueQuery, NewOccurrence, Recorded, Server, postgres, sqlite};

/// A connection to the issue store. Any number of them, in any number of processes, can share one store.
///
/// After a connection to PostgreSQL breaks, the next call makes a new one.
#[derive(Debug)]
pub struct Store {
    pub(crate) database: Database,
    pub(crate) clock: fn() -> Timestamp,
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

    /// Whether an occurrence could be recorded there. Nothing is created or migrated.
    pub fn check_server(server: &Server) -> Result<(), Error> {
        postgres::Database::open_for_check(server)?
            .map_or(Ok(()), |database| Self::on_server(database).check_writable())
    }

    fn in_file(database: sqlite::Database) -> Self {
        Self { database: Database::Sqlite(database), clock: Timestamp::now }
    }

    fn on_server(database: postgres::Database) -> Self {
        Self { database: Database::Postgres(Box::new(database)), clock: Timestamp::now }
    }

    /// Takes `clock` for this host's, which the times that are passed in were read from.
    #[must_use]
    pub fn with_clock(self, clock: fn() -> Timestamp) -> Self {
        Self { clock, ..self }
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
            let seen = tables.advance(self.clock)?.date(new.observed_at);
            let (mut life, occurrence) = lifecycle::record(&new, occurrence_id, seen, joined.cloned());
            let unblamed = unblamed_issue(tables, &new, &life)?;
            unblamed.iter().for_each(|unblamed| lifecycle::take_in(&mut life, unblamed));
            tables.save_issue(&life, joined.map(|life| life.issue.status))?;
            unblamed.iter().try_for_each(|unblamed| tables.move_issue(&unblamed.issue, &life.issue.id))?;
            tables.add_occurrence(&new.capture_id, &occurrence, seen.moment)?;
            let (issue, novelty) = (life.issue, occurrence.novelty);
            if let Some(kind) = EventKind::of_novelty(novelty) {
                tables
                    .add_event(&Change::new(kind, &occurrence.id, seen.at, &issue), Some(&new.capture_id))?;
            }
            new.likeness.iter().try_for_each(|likeness| tables.offer_likeness(likeness, &issue.id))?;
            if grouping::is_near_tie(&new) {
                new.fingerprints().try_for_each(|fingerprint| tables.save_tie(fingerprint, &issue.id))?;
            }
            Ok(Recorded { issue, occurrence, novelty })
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
            let issue = find_issue(tables, id)?.issue;
            let occurrences = tables.latest_occurrences(&issue.id, occurrence_limit.min(MAX_LIMIT))?;
            let occurrences_truncated = issue.occurrence_count > occurrences.len() as u64;
            Ok(IssueDetail { issue, occurrences, occurrences_truncated, lease: None, lease_error: None })
        })
    }

    /// Resolves, ignores or reopens an issue, named as for [`show`](Self::show).
    pub fn set_status(&self, id: &str, status: IssueStatus, now: Timestamp) -> Result<StatusChange, Error> {
        self.set_status_with_note(id, status, None, now)
    }

    /// The same, and keeps `note`, masked, even if the issue had that status already.
    pub fn set_status_with_note(
        &self,
        id: &str,
        status: IssueStatus,
        note: Option<&str>,
        now: Timestamp,
    ) -> Result<StatusChange, Error> {
        let change_id = ids::of_change(random()?);
        self.database.write(|tables| {
            let mut life = find_issue(tables, id)?;
            let (was, when) = (life.issue.status, tables.advance(self.clock)?.date(now));
            let updated = lifecycle::set_status(&mut life, status, when);
            let note = note.map(|text| monitor_model::Note {
                at: when.at,
                status: life.issue.status,
                text: monitor_model::mask(text).into(),
            });
            if updated || note.is_some() {
                life.issue.notes.extend(note);
                tables.save_issue(&life, Some(was))?;
            }
            if updated {
                tables.add_event(
                    &Change::new(EventKind::of_status(status), &change_id, when.at, &life.issue),
                    None,
                )?;
            }
            Ok(StatusChange { updated, issue: life.issue })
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
            .read(|tables| tables.history(&find_issue(tables, id)?.issue, empty_buckets(now, buckets, span)))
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
}

fn already_recorded(tables: &Tables, occurrence: monitor_model::Occurrence) -> Result<Recorded, Failure> {
    let issue = tables.issue(&occurrence.issue_id)?.map(|life| life.issue);
    let issue = issue.ok_or_else(|| Failure::Damage(format!("the issue of {} is missing", occurrence.id)))?;
    Ok(Recorded { issue, occurrence, novelty: Novelty::AlreadyRecorded })
}

fn known_of(tables: &Tables, new: &NewOccurrence) -> Result<Known, Failure> {
    let mut known = Known::default();
    for fingerprint in new.fingerprints() {
        match tables.issue(&ids::of_issue(fingerprint))? {
            Some(life) if life.issue.fingerprint == fingerprint => known.owners.push(life),
            Some(life) if fingerprint == new.fingerprint => {
                return Err(Error::id_taken(&life.issue.id).into());
            }
            _ => {}
        }
        known.tied.extend(tables.issue_of_tie(fingerprint)?);
    }
    if known.owners.is_empty() {
        known.heir = tables.heirs_in(&(new.issue_id()..new.issue_id() + " "), 1)?.pop();
        known.alike =
            new.likeness.as_ref().map_or(Ok(None), |likeness| tables.issue_alike(&likeness.hash))?;
    }
    Ok(known)
}

/// The open issue of the same service and symptom that names no culprit, now that `named` does.
fn unblamed_issue(tables: &Tables, new: &NewOccurrence, named: &Life) -> Result<Option<Life>, Failure> {
    let Some(fingerprint) = &new.unblamed_fingerprint else { return Ok(None) };
    Ok(tables.issue(&ids::of_issue(fingerprint))?.filter(|Life { issue, .. }| {
        (&issue.fingerprint, issue.status) == (fingerprint, IssueStatus::Open) && issue.id != named.issue.id
    }))
}

pub(crate) fn find_issue(tables: &Tables, typed: &str) -> Result<Life, Failure> {
    let range = ids::starting_with(typed).ok_or_else(|| Error::NotFound { id: typed.to_owned() })?;
    let mut found = tables.issues_in(&range, 5)?;
    if found.is_empty() {
        found = tables.heirs_in(&range, 5)?;
    }
    if found.len() > 1 {
        let matches = found.into_iter().map(|life| life.issue.id).collect();
        return Err(Error::Ambiguous { id: typed.to_owned(), matches }.into());
    }
    found.pop().ok_or_else(|| Error::NotFound { id: typed.to_owned() }.into())
}

pub(crate) fn random() -> Result<[u8; 12], Error> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(|cause| Error::InvalidOccurrence {
        reason: format!("there is no randomness for its id: {cause}"),
    })?;
    Ok(bytes)
}
