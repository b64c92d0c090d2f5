//! `monitor issues`.

use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use monitor_engine::{Engine, IssueQuery};
use monitor_model::{IssueStatus, parse_duration};
use serde_json::json;

use crate::cli::Global;
use crate::output;

/// List the faults that were seen, and resolve, ignore, reopen or delete them
#[derive(Args)]
#[command(after_help = "Example:\n  monitor issues list --status open")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List issues, newest first
    #[command(after_help = "Example:\n  monitor issues list --status open --service api")]
    List(Box<Filters>),
    /// Show an issue and its latest occurrences
    #[command(after_help = "Example:\n  monitor issues show ISS-7DDE")]
    Show {
        /// The id, or a unique start of it
        id: String,
        /// How many occurrences to show, at most 200
        #[arg(long, default_value_t = 20)]
        occurrences: usize,
    },
    /// Mark an issue fixed. A later occurrence reopens it
    #[command(
        after_help = "Example:\n  monitor issues resolve ISS-7DDE --note 'The pattern is compiled once'"
    )]
    Resolve(Change),
    /// Keep counting an issue, and never reopen it
    #[command(after_help = "Example:\n  monitor issues ignore ISS-7DDE")]
    Ignore(Change),
    /// Open an issue again
    #[command(after_help = "Example:\n  monitor issues reopen ISS-7DDE")]
    Reopen(Change),
    /// Delete issues for good, with their occurrences, their bundles and what the feed holds of them
    #[command(after_help = "Example:\n  monitor issues delete ISS-7DDE --yes")]
    Delete(super::delete::Request),
}

#[derive(Args)]
struct Change {
    /// The id, or a unique start of it
    id: String,
    /// Why. `issues show` lists the notes
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
}

#[derive(Args, Default)]
struct Filters {
    /// Only issues with this status; may be repeated [default: all but healthy]
    #[arg(long, value_delimiter = ',', value_parser = status_parser())]
    status: Vec<IssueStatus>,
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Only this service's
    #[arg(long)]
    service: Option<String>,
    /// Only those seen on this host
    #[arg(long)]
    host: Option<String>,
    /// Only those seen in this release
    #[arg(long)]
    release: Option<String>,
    /// Only those seen in this environment
    #[arg(long)]
    environment: Option<String>,
    /// Only those seen since then: 90m, 24h, 7d, a date (UTC) or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = parse_since)]
    since: Option<Timestamp>,
    /// Only those with all these words in their title, summary, functions, file, project or service
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// How many to list, at most 200 [default: 50]
    #[arg(short = 'n', long)]
    limit: Option<usize>,
}

fn parse_since(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    // A bare number could be a year as well as seconds.
    let ago = parse_duration(text).ok().filter(|_| text.ends_with(char::is_alphabetic));
    let ago = ago.map(|ago| Timestamp::now().checked_sub(ago).unwrap_or(Timestamp::MIN));
    let time = ago.or_else(|| text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok());
    time.ok_or("write it like 90m, 24h, 7d, 2026-03-01 or 2026-03-01T14:00:00Z")
}

fn status_parser() -> impl TypedValueParser<Value = IssueStatus> {
    PossibleValuesParser::new(IssueStatus::ALL.map(IssueStatus::as_str)).try_map(|name| {
        IssueStatus::ALL.into_iter().find(|status| status.as_str() == name).ok_or("no such status")
    })
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let engine = global.engine()?;
        match self.action.unwrap_or(Action::List(Box::default())) {
            Action::List(filters) => list(global, &engine, *filters),
            Action::Show { id, occurrences } => show(global, &engine, &id, occurrences),
            Action::Resolve(asked) => change(global, &engine, &asked, IssueStatus::Resolved),
            Action::Ignore(asked) => change(global, &engine, &asked, IssueStatus::Ignored),
            Action::Delete(request) => request.run(global, |ids| engine.delete_issues(ids)),
            Action::Reopen(asked) => change(global, &engine, &asked, IssueStatus::Open),
        }
    }
}

fn list(global: &Global, engine: &Engine, filters: Filters) -> Result<ExitCode> {
    let mut query = IssueQuery::default();
    (query.statuses, query.project, query.service) = (filters.status, filters.project, filters.service);
    (query.host, query.release, query.environment) = (filters.host, filters.release, filters.environment);
    (query.since, query.text) = (filters.since, filters.search);
    query.limit = filters.limit.unwrap_or(query.limit);
    let page = engine.issues(&query)?;
    if global.json {
        return output::json(&page.issues);
    }
    let histories = engine.issue_histories(&page.issues)?;
    output::view(|terminal| terminal.issues(&page, &histories))
}

/// Under `--json`, a failure is also printed as JSON.
fn explained<T>(global: &Global, id: &str, result: Result<T, monitor_engine::Error>) -> Result<T> {
    if let (true, Err(error)) = (global.json, &result) {
        output::json(&json!({"error": error.to_string(), "id": id, "not_found": error.is_not_found()}))?;
    }
    Ok(result?)
}

fn show(global: &Global, engine: &Engine, id: &str, occurrences: usize) -> Result<ExitCode> {
    let shown = explained(global, id, engine.issue_with_history(id, occurrences))?;
    output::either(global, &shown, |terminal| terminal.issue(&shown.detail, &shown.history))
}

fn change(
    global: &Global,
    engine: &Engine,
    Change { id, note }: &Change,
    status: IssueStatus,
) -> Result<ExitCode> {
    let change = explained(global, id, engine.set_issue_status(id, status, note.as_deref()))?;
    let tense = if change.updated { "is now" } else { "was already" };
    output::either(global, &change, |_| {
        format!("{} {tense} {}.", change.issue.id, change.issue.status.as_str())
    })
}
