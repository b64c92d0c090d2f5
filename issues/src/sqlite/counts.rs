//! The running totals behind an issue's history.

use jiff::Timestamp;
use monitor_model::Occurrence;
use rusqlite::params;

use super::{Failure, Tables, nanoseconds};
use crate::Sighting;

const HOUR: i64 = 3_600_000_000_000;

/// A label by which occurrences are counted.
#[derive(Clone, Copy)]
pub(crate) enum Facet {
    Release,
    Host,
    Environment,
}

impl Facet {
    fn as_str(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Host => "host",
            Self::Environment => "environment",
        }
    }
}

impl Tables<'_> {
    pub(super) fn count_occurrence(&self, occurrence: &Occurrence) -> Result<(), Failure> {
        let seen = nanoseconds(occurrence.observed_at);
        self.execute(
            "INSERT INTO hourly_counts (issue_id, hour, count) VALUES (?, ?, 1)
             ON CONFLICT (issue_id, hour) DO UPDATE SET count = count + 1",
            params![occurrence.issue_id, seen.div_euclid(HOUR)],
        )?;
        for (facet, name) in [
            (Facet::Release, occurrence.release.as_ref()),
            (Facet::Host, occurrence.host.as_ref()),
            (Facet::Environment, occurrence.run.as_ref().and_then(|run| run.context.environment.as_ref())),
        ] {
            let Some(name) = name else { continue };
            self.execute(
                "INSERT INTO sightings (issue_id, facet, name, count, first_seen, last_seen)
                 VALUES (?1, ?2, ?3, 1, ?4, ?4)
                 ON CONFLICT (issue_id, facet, name) DO UPDATE
                 SET count = count + 1, first_seen = min(first_seen, ?4), last_seen = max(last_seen, ?4)",
                params![occurrence.issue_id, facet.as_str(), name, seen],
            )?;
        }
        Ok(())
    }

    /// The occurrences after `start`, up to and including `end`. Only the hours at the two ends are counted
    /// row by row.
    pub(crate) fn count_between(
        &self,
        issue_id: &str,
        start: Timestamp,
        end: Timestamp,
    ) -> Result<u64, Failure> {
        let rows = |after: i64, until: i64| {
            let sql = "SELECT count(*) FROM occurrences WHERE issue_id = ? AND observed_at > ? AND observed_at <= ?";
            self.number(sql, params![issue_id, after, until])
        };
        let (start, end) = (nanoseconds(start), nanoseconds(end));
        let whole = start.div_euclid(HOUR) + 1..end.div_euclid(HOUR);
        if whole.is_empty() {
            return rows(start, end);
        }
        let hours = self.number(
            "SELECT coalesce(sum(count), 0) FROM hourly_counts WHERE issue_id = ? AND hour >= ? AND hour < ?",
            params![issue_id, whole.start, whole.end],
        )?;
        Ok(rows(start, whole.start * HOUR - 1)? + hours + rows(whole.end * HOUR - 1, end)?)
    }

    pub(crate) fn sightings(
        &self,
        issue_id: &str,
        facet: Facet,
        limit: usize,
    ) -> Result<Vec<Sighting>, Failure> {
        let sql = format!(
            "SELECT name, count, first_seen, last_seen FROM sightings WHERE issue_id = ? AND facet = ?
             ORDER BY last_seen DESC, name DESC LIMIT {limit}"
        );
        self.rows(&sql, [issue_id, facet.as_str()], |row| {
            let time = |column| -> Result<Timestamp, Failure> {
                Timestamp::from_nanosecond(row.get::<_, i64>(column)?.into())
                    .map_err(|cause| Failure::Damage(cause.to_string()))
            };
            Ok(Sighting { name: row.get(0)?, count: row.get(1)?, first_seen: time(2)?, last_seen: time(3)? })
        })
    }
}
