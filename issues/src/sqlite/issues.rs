//! The tables `issues` and `ties`.

use std::ops::Range;

use monitor_model::{Issue, IssueStatus};
use rusqlite::{params, params_from_iter};

use super::{Failure, Tables, nanoseconds};
use crate::IssueQuery;

impl Tables<'_> {
    pub(crate) fn issue(&self, id: &str) -> Result<Option<Issue>, Failure> {
        Ok(self.records("SELECT record FROM issues WHERE id = ?", [id])?.pop())
    }

    pub(crate) fn issues_in(&self, ids: &Range<String>, limit: usize) -> Result<Vec<Issue>, Failure> {
        let sql = format!("SELECT record FROM issues WHERE id >= ? AND id < ? ORDER BY id LIMIT {limit}");
        self.records(&sql, [&ids.start, &ids.end])
    }

    /// The newest `limit` issues that match, and how many do.
    pub(crate) fn list_issues(&self, query: &IssueQuery, limit: usize) -> Result<(Vec<Issue>, u64), Failure> {
        let (mut filter, mut values) = (String::from("TRUE"), Vec::new());
        for (column, value) in [("project", &query.project), ("service", &query.service)] {
            if let Some(value) = value {
                filter += &format!(" AND {column} = ?");
                values.push(value.as_str());
            }
        }
        let statuses: Vec<_> =
            IssueStatus::ALL.into_iter().filter(|one| query.statuses.contains(one)).collect();
        if !statuses.is_empty() {
            filter += &format!(" AND status IN ({})", vec!["?"; statuses.len()].join(", "));
            values.extend(statuses.into_iter().map(|status| status.as_str()));
        }
        let page = format!(
            "SELECT record FROM issues WHERE {filter} ORDER BY last_seen DESC, id DESC LIMIT {limit}"
        );
        let total = format!("SELECT coalesce(sum(count), 0) FROM issue_counts WHERE {filter}");
        Ok((self.records(&page, params_from_iter(&values))?, self.number(&total, params_from_iter(&values))?))
    }

    pub(crate) fn save_issue(&self, issue: &Issue) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO issues (id, status, project, service, last_seen, record) VALUES (?, ?, ?, ?, ?, ?)
             ON CONFLICT (id) DO UPDATE
             SET status = excluded.status, last_seen = excluded.last_seen, record = excluded.record",
            params![
                issue.id,
                issue.status.as_str(),
                issue.project,
                issue.service,
                nanoseconds(issue.last_seen),
                serde_json::to_string(issue)?,
            ],
        )
    }

    pub(crate) fn issue_of_tie(&self, fingerprint: &str) -> Result<Option<Issue>, Failure> {
        let sql = "SELECT record FROM ties JOIN issues ON issues.id = ties.issue_id WHERE fingerprint = ?";
        Ok(self.records(sql, [fingerprint])?.pop())
    }

    pub(crate) fn save_tie(&self, fingerprint: &str, issue_id: &str) -> Result<(), Failure> {
        self.execute(
            "INSERT INTO ties (fingerprint, issue_id) VALUES (?, ?)
             ON CONFLICT (fingerprint) DO UPDATE SET issue_id = excluded.issue_id",
            [fingerprint, issue_id],
        )
    }
}
