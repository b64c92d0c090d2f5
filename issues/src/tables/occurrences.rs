//! The tables `occurrences` and `citations`.

use monitor_model::{Issue, IssueStatus, Occurrence};

use super::{Row, Tables, Value, label};
use crate::failure::Failure;
use crate::rules::evidence::Standing;
use crate::rules::timeline::Moment;

/// An occurrence, and what it is stored under.
pub(crate) struct Stored {
    /// The capture's id as a label.
    capture: String,
    pub(super) seq: i64,
    pub(crate) moment: Moment,
    pub(crate) occurrence: Occurrence,
}

impl Stored {
    fn read(row: &Row) -> Result<Self, Failure> {
        Ok(Self {
            occurrence: row.record(0)?,
            capture: row.text(1)?.to_owned(),
            seq: row.integer(2)?,
            moment: row.integer(3)?,
        })
    }
}

impl Tables<'_> {
    pub(crate) fn occurrence_of_capture(&self, capture_id: &str) -> Result<Option<Stored>, Failure> {
        let sql = "SELECT record, capture_id, seq, moment FROM occurrences WHERE capture_id = ?1";
        Ok(self.rows(sql, &[label(capture_id)], Stored::read)?.pop())
    }

    pub(crate) fn latest_occurrences(
        &self,
        issue_id: &str,
        limit: usize,
    ) -> Result<Vec<Occurrence>, Failure> {
        let sql = format!(
            "SELECT record FROM occurrences WHERE issue_id = ?1 ORDER BY moment DESC, seq DESC LIMIT {limit}"
        );
        self.records(&sql, &[issue_id.into()])
    }

    pub(crate) fn add_occurrence(
        &self,
        capture_id: &str,
        occurrence: &Occurrence,
        moment: Moment,
    ) -> Result<(), Failure> {
        self.insert_occurrence(&label(capture_id), occurrence, moment)
    }

    /// An issue's next occurrences, oldest first.
    pub(crate) fn occurrences_after(
        &self,
        issue_id: &str,
        previous: Option<&Stored>,
        limit: usize,
    ) -> Result<Vec<Stored>, Failure> {
        let (moment, seq) = previous.map_or((Moment::MIN, 0), |last| (last.moment, last.seq));
        let sql = format!(
            "SELECT record, capture_id, seq, moment FROM occurrences
             WHERE issue_id = ?1 AND (moment, seq) > (?2, ?3) ORDER BY moment, seq LIMIT {limit}"
        );
        self.rows(&sql, &[issue_id.into(), moment.into(), seq.into()], Stored::read)
    }

    /// Those of another store's occurrences whose capture this one lacks.
    pub(crate) fn not_yet_stored<'a>(&self, batch: &'a [Stored]) -> Result<Vec<&'a Stored>, Failure> {
        let parameters: Vec<_> = (1..=batch.len()).map(|number| format!("?{number}")).collect();
        let sql =
            format!("SELECT capture_id FROM occurrences WHERE capture_id IN ({})", parameters.join(", "));
        let captures: Vec<_> = batch.iter().map(|stored| Value::from(&stored.capture)).collect();
        let known = self.rows(&sql, &captures, |row| row.text(0).map(str::to_owned))?;
        Ok(batch.iter().filter(|stored| !known.contains(&stored.capture)).collect())
    }

    pub(crate) fn copy_occurrence(&self, stored: &Stored, moment: Moment) -> Result<(), Failure> {
        self.insert_occurrence(&Value::from(&stored.capture), &stored.occurrence, moment)
    }

    pub(crate) fn update_evidence(&self, stored: &Stored) -> Result<(), Failure> {
        let capture = Value::from(&stored.capture);
        let values = [capture.clone(), Value::record(&stored.occurrence)?];
        self.execute("UPDATE occurrences SET record = ?2 WHERE capture_id = ?1", &values)?;
        self.save_citations(&capture, &stored.occurrence)
    }

    pub(crate) fn occurrences_citing(&self, tree_hash: &str) -> Result<Vec<Stored>, Failure> {
        let sql = "SELECT record, capture_id, seq, occurrences.moment
                   FROM citations JOIN occurrences USING (seq) WHERE tree_hash = ?1";
        self.rows(sql, &[label(tree_hash)], Stored::read)
    }

    pub(crate) fn issue_citing(&self, tree_hash: &str) -> Result<Option<Issue>, Failure> {
        let sql = "SELECT record FROM issues
                   WHERE id = (SELECT issue_id FROM citations WHERE tree_hash = ?1 ORDER BY seq LIMIT 1)";
        Ok(self.records(sql, &[label(tree_hash)])?.pop())
    }

    /// One for each occurrence that has the bundle as live evidence.
    pub(crate) fn standings(&self, tree_hash: &str) -> Result<Vec<Standing>, Failure> {
        let sql = "SELECT (SELECT status FROM issues WHERE id = cited.issue_id), seq,
                     (SELECT seq FROM citations WHERE issue_id = cited.issue_id AND live = 1
                      ORDER BY moment, seq LIMIT 1),
                     (SELECT seq FROM citations WHERE issue_id = cited.issue_id AND live = 1
                      ORDER BY moment DESC, seq DESC LIMIT 1)
                   FROM citations AS cited WHERE tree_hash = ?1 AND live = 1";
        self.rows(sql, &[label(tree_hash)], |row| {
            let status: IssueStatus = serde_json::from_value(row.text(0)?.into())?;
            let seq = row.integer(1)?;
            Ok(Standing { status, first: seq == row.integer(2)?, latest: seq == row.integer(3)? })
        })
    }

    fn insert_occurrence(
        &self,
        capture: &Value,
        occurrence: &Occurrence,
        moment: Moment,
    ) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO occurrences (issue_id, capture_id, observed_at, moment, record) VALUES (?1, ?2, ?3, ?4, ?5)",
            &[
                (&occurrence.issue_id).into(),
                capture.clone(),
                occurrence.observed_at.into(),
 moment.into(),
                Value::record(occurrence)?,
            ],
        )?;
        self.save_citations(capture, occurrence)?;
        self.count_occurrence(occurrence)
    }

    fn save_citations(&self, capture: &Value, occurrence: &Occurrence) -> Result<(), Failure> {
        for tree_hash in occurrence.evidence.iter().filter_map(|cited| cited.tree_hash.as_ref()) {
            let live = occurrence
                .evidence
                .iter()
                .any(|cited| !cited.expired && cited.tree_hash.as_ref() == Some(tree_hash));
            self.execute(
                "INSERT INTO citations (seq, tree_hash, issue_id, moment, live)
                 SELECT seq, ?2, issue_id, moment, ?3 FROM occurrences WHERE capture_id = ?1
                 ON CONFLICT (tree_hash, seq) DO UPDATE SET live = excluded.live",
                &[capture.clone(), label(tree_hash), i64::from(live).into()],
            )?;
        }
        Ok(())
    }
}
