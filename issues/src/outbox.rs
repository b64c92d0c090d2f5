//! The log of what happened to issues, written in the transaction that made it happen.
//!
//! Both databases let in one writer at a time, from before it takes a cursor until its commit is visible. So
//! events appear in the order of their cursors, and none can turn up behind a reader.

use jiff::Timestamp;
use monitor_model::{Finding, Issue, IssueStatus, Novelty, Occurrence};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Store};

/// The most events that one call returns. Larger limits are cut to it.
const MAX_EVENTS: usize = 1_000;

/// What happened to an issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// It was seen for the first time.
    Opened,
    /// It was seen again, and its status stayed.
    Recurred,
    /// It was seen after it had been resolved.
    Regressed,
    /// A user resolved it.
    Resolved,
    /// A user reopened it.
    Reopened,
    /// A user chose to ignore it.
    Ignored,
    /// A user deleted it, or one occurrence. Of the issue, the event has only the ids.
    Deleted,
}

impl EventKind {
    /// The name that JSON uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::Recurred => "recurred",
            Self::Regressed => "regressed",
            Self::Resolved => "resolved",
            Self::Reopened => "reopened",
            Self::Ignored => "ignored",
            Self::Deleted => "deleted",
        }
    }

    pub(crate) fn of_novelty(novelty: Novelty) -> Option<Self> {
        match novelty {
            Novelty::New => Some(Self::Opened),
            Novelty::Regressed => Some(Self::Regressed),
            Novelty::Recurred => Some(Self::Recurred),
            Novelty::AlreadyRecorded | Novelty::Healthy => None,
        }
    }

    pub(crate) fn of_status(status: IssueStatus) -> Self {
        match status {
            IssueStatus::Open => Self::Reopened,
            IssueStatus::Resolved => Self::Resolved,
            IssueStatus::Ignored | IssueStatus::Healthy => Self::Ignored,
        }
    }
}

/// One change of an issue.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct IssueEvent {
    /// Its place in this store's log, for [`Store::events_after`]. Cursors rise, with gaps.
    pub cursor: u64,
    /// Names this event among those of all stores. Deduplicate on it.
    pub key: String,
    /// What happened.
    pub kind: EventKind,
    /// When the occurrence was observed, or the status set.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// The issue as the change left it.
    pub issue: Issue,
    /// The occurrence that made the change. For a user's change, the latest one at the time. For a deletion,
    /// the one that went, or `None` if the whole issue did.
    pub occurrence_id: Option<String>,
    /// The machine that this occurrence was seen on.
    pub host: Option<String>,
    /// What it found.
    pub finding: Option<Finding>,
    /// Its bundle, unless it has none or that has expired.
    pub evidence_uri: Option<String>,
}

/// What is stored of an event. The rest is read from its occurrence.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    key: String,
    kind: EventKind,
    at: Timestamp,
    pub(crate) issue: Issue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    deleted_occurrence: Option<String>,
}

impl Change {
    /// `cause` is a random id: the occurrence's, or one made for a user's change.
    pub(crate) fn new(kind: EventKind, cause: &str, at: Timestamp, issue: &Issue) -> Self {
        Self {
            key: format!("{cause}:{}", kind.as_str()),
            kind,
            at,
            issue: issue.clone(),
            deleted_occurrence: None,
        }
    }

    /// All that stays of an issue or an occurrence: enough for every feed to delete it too.
    pub(crate) fn deletion(cause: &str, at: Timestamp, issue: &Issue, occurrence: Option<&str>) -> Self {
        let none = String::new;
        let bare = Issue {
            project: none(),
            service: none(),
            title: none(),
            message: none(),
            symbols: Vec::new(),
            culprit: None,
            fingerprint: none(),
            debut: None,
            ..issue.clone()
        };
        Self {
            deleted_occurrence: occurrence.map(String::from),
            ..Self::new(EventKind::Deleted, cause, at, &bare)
        }
    }
}

impl IssueEvent {
    pub(crate) fn new(cursor: u64, change: Change, occurrence: Option<Occurrence>) -> Self {
        let Change { key, kind, at, issue, deleted_occurrence } = change;
        let (occurrence_id, host, finding, evidence) = match occurrence {
            Some(Occurrence { id, host, finding, evidence, .. }) => (Some(id), host, finding, evidence),
            None => (deleted_occurrence, None, None, Vec::new()),
        };
        let evidence_uri = evidence.into_iter().find(|cited| !cited.expired).map(|cited| cited.uri);
        Self { cursor, key, kind, at, issue, occurrence_id, host, finding, evidence_uri }
    }
}

impl Store {
    /// The first `limit` events after `cursor`, in order; 0 is before them all. Reading changes nothing, so any
    /// number of readers can each keep a cursor.
    pub fn events_after(&self, cursor: u64, limit: usize) -> Result<Vec<IssueEvent>, Error> {
        let cursor = i64::try_from(cursor).unwrap_or(i64::MAX);
        self.database.read(|tables| tables.events_after(cursor, limit.min(MAX_EVENTS)))
    }

    /// The cursor of the latest event, or 0. A reader whose own is higher has a store restored from a backup.
    pub fn last_cursor(&self) -> Result<u64, Error> {
        self.database.read(|tables| tables.last_cursor())
    }

    /// 32 hex digits, drawn when the store was created. A cursor means something only together with them.
    pub fn store_id(&self) -> Result<String, Error> {
        self.database.read(|tables| tables.store_id())
    }
}
