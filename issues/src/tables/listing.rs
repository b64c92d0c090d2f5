//! From an [`IssueQuery`] to the issues that match it.

use monitor_model::{Issue, IssueStatus};

use super::{Dialect, Statement, Tables, Value, folded};
use crate::IssueQuery;
use crate::failure::Failure;

/// From this many matches on, walking the issues by time finds a page sooner than sorting all of them does.
const MANY: u64 = 1_000;
/// The index of words holds every run of this many characters, so it cannot find a shorter word.
const INDEXED_CHARS: usize = 3;

impl Tables<'_> {
    /// The newest `limit` issues that match, and how many do.
    pub(crate) fn list_issues(&self, query: &IssueQuery, limit: usize) -> Result<(Vec<Issue>, u64), Failure> {
        let has_index = self.0.dialect() == Dialect::Sqlite;
        let (sql, values) =
            running_total(query).unwrap_or_else(|| matching("count(*)", query, false, has_index));
        let total = self.number(&sql, &values)?;
        if total == 0 {
            return Ok((Vec::new(), 0));
        }
        let (sql, values) = matching("record", query, total >= MANY, has_index);
        // The sum keeps the planner, which cannot tell how rare a word is, from walking every issue by time.
        let time = if query.text.is_some() && total < MANY { "last_seen + 0" } else { "last_seen" };
        Ok((self.records(&format!("{sql} ORDER BY {time} DESC, id DESC LIMIT {limit}"), &values)?, total))
    }
}

/// How many issues match, where `issue_counts` knows.
fn running_total(query: &IssueQuery) -> Option<Statement> {
    let mut values = Values::default();
    let mut labels = place_of(query).into_iter().filter_map(|(facet, name)| Some((facet, name.as_deref()?)));
    let label = labels
        .next()
        .map_or("''".to_owned(), |(facet, name)| format!("'{facet}:' || {}", values.bind(folded(name))));
    let identity = by_identity(query, &mut values);
    let sql = format!(
        "SELECT CAST(coalesce(sum(count), 0) AS BIGINT) FROM issue_counts WHERE label = {label}{identity}"
    );
    (labels.next().is_none() && query.since.is_none() && query.text.is_none()).then_some((sql, values.0))
}

fn matching(column: &str, query: &IssueQuery, are_many: bool, has_index: bool) -> Statement {
    let mut values = Values::default();
    let conditions = [
        by_identity(query, &mut values),
        by_sighting(query, are_many, &mut values),
        by_text(query, has_index && !are_many, &mut values),
    ];
    (format!("SELECT {column} FROM issues WHERE TRUE{}", conditions.concat()), values.0)
}

fn place_of(query: &IssueQuery) -> [(&str, &Option<String>); 3] {
    [("host", &query.host), ("release", &query.release), ("environment", &query.environment)]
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
    sql += &match statuses.is_empty() {
        true => " AND status <> 'healthy'".to_owned(),
        false => format!(" AND status IN ({})", statuses.join(", ")),
    };
    sql
}

/// One occurrence must meet all of these at once.
fn by_sighting(query: &IssueQuery, are_many: bool, values: &mut Values) -> String {
    let place = values.equal(&place_of(query));
    let since = query.since.map(|since| format!(" AND last_seen >= {}", values.bind(since.into())));
    let since = since.unwrap_or_default();
    match (place.is_empty(), are_many) {
        (true, _) => since,
        // A scalar subquery, which neither database turns into a join that starts from `places`.
        (_, true) => format!(
            "{since} AND (SELECT 1 FROM places WHERE issue_id = id{place}{since} LIMIT 1) IS NOT NULL"
        ),
        (_, false) => format!("{since} AND id IN (SELECT issue_id FROM places WHERE TRUE{place}{since})"),
    }
}

fn by_text(query: &IssueQuery, uses_index: bool, values: &mut Values) -> String {
    let (indexed, others): (Vec<_>, Vec<_>) =
        words_of(query).into_iter().partition(|word| uses_index && is_indexed(word));
    let contains = |word: &String| {
        let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        format!(" AND words LIKE {} ESCAPE '!'", values.bind(Value::Text(format!("%{literal}%"))))
    };
    let mut sql: String = others.iter().map(contains).collect();
    if !indexed.is_empty() {
        let words = values.bind(all_of(&indexed));
        sql += &format!(" AND number IN (SELECT rowid FROM issue_words WHERE issue_words MATCH {words})");
    }
    sql
}

fn words_of(query: &IssueQuery) -> Vec<String> {
    let text = query.text.as_deref().unwrap_or_default().to_lowercase().replace('\0', " ");
    text.split_whitespace().map(str::to_owned).collect()
}

fn is_indexed(word: &str) -> bool {
    word.chars().count() >= INDEXED_CHARS
}

/// In FTS5's language. Between quotes, nothing is an operator.
fn all_of(words: &[String]) -> Value {
    Value::Text(words.iter().map(|word| format!("\"{}\" ", word.replace('"', "\"\""))).collect())
}
