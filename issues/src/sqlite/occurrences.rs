//! The tables `occurrences` and `citations`.

use monitor_model::{Issue, IssueStatus, Occurrence};
use rusqlite::{Params, params};

use super::{Failure, Tables, nanoseconds, record};
use crate::rules::evidence::Standing;

/// Where an occurrence is stored.
#[derive(Clone, Copy)]
pub(crate) struct Key(i64);

impl Tables<'_> {
    pub(crate) fn occurrence_of_capture(
        &self,
        capture_id: &str,
    ) -> Result<Option<(Key, Occurrence)>, Failure> {
        Ok(self.keyed("SELECT record, seq FROM occurrences WHERE capture_id = ?", [capture_id])?.pop())
    }

    pub(crate) fn latest_occurrences(
        &self,
        issue_id: &str,
        limit: usize,
    ) -> Result<Vec<Occurrence>, Failure> {
        let sql = format!(
            "SELECT record FROM occurrences WHERE issue_id = ? ORDER BY observed_at DESC, seq DESC LIMIT {limit}"
        );
        self.records(&sql, [issue_id])
    }

    pub(crate) fn add_occurrence(&self, capture_id: &str, occurrence: &Occurrence) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO occurrences (issue_id, capture_id, observed_at, record) VALUES (?, ?, ?, ?)",
            params![
                occurrence.issue_id,
                capture_id,
                nanoseconds(occurrence.observed_at),
                serde_json::to_string(occurrence)?,
            ],
        )?;
        self.save_citations(Key(self.0.last_insert_rowid()), occurrence)?;
        self.count_occurrence(occurrence)
    }

    pub(crate) fn update_evidence(&self, key: Key, occurrence: &Occurrence) -> Result<(), Failure> {
        let record = serde_json::to_string(occurrence)?;
        self.execute("UPDATE occurrences SET record = ? WHERE seq = ?", params![record, key.0])?;
        self.save_citations(key, occurrence)
    }

    pub(crate) fn occurrences_citing(&self, tree_hash: &str) -> Result<Vec<(Key, Occurrence)>, Failure> {
        self.keyed(
            "SELECT record, seq FROM citations JOIN occurrences USING (seq) WHERE tree_hash = ?",
            [tree_hash],
        )
    }

    pub(crate) fn issue_citing(&self, tree_hash: &str) -> Result<Option<Issue>, Failure> {
        let sql = "SELECT record FROM citations JOIN issues ON issues.id = citations.issue_id
                   WHERE tree_hash = ? ORDER BY seq LIMIT 1";
        Ok(self.records(sql, [tree_hash])?.pop())
    }

    /// One for each occurrence that has the bundle as live evidence.
    pub(crate) fn standings(&self, tree_hash: &str) -> Result<Vec<Standing>, Failure> {
        let sql = "SELECT status,
                     seq = (SELECT seq FROM citations WHERE issue_id = cited.issue_id AND live = 1
                            ORDER BY observed_at, seq LIMIT 1),
                     seq = (SELECT seq FROM citations WHERE issue_id = cited.issue_id AND live = 1
                            ORDER BY observed_at DESC, seq DESC LIMIT 1)
                   FROM citations AS cited JOIN issues ON issues.id = cited.issue_id
                   WHERE tree_hash = ? AND live = 1";
        self.rows(sql, [tree_hash], |row| {
            let status: IssueStatus = serde_json::from_value(row.get::<_, String>(0)?.into())?;
            Ok(Standing { status, first: row.get(1)?, latest: row.get(2)? })
        })
    }

    fn save_citations(&self, key: Key, occurrence: &Occurrence) -> Result<(), Failure> {
        for tree_hash in occurrence.evidence.iter().filter_map(|cited| cited.tree_hash.as_ref()) {
            let live = occurrence
                .evidence
                .iter()
                .any(|cited| !cited.expired && cited.tree_hash.as_ref() == Some(tree_hash));
            self.execute(
                "INSERT INTO citations (seq, tree_hash, issue_id, observed_at, live) VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT (tree_hash, seq) DO UPDATE SET live = excluded.live",
                params![key.0, tree_hash, occurrence.issue_id, nanoseconds(occurrence.observed_at), live],
            )?;
        }
        Ok(())
    }

    fn keyed(&self, sql: &str, params: impl Params) -> Result<Vec<(Key, Occurrence)>, Failure> {
        self.rows(sql, params, |row| Ok((Key(row.get(1)?), record(row)?)))
    }
}
