//! Questions to the store.

use monitor_model::IssueStatus;

/// The most issues in a page, and the most occurrences in a detail. Larger limits are cut to it.
pub const MAX_LIMIT: usize = 200;

/// Which issues to list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IssueQuery {
    /// Any of these. Empty means all.
    pub statuses: Vec<IssueStatus>,
    /// Only this project, whatever its case.
    pub project: Option<String>,
    /// Only this service, whatever its case.
    pub service: Option<String>,
    /// The most to return; 50 by default.
    pub limit: usize,
}

impl Default for IssueQuery {
    fn default() -> Self {
        Self { statuses: Vec::new(), project: None, service: None, limit: 50 }
    }
}
