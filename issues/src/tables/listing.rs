//! From an [`IssueQuery`] to the issues that match it.

use monitor_model::{Issue, IssueStatus};

use super::{Tables, Value, folded};
use crate::IssueQuery;
use crate::failure::Failure;

impl Tables<'_> {
    /// The newest `limit` issues that match, and how many do.
    pub(crate) fn list_issues(&self, query: &IssueQuery, limit: usize) -> Result<(Vec<Issue>, u64), Failure> {
        let mut values = Values::default();
        let counted = by_identity(query, &mut values);
        let uncounted = by_sighting(query, &mut values) + &by_text(query, &mut values);
        let total = if uncounted.is_empty() {
            format!("SELECT CAST(coalesce(sum(count), 0) AS BIGINT) FROM issue_counts WHERE TRUE{counted}")
        } else {
            format!("SELECT count(*) FROM issues WHERE TRUE{counted}{uncounted}")
        };
        let total = self.number(&total, &values.0)?;
        if total == 0 {
            return Ok((Vec::new(), 0));
        }
        let page = format!(
            "SELECT record FROM issues WHERE TRUE{counted}{uncounted} ORDER BY last_seen DESC, id DESC LIMIT {limit}"
        );
        Ok((self.records(&page, &values.0)?, total))
    }
}

/// What a text search looks through.
pub(super) fn searchable(issue: &Issue) -> String {
    let culprit = issue.culprit.as_ref().map(ToString::to_string);
    let fields =
        [&issue.id, &issue.title, &issue.message, &issue.project, &issue.service, &issue.exception_type];
    let texts: Vec<_> =
        fields.into_iter().chain(&issue.symbols).chain(&culprit).map(String::as_str).collect();
    texts.join("\n").to_lowercase().replace('\0', " ")
}

#[derive(Default)]
struct Values(Vec<Value>);

impl Values {
    /// Returns the parameter that stands for `value`.
    fn bind(&mut self, value: Value) -> String {
        self.0.push(value);
        format!("?{}", self.0.len())
    }

    fn equal(&mut self, labels: &[(&str, &Option<String>)]) -> String {
        let given = labels.iter().filter_map(|(column, name)| Some((column, name.as_deref()?)));
        given.map(|(column, name)| format!(" AND {column} = {}", self.bind(folded(name)))).collect()
    }
}

/// The conditions that `issue_counts` can answer too.
fn by_identity(query: &IssueQuery, values: &mut Values) -> String {
    let mut sql = values.equal(&[("project", &query.project), ("service", &query.service)]);
    let statuses = IssueStatus::ALL.into_iter().filter(|status| query.statuses.contains(status));
    let statuses: Vec<_> = statuses.map(|status| values.bind(status.as_str().into())).collect();
    if !statuses.is_empty() {
        sql += &format!(" AND status IN ({})", statuses.join(", "));
    }
    sql
}

/// One occurrence must meet all of these at once.
fn by_sighting(query: &IssueQuery, values: &mut Values) -> String {
    let place = values.equal(&[
        ("host", &query.host),
        ("release", &query.release),
        ("environment", &query.environment),
    ]);
    let since = query.since.map(|since| format!(" AND last_seen >= {}", values.bind(since.into())));
    let since = since.unwrap_or_default();
    if place.is_empty() {
        return since;
    }
    format!("{since} AND id IN (SELECT issue_id FROM places WHERE TRUE{place}{since})")
}

fn by_text(query: &IssueQuery, values: &mut Values) -> String {
    let text = query.text.as_deref().unwrap_or_default().to_lowercase().replace('\0', " ");
    let contains = |word: &str| {
        let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        format!(" AND words LIKE {} ESCAPE '!'", values.bind(Value::Text(format!("%{literal}%"))))
    };
    text.split_whitespace().map(contains).collect()
}
