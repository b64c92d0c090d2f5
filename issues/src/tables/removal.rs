//! Taking an issue or an occurrence out of every table.

use monitor_model::Issue;

use super::{Stored, Tables, Value};
use crate::failure::Failure;

const BATCH: usize = 500;

impl Tables<'_> {
    /// Calls `visit` with each occurrence of an issue, oldest first.
    pub(crate) fn each_occurrence(
        &self,
        issue_id: &str,
        mut visit: impl FnMut(&Stored) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut previous = None;
        loop {
            let mut batch = self.occurrences_after(issue_id, previous.as_ref(), BATCH)?;
            batch.iter().try_for_each(&mut visit)?;
            previous = batch.pop();
            if previous.is_none() {
                return Ok(());
            }
        }
    }

    /// Gives an issue's occurrences and its id to another.
    pub(crate) fn move_issue(&self, issue: &Issue, to: &str) -> Result<(), Failure> {
        self.each_occurrence(&issue.id, |stored| {
            let occurrence = monitor_model::Occurrence { issue_id: to.into(), ..stored.occurrence.clone() };
            let values = [stored.seq.into(), to.into(), Value::record(&occurrence)?];
            self.execute("UPDATE occurrences SET issue_id = ?2, record = ?3 WHERE seq = ?1", &values)?;
            self.execute("UPDATE citations SET issue_id = ?2 WHERE seq = ?1", &values[..2])?;
            self.count_occurrence(&occurrence)
        })?;
        self.delete_issue(issue)?;
        self.save_alias(&issue.id, to)
    }

    pub(crate) fn delete_issue(&self, issue: &Issue) -> Result<(), Failure> {
        let id = [Value::from(&issue.id)];
        self.delete_occurrences("issue_id = ?1", &id)?;
        self.delete_counts(issue)?;
        for table in ["ties", "aliases", "likenesses"] {
            self.execute(&format!("DELETE FROM {table} WHERE issue_id = ?1"), &id)?;
        }
        self.execute("DELETE FROM issues WHERE id = ?1", &id)
    }

    /// Deletes one occurrence, and counts its issue's others anew.
    pub(crate) fn delete_occurrence(&self, stored: &Stored, issue: &Issue) -> Result<(), Failure> {
        self.delete_occurrences("seq = ?1", &[stored.seq.into()])?;
        self.delete_counts(issue)?;
        self.count_issue(issue, issue.status, 1)?;
        self.each_occurrence(&issue.id, |other| self.count_occurrence(&other.occurrence))
    }

    /// The bundles that only this issue cites.
    pub(crate) fn bundles_of(&self, issue_id: &str) -> Result<Vec<String>, Failure> {
        let sql = "SELECT DISTINCT tree_hash FROM citations AS ours
                   WHERE seq IN (SELECT seq FROM occurrences WHERE issue_id = ?1)
                   AND NOT EXISTS (SELECT 1 FROM citations WHERE tree_hash = ours.tree_hash AND issue_id <> ?1)";
        self.rows(sql, &[issue_id.into()], |row| row.text(0).map(str::to_owned))
    }

    pub(crate) fn delete_alerts_of(&self, issue_id: &str) -> Result<(), Failure> {
        self.execute(
            "DELETE FROM alerts WHERE record LIKE ?1",
            &[Value::Text(format!(r#"%"issue_id":"{issue_id}"%"#))],
        )
    }

    fn delete_occurrences(&self, condition: &str, values: &[Value]) -> Result<(), Failure> {
        let chosen = format!("(SELECT seq FROM occurrences WHERE {condition})");
        self.execute(&format!("DELETE FROM events WHERE occurrence IN {chosen}"), values)?;
        self.execute(&format!("DELETE FROM citations WHERE seq IN {chosen}"), values)?;
        self.execute(&format!("DELETE FROM occurrences WHERE {condition}"), values)
    }

    fn delete_counts(&self, issue: &Issue) -> Result<(), Failure> {
        self.count_issue(issue, issue.status, -1)?;
        self.execute("DELETE FROM issue_counts WHERE count = 0", &[])?;
        ["hourly_counts", "sightings", "places"].iter().try_for_each(|table| {
            self.execute(&format!("DELETE FROM {table} WHERE issue_id = ?1"), &[(&issue.id).into()])
        })
    }
}
