//! The table `events`.

use monitor_model::Occurrence;

use super::{Tables, Value};
use crate::failure::Failure;
use crate::outbox::{Change, IssueEvent};

const NO_OCCURRENCE: i64 = 0;

impl Tables<'_> {
    pub(crate) fn add_deletion(&self, change: &Change) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO events (record, occurrence) VALUES (?1, ?2)",
            &[Value::record(change)?, NO_OCCURRENCE.into()],
        )
    }

    /// The event refers to the occurrence of `capture_id`, or else to the latest of its issue.
    pub(crate) fn add_event(&self, change: &Change, capture_id: Option<&str>) -> Result<(), Failure> {
        let (occurrence, value) = match capture_id {
            Some(capture_id) => ("capture_id = ?2", super::label(capture_id)),
            None => ("issue_id = ?2 ORDER BY moment DESC, seq DESC LIMIT 1", (&change.issue.id).into()),
        };
        self.execute(
            &format!(
                "INSERT INTO events (record, occurrence) VALUES (?1, (SELECT seq FROM occurrences WHERE {occurrence}))"
            ),
            &[Value::record(change)?, value],
        )
    }

    pub(crate) fn events_after(&self, cursor: i64, limit: usize) -> Result<Vec<IssueEvent>, Failure> {
        let sql = format!(
            "SELECT seq, record, (SELECT record FROM occurrences WHERE occurrences.seq = events.occurrence), occurrence
             FROM events WHERE seq > ?1 ORDER BY seq LIMIT {limit}"
        );
        self.rows(&sql, &[cursor.into()], |row| {
            let occurrence =
                (row.integer(3)? != NO_OCCURRENCE).then(|| row.record::<Occurrence>(2)).transpose()?;
            Ok(IssueEvent::new(row.count(0)?, row.record(1)?, occurrence))
        })
    }

    pub(crate) fn last_cursor(&self) -> Result<u64, Failure> {
        self.number("SELECT coalesce(max(seq), 0) FROM events", &[])
    }
}
