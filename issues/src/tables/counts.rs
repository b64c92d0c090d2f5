//! The running totals behind an issue's history, and the table `places`.

use jiff::Timestamp;
use monitor_model::{Bucket, Issue, IssueHistory, Occurrence, Sighting};

use super::{Row, Statement, Tables, Value, folded, label, nanoseconds};
use crate::failure::Failure;
use crate::history::MAX_SIGHTINGS;

const HOUR: i64 = 3_600_000_000_000;

/// A label by which occurrences are counted.
#[derive(Clone, Copy)]
pub(super) enum Facet {
    Release,
    Host,
    Environment,
}

impl Facet {
    pub(super) const ALL: [Self; 3] = [Self::Release, Self::Host, Self::Environment];

    /// Also its column in `places`.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Release => "release",
            Self::Host => "host",
            Self::Environment => "environment",
        }
    }

    fn of(self, occurrence: &Occurrence) -> Option<&str> {
        match self {
            Self::Release => occurrence.release.as_deref(),
            Self::Host => occurrence.host.as_deref(),
            Self::Environment => occurrence.run.as_ref()?.context.environment.as_deref(),
        }
    }
}

impl Tables<'_> {
    pub(super) fn count_occurrence(&self, occurrence: &Occurrence) -> Result<(), Failure> {
        let (issue_id, seen) = (&occurrence.issue_id, nanoseconds(occurrence.observed_at));
        self.execute(
            "INSERT INTO hourly_counts (issue_id, hour, count) VALUES (?1, ?2, 1)
             ON CONFLICT (issue_id, hour) DO UPDATE SET count = hourly_counts.count + 1",
            &[issue_id.into(), seen.div_euclid(HOUR).into()],
        )?;
        for facet in Facet::ALL {
            self.count_label(issue_id, facet, folded(facet.of(occurrence).unwrap_or_default()))?;
            let Some(name) = facet.of(occurrence) else { continue };
            self.execute(
                "INSERT INTO sightings (issue_id, facet, name, count, first_seen, last_seen)
                 VALUES (?1, ?2, ?3, 1, ?4, ?4)
                 ON CONFLICT (issue_id, facet, name) DO UPDATE SET count = sightings.count + 1,
                     first_seen = CASE WHEN ?4 < sightings.first_seen THEN ?4 ELSE sightings.first_seen END,
                     last_seen = CASE WHEN ?4 > sightings.last_seen THEN ?4 ELSE sightings.last_seen END",
                &[issue_id.into(), facet.as_str().into(), label(name), seen.into()],
            )?;
        }
        let [release, host, environment] =
            Facet::ALL.map(|facet| folded(facet.of(occurrence).unwrap_or_default()));
        self.execute(
            "INSERT INTO places (issue_id, host, release, environment, last_seen) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT (issue_id, host, release, environment) DO UPDATE SET last_seen = ?5
             WHERE places.last_seen < ?5",
            &[issue_id.into(), host, release, environment, seen.into()],
        )
    }

    /// Counts the issue's occurrences in each of `buckets`, and by each facet.
    pub(crate) fn history(&self, issue: &Issue, mut buckets: Vec<Bucket>) -> Result<IssueHistory, Failure> {
        // `last_seen` is no such bound: a clock that was ahead may have dated an earlier occurrence after it.
        let counted: Vec<_> = buckets.iter_mut().filter(|bucket| bucket.end >= issue.first_seen).collect();
        let counts = counted.iter().map(|bucket| count_between(&issue.id, bucket.start, bucket.end));
        let queries = Facet::ALL.map(|facet| sightings(&issue.id, facet)).into_iter().chain(counts);
        let mut answers = self.0.query_each(queries.collect())?.into_iter();

        let mut history = IssueHistory::default();
        let lists = [&mut history.releases, &mut history.hosts, &mut history.environments];
        for (list, rows) in lists.into_iter().zip(&mut answers) {
            history.truncated |= rows.len() > MAX_SIGHTINGS;
            *list = rows.iter().take(MAX_SIGHTINGS).map(sighting).collect::<Result<_, _>>()?;
        }
        for (bucket, row) in counted.into_iter().zip(answers.flatten()) {
            bucket.count = row.count(0)?;
        }
        Ok(IssueHistory { buckets, ..history })
    }
}

/// The occurrences after `start`, up to and including `end`. Only the hours at the two ends are counted row by row.
fn count_between(issue_id: &str, start: Timestamp, end: Timestamp) -> Statement {
    let rows = |after: &str, until: &str| {
        format!(
            "(SELECT count(*) FROM occurrences
              WHERE issue_id = ?1 AND observed_at > {after} AND observed_at <= {until})"
        )
    };
    let (start, end) = (nanoseconds(start), nanoseconds(end));
    let whole = start.div_euclid(HOUR) + 1..end.div_euclid(HOUR);
    let mut values = vec![issue_id.into(), start.into(), end.into()];
    if whole.is_empty() {
        return (format!("SELECT {}", rows("?2", "?3")), values);
    }
    values.extend([whole.start * HOUR - 1, whole.end * HOUR - 1, whole.start, whole.end].map(Value::from));
    let sql = format!(
        "SELECT {} + {} + CAST(coalesce(sum(count), 0) AS BIGINT) FROM hourly_counts
         WHERE issue_id = ?1 AND hour >= ?6 AND hour < ?7",
        rows("?2", "?4"),
        rows("?5", "?3"),
    );
    (sql, values)
}

/// One more than are shown, to tell whether there are more.
fn sightings(issue_id: &str, facet: Facet) -> Statement {
    let sql = format!(
        "SELECT name, count, first_seen, last_seen FROM sightings WHERE issue_id = ?1 AND facet = ?2
         ORDER BY last_seen DESC, name DESC LIMIT {}",
        MAX_SIGHTINGS + 1
    );
    (sql, vec![issue_id.into(), facet.as_str().into()])
}

fn sighting(row: &Row) -> Result<Sighting, Failure> {
    let name = row.text(0)?.to_owned();
    Ok(Sighting { name, count: row.count(1)?, first_seen: row.time(2)?, last_seen: row.time(3)? })
}
