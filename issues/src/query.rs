//! Questions to the store.

use jiff::Timestamp;
use monitor_model::IssueStatus;

/// The most issues in a page, and the most occurrences in a detail. Larger limits are cut to it.
pub(crate) const MAX_LIMIT: usize = 200;

/// The longest text to search for.
pub(crate) const MAX_TEXT_CHARS: usize = 500;

/// Which issues to list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueQuery {
    /// Any of these. Empty means all but `healthy`.
    pub statuses: Vec<IssueStatus>,
    /// Only this project, whatever its case.
    pub project: Option<String>,
    /// Only this service, whatever its case.
    pub service: Option<String>,
    /// Only those seen on this host, whatever its case. One occurrence must match `host`, `release`,
    /// `environment` and `since` together.
    pub host: Option<String>,
    /// Only those seen in this release, whatever its case.
    pub release: Option<String>,
    /// Only those seen in this environment, whatever its case.
    pub environment: Option<String>,
    /// Only those seen at this time or later.
    pub since: Option<Timestamp>,
    /// Words that must all be part of the id, title, message, project, service, symptom, functions or culprit's
    /// file, whatever their case.
    pub text: Option<String>,
    /// The most to return; 50 by default, and never more than 200.
    pub limit: usize,
}

impl Default for IssueQuery {
    fn default() -> Self {
        Self {
            statuses: Vec::new(),
            project: None,
            service: None,
            host: None,
            release: None,
            environment: None,
            since: None,
            text: None,
            limit: 50,
        }
    }
}
