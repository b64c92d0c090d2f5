//! The six default tools that only read.

use std::time::Duration;

use monitor_engine::operations::{
    Analysis, AnalyzeRequest, Checkup, DoctorRequest, MachineView, ProcessOrder, ProcessesRequest,
    SnapshotRequest,
};
use monitor_engine::{IssueQuery, Target};
use monitor_model::{IssueDetail, IssuePage, IssueStatus, Occurrence, ProcessRow, clip};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::arguments::{Count, Nothing, Pid, Seconds};
use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::tool::Tool;

const MOST_ROWS: usize = 200;

pub(super) fn tools() -> [Tool; 6] {
    [
        Tool::new(
            "monitor_snapshot",
            "Start here. The machine's CPU, memory, disks, network and processes, with a summary and what to \
             do next. Pass compact=true: the full form lists every process, and has no size limit.",
            snapshot,
        )
        .sparing(&[Spare::Tail { of: "/filesystems", keep: 1 }]),
        Tool::new(
            "monitor_processes",
            "The busiest or largest processes of every user, to find a pid.",
            processes,
        )
        .sparing(&[Spare::Tail { of: "/processes", keep: 1 }]),
        Tool::new(
            "monitor_doctor",
            "Which profilers, recorders and companion tools work here, what would enable the rest, and this \
             server's runtime_id.",
            doctor,
        ),
        Tool::new(
            "monitor_analyze",
            "Watches one process, or all, for CPU spins, leaks of memory, threads or descriptors, and hangs. \
             It touches no process, and names no line: monitor_investigate does.",
            analyze,
        )
        .failing_with(json!({"healthy": false, "diagnoses": []}))
        .sparing(&[Spare::Tail { of: "/diagnoses", keep: 1 }]),
        Tool::new("monitor_issues", "The faults that investigations have recorded, last seen first.", issues)
            .sparing(&[Spare::Tail { of: "/issues", keep: 1 }]),
        Tool::new("monitor_issue", "One issue, with its latest occurrences and their evidence.", issue)
            .sparing(&[
                Spare::Field { of: "/occurrences", name: "finding" },
                Spare::Tail { of: "/occurrences", keep: 1 },
            ]),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct SnapshotArguments {
    /// Give the bounded form, without history.
    compact: Option<bool>,
    /// Processes in each list: 5 by default in the compact form, at most 25.
    process_limit: Option<Count>,
    /// Part of a process's name, in any case.
    process_filter: Option<String>,
    /// File systems: 10 by default in the compact form, at most 50.
    filesystem_limit: Option<Count>,
    /// Part of a mount point, device or type, in any case.
    filesystem_filter: Option<String>,
}

fn snapshot(arguments: SnapshotArguments, call: &Call<'_>) -> Result<MachineView, Failure> {
    let request = SnapshotRequest {
        interval: None,
        no_temperature_source: call.session.options.no_temperature_source,
        compact: arguments.compact.unwrap_or(false),
        process_limit: call.limit(arguments.process_limit, MOST_ROWS),
        process_filter: arguments.process_filter,
        filesystem_limit: call.limit(arguments.filesystem_limit, MOST_ROWS),
        filesystem_filter: arguments.filesystem_filter,
    };
    if !request.compact {
        call.lift_size_limit();
    }
    call.perform(&request)
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum SortBy {
    Cpu,
    #[serde(alias = "memory", alias = "mem")]
    Rss,
}

#[derive(Deserialize, JsonSchema)]
struct ProcessesArguments {
    /// How many to list: 15 by default, at most 200.
    limit: Option<Count>,
    /// The order: cpu by default.
    sort_by: Option<SortBy>,
    /// Part of the name, script, unit or container, in any case.
    filter: Option<String>,
    /// List kernel threads too.
    kernel_threads: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Processes {
    processes: Vec<ProcessRow>,
    total: usize,
    truncated: bool,
    reason: &'static str,
}

fn processes(arguments: ProcessesArguments, call: &Call<'_>) -> Result<Processes, Failure> {
    let (sort, top) = match arguments.sort_by {
        Some(SortBy::Rss) => (ProcessOrder::Memory, "top_rss"),
        _ => (ProcessOrder::Cpu, "top_cpu"),
    };
    let limit = call.limit(arguments.limit, MOST_ROWS).unwrap_or(15);
    let list = call.perform(&ProcessesRequest {
        sort,
        filter: arguments.filter,
        limit,
        include_system: true,
        include_kernel: arguments.kernel_threads.unwrap_or(false),
    })?;
    let reason = if list.filter.is_some() { "filtered" } else { top };
    Ok(Processes { processes: list.processes, total: list.matched, truncated: list.truncated, reason })
}

#[derive(Serialize, JsonSchema)]
struct Doctor {
    runtime_id: String,
    #[serde(flatten)]
    checkup: Checkup,
}

fn doctor(_: Nothing, call: &Call<'_>) -> Result<Doctor, Failure> {
    Ok(Doctor {
        runtime_id: call.session.runtime_id.clone(),
        checkup: call.perform(&DoctorRequest::default())?,
    })
}

#[derive(Deserialize, JsonSchema)]
struct AnalyzeArguments {
    /// How long to watch: 10 by default, from 4 to 60.
    window_seconds: Option<Seconds>,
    /// The process. Without one, every process is watched.
    pid: Option<Pid>,
}

fn analyze(arguments: AnalyzeArguments, call: &Call<'_>) -> Result<Analysis, Failure> {
    let clamped = |Seconds(window)| window.clamp(Duration::from_secs(4), Duration::from_secs(60));
    let (target, window) =
        (arguments.pid.map(|Pid(pid)| Target::Pid(pid)), arguments.window_seconds.map(clamped));
    call.perform(&AnalyzeRequest { target, window, interval: None })
}

#[derive(Deserialize, JsonSchema)]
struct IssuesArguments {
    /// Only issues with one of these statuses. By default, all but healthy.
    #[schemars(extend("items" = {"type": "string", "enum": IssueStatus::ALL}))]
    statuses: Option<Vec<IssueStatus>>,
    /// Only this project's.
    project: Option<String>,
    /// Only this service's.
    service: Option<String>,
    /// How many to list: 50 by default, at most 200.
    limit: Option<Count>,
}

fn issues(arguments: IssuesArguments, call: &Call<'_>) -> Result<IssuePage, Failure> {
    let (usual, given) = (IssueQuery::default(), |text: Option<String>| text.filter(|text| !text.is_empty()));
    Ok(call.engine().issues(&IssueQuery {
        statuses: arguments.statuses.unwrap_or_default(),
        project: given(arguments.project),
        service: given(arguments.service),
        limit: call.limit(arguments.limit, MOST_ROWS).unwrap_or(usual.limit),
        ..usual
    })?)
}

#[derive(Deserialize, JsonSchema)]
struct IssueArguments {
    /// The issue's id, or a unique start of it.
    id: String,
    /// How many occurrences to list: 20 by default, at most 200.
    occurrence_limit: Option<Count>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Shown {
    Found(Box<IssueDetail>),
    Missing { id: String, not_found: bool, occurrences: Vec<Occurrence>, error: String },
}

fn issue(arguments: IssueArguments, call: &Call<'_>) -> Result<Shown, Failure> {
    match call.engine().issue(&arguments.id, call.limit(arguments.occurrence_limit, MOST_ROWS).unwrap_or(20))
    {
        Err(error) if error.is_not_found() => Ok(Shown::Missing {
            id: clip(&arguments.id, 80).into(),
            not_found: true,
            occurrences: Vec::new(),
            error: error.to_string(),
        }),
        found => Ok(Shown::Found(Box::new(found?))),
    }
}
