//! Reading issues, and changing their status.

use std::time::Duration;

use jiff::Timestamp;
use monitor_issues::IssueQuery;
use monitor_model::{Issue, IssueDetail, IssueHistory, IssuePage, IssueStatus, StatusChange};
use serde::Serialize;

use crate::{Engine, Error};

const LONGEST_NOTE: usize = 2000;
const HISTORY_BUCKETS: usize = 14;
const HISTORY_SPAN: Duration = Duration::from_secs(14 * 86_400);

/// An issue, its latest occurrences, and how often and where it was seen.
#[derive(Clone, Debug, Serialize)]
pub struct IssueWithHistory {
    /// The issue and its occurrences.
    #[serde(flatten)]
    pub detail: IssueDetail,
    /// Its counts.
    pub history: IssueHistory,
}

impl Engine {
    /// Issues, newest first.
    pub fn issues(&self, query: &IssueQuery) -> Result<IssuePage, Error> {
        let empty = || IssuePage { issues: Vec::new(), total: 0, truncated: false };
        Ok(self.storage.existing_issues()?.map_or_else(|| Ok(empty()), |store| store.list(query))?)
    }

    /// An issue by its id or a unique prefix, with its latest occurrences and who has claimed it.
    pub fn issue(&self, id: &str, occurrence_limit: usize) -> Result<IssueDetail, Error> {
        let mut detail = self.storage.issues_holding(id)?.show(id, occurrence_limit)?;
        match self.lease_on(&detail.issue.id) {
            Ok(lease) => detail.lease = lease,
            Err(error) => detail.lease_error = Some(error.to_string()),
        }
        Ok(detail)
    }

    /// The same, with its history.
    pub fn issue_with_history(&self, id: &str, occurrence_limit: usize) -> Result<IssueWithHistory, Error> {
        let detail = self.issue(id, occurrence_limit)?;
        let history = self.issue_histories(std::slice::from_ref(&detail.issue))?.pop();
        let history = history.ok_or_else(|| monitor_issues::Error::NotFound { id: id.into() })?;
        Ok(IssueWithHistory { detail, history })
    }

    /// Each issue's occurrences by day over two weeks, and by release, host and environment.
    pub fn issue_histories(&self, issues: &[Issue]) -> Result<Vec<IssueHistory>, Error> {
        let Some(first) = issues.first() else { return Ok(Vec::new()) };
        let (store, now) = (self.storage.issues_holding(&first.id)?, Timestamp::now());
        Ok(store.histories(issues, now, HISTORY_BUCKETS, HISTORY_SPAN)?)
    }

    /// Resolves, ignores or reopens an issue, and keeps the note that says why.
    pub fn set_issue_status(
        &self,
        id: &str,
        status: IssueStatus,
        note: Option<&str>,
    ) -> Result<StatusChange, Error> {
        let note = note.map(str::trim).filter(|text| !text.is_empty());
        if note.is_some_and(|text| text.chars().count() > LONGEST_NOTE) {
            let message =
                format!("the note is over {LONGEST_NOTE} characters, and nothing was changed; shorten it");
            return Err(Error::InvalidArgument(message));
        }
        drop(self.storage.issues_holding(id)?);
        let change = self.storage.issues()?.set_status_with_note(id, status, note, Timestamp::now())?;
        self.relay_issues();
        Ok(change)
    }
}
