//! The toolset `evidence`: checking a fix, and closing its issue.

use std::path::PathBuf;

use monitor_engine::{By, RunOptions};
use monitor_model::{Comparison, IssueStatus, RunContext, StatusChange};
use monitor_report::Format;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Toolset;
use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::report::{self, Reply};
use crate::tool::{Effect, Tool};

const MARKDOWN_BYTES: usize = 256 << 10;

pub(super) struct Evidence;

impl Toolset for Evidence {
    fn instructions(&self) -> &'static str {
        "monitor_report gives an issue or a bundle as Markdown, and monitor_diff says what changed between two.\n\
         To check a fix, call monitor_investigate again under the same load, and monitor_diff the two bundles.\n\
         Once that shows the cost gone, call monitor_issue_resolve with a note of what was changed."
    }

    fn tools(&self) -> Vec<Tool> {
        let statuses = [
            (
                "monitor_issue_resolve",
                "Marks an issue fixed. A later occurrence reopens it.",
                IssueStatus::Resolved,
            ),
            ("monitor_issue_ignore", "Keeps counting an issue, and never reopens it.", IssueStatus::Ignored),
            ("monitor_issue_reopen", "Opens an issue again.", IssueStatus::Open),
        ];
        let changes = statuses.map(|(name, description, status)| {
            Tool::new(name, description, move |arguments, call| change(arguments, status, call))
                .writes(Effect::Adds, "updated")
        });
        let reviews = [
            Tool::new(
                "monitor_replay",
                "Finds the guilty line in a recorded profile, a dump or a bundle, and records the fault as an issue.",
                replay,
            )
            .writes(Effect::Sets, "investigated")
            .within(report::WHOLE_BYTES)
            .sparing(report::SPARES),
            Tool::new("monitor_diff", "Which functions became cheaper or dearer between two captures, beyond noise.", diff)
                .sparing(&[Spare::Tail { of: "/by_total/changes", keep: 5 }, Spare::Tail { of: "/changes", keep: 5 }]),
            Tool::new("monitor_report", "A finding with its source and evidence as Markdown, for a ticket.", markdown)
                .within(MARKDOWN_BYTES),
        ];
        reviews.into_iter().chain(changes).collect()
    }
}

/// Standard input is the client's connection, and a pipe or a device may never end.
fn readable(source: PathBuf) -> Result<PathBuf, Failure> {
    let is_stream =
        source.as_os_str() == "-" || source.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    if is_stream {
        Err(Failure::invalid(format!("{source:?} is no plain file; save it as one")))
    } else {
        Ok(source)
    }
}

#[derive(Deserialize, JsonSchema)]
struct ReplayArguments {
    /// The path of a profile or a dump, or a bundle's URI, id, folder or export.
    source: PathBuf,
    /// The root of the source.
    codebase: Option<PathBuf>,
    /// Return only the finding, its source line and the next steps, in at most 3 KB.
    compact: Option<bool>,
    #[serde(flatten)]
    context: RunContext,
}

fn replay(arguments: ReplayArguments, call: &Call<'_>) -> Result<Reply, Failure> {
    let codebase = arguments.codebase.filter(|root| !root.as_os_str().is_empty());
    let options = RunOptions { codebase, context: arguments.context, ..RunOptions::default() };
    let report = call.engine().replay(&[readable(arguments.source)?], None, &options, &call.handle.window)?;
    Ok(Reply::of(report, arguments.compact.unwrap_or(false), call))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Basis {
    Total,
    Rate,
}

#[derive(Deserialize, JsonSchema)]
struct DiffArguments {
    /// The earlier one: a bundle, an issue's id or a profile's path.
    before: PathBuf,
    /// The later one.
    after: PathBuf,
    /// total for one job done twice, rate for one program under the same load. By default the captures decide.
    by: Option<Basis>,
}

fn diff(arguments: DiffArguments, call: &Call<'_>) -> Result<Comparison, Failure> {
    let by = arguments.by.map(|basis| match basis {
        Basis::Total => By::Total,
        Basis::Rate => By::Rate,
    });
    Ok(call.engine().diff(&readable(arguments.before)?, &readable(arguments.after)?, by)?.0)
}

#[derive(Deserialize, JsonSchema)]
struct ReportArguments {
    /// An issue's id, or a bundle's URI or id.
    id: PathBuf,
}

#[derive(Serialize, JsonSchema)]
struct Markdown {
    markdown: String,
}

fn markdown(arguments: ReportArguments, call: &Call<'_>) -> Result<Markdown, Failure> {
    let page = monitor_report::render(&call.engine().review(&readable(arguments.id)?)?, Format::Markdown);
    Ok(Markdown { markdown: String::from_utf8_lossy(&page.map_err(Failure::internal)?).into() })
}

#[derive(Deserialize, JsonSchema)]
struct ChangeArguments {
    /// The issue's id, or a unique start of it.
    id: String,
    /// Why, in at most 2,000 characters. The issue keeps it.
    note: Option<String>,
}

fn change(arguments: ChangeArguments, status: IssueStatus, call: &Call<'_>) -> Result<StatusChange, Failure> {
    Ok(call.engine().set_issue_status(&arguments.id, status, arguments.note.as_deref())?)
}
