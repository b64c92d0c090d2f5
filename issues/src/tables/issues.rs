//! The tables `issues`, `issue_counts` and `ties`.

use std::ops::Range;

use monitor_model::{Issue, IssueStatus};

use super::counts::Facet;
use super::listing::searchable;
use super::{Row, Tables, Value, folded};
use crate::failure::Failure;
use crate::rules::lifecycle::Life;

impl Tables<'_> {
    pub(crate) fn issue(&self, id: &str) -> Result<Option<Life>, Failure> {
        Ok(self.lives("id = ?1", &[id.into()])?.pop())
    }

    pub(crate) fn issues_in(&self, ids: &Range<String>, limit: usize) -> Result<Vec<Life>, Failure> {
        let condition = format!("id >= ?1 AND id < ?2 ORDER BY id LIMIT {limit}");
        self.lives(&condition, &[(&ids.start).into(), (&ids.end).into()])
    }

    pub(super) fn lives(&self, condition: &str, values: &[Value]) -> Result<Vec<Life>, Failure> {
        let read = |row: &Row| {
            Ok(Life { issue: row.record(0)?, latest: row.integer(1)?, resolved: row.integer(2)? })
        };
        self.rows(&format!("SELECT record, latest, resolved FROM issues WHERE {condition}"), values, read)
    }

    /// `was` is the status that is stored: `None` for a new issue.
    pub(crate) fn save_issue(&self, life: &Life, was: Option<IssueStatus>) -> Result<(), Failure> {
        let issue = &life.issue;
        self.execute(
            "INSERT INTO issues (id, status, project, service, last_seen, words, record, latest, resolved)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT (id) DO UPDATE SET status = excluded.status, last_seen = excluded.last_seen,
                 words = excluded.words, record = excluded.record, latest = excluded.latest, resolved = excluded.resolved",
            &[
                (&issue.id).into(),
                issue.status.as_str().into(),
                folded(&issue.project),
                folded(&issue.service),
                issue.last_seen.into(),
                Value::Text(searchable(issue)),
                Value::record(issue)?,
 life.latest.into(),
 life.resolved.into(),
            ],
        )?;
        if was != Some(issue.status) {
            was.map_or(Ok(()), |was| self.count_issue(issue, was, -1))?;
            self.count_issue(issue, issue.status, 1)?;
        }
        Ok(())
    }

    pub(crate) fn issue_of_tie(&self, fingerprint: &str) -> Result<Option<Life>, Failure> {
        Ok(self
            .lives("id = (SELECT issue_id FROM ties WHERE fingerprint = ?1)", &[fingerprint.into()])?
            .pop())
    }

    pub(crate) fn save_tie(&self, fingerprint: &str, issue_id: &str) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO ties (fingerprint, issue_id) VALUES (?1, ?2)
             ON CONFLICT (fingerprint) DO UPDATE SET issue_id = excluded.issue_id",
            &[fingerprint.into(), issue_id.into()],
        )
    }

    /// Saves a tie unless the fingerprint has one.
    pub(crate) fn offer_tie(&self, fingerprint: &str, issue_id: &str) -> Result<(), Failure> {
        let sql = "INSERT INTO ties (fingerprint, issue_id) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.execute(sql, &[fingerprint.into(), issue_id.into()])
    }

    /// The fingerprints whose last near tie went to an issue.
    pub(crate) fn ties_of(&self, issue_id: &str) -> Result<Vec<String>, Failure> {
        let sql = "SELECT fingerprint FROM ties WHERE issue_id = ?1";
        self.rows(sql, &[issue_id.into()], |row| row.text(0).map(str::to_owned))
    }

    /// Among all issues, and under each label that this one was seen with.
    pub(super) fn count_issue(&self, issue: &Issue, status: IssueStatus, change: i64) -> Result<(), Failure> {
        let seen_with = Facet::ALL
            .map(Facet::as_str)
            .map(|facet| format!(" UNION SELECT '{facet}:' || {facet} FROM places WHERE issue_id = ?1"));
        self.execute(
            &add_to_counts(&format!(
                "SELECT label, ?2, ?3, ?4, ?5 FROM (SELECT '' AS label{}) AS labels WHERE TRUE",
                seen_with.concat()
            )),
            &[
                (&issue.id).into(),
                folded(&issue.project),
                folded(&issue.service),
                status.as_str().into(),
                change.into(),
            ],
        )
    }

    /// Counts an issue under a label, unless `places` shows that it has been.
    pub(super) fn count_label(&self, issue_id: &str, facet: Facet, name: Value) -> Result<(), Failure> {
        let facet = facet.as_str();
        let if_new = format!(
            "SELECT '{facet}:' || ?2, project, service, status, 1 FROM issues
             WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM places WHERE issue_id = ?1 AND {facet} = ?2)"
        );
        self.execute(&add_to_counts(&if_new), &[issue_id.into(), name])
    }
}

fn add_to_counts(rows: &str) -> String {
    format!(
        "INSERT INTO issue_counts (label, project, service, status, count) {rows}
         ON CONFLICT (label, project, service, status) DO UPDATE SET count = issue_counts.count + excluded.count"
    )
}
