//! The `processes` toolset: search, heuristics, thresholds and the server's own state.

use monitor_engine::operations::{
    ProcessAlertsRequest, ProcessInfoRequest, ProcessMatches, ProcessOrder, SearchField, SearchRequest,
    SummaryRequest,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Toolset, actions, settings};
use crate::arguments::{Count, Nothing, Pid};
use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::tool::Tool;

const MOST_TOP: usize = 1000;
const MOST_FOUND: usize = 100;
const FIRST_ALERTS: usize = 5;
const LAST_PROCESSES: &[Spare] = &[Spare::Tail { of: "/processes", keep: 1 }];

pub(super) struct Processes;

impl Toolset for Processes {
    fn instructions(&self) -> &'static str {
        "processes_search finds a pid by its executable, folder or user. process_alerts gives hints, not proof: \
         look at a process before acting on one."
    }

    fn tools(&self) -> Vec<Tool> {
        let alerts = |call: &Call<'_>| call.perform(&ProcessAlertsRequest::default());
        let mut tools = vec![
            Tool::new("system_summary", "The machine in a few figures.", |_: Nothing, call| {
                call.perform(&SummaryRequest::default())
            }),
            Tool::new("processes_top", "The busiest processes, with their executables and folders.", top)
                .bare("processes")
                .sparing(LAST_PROCESSES),
            Tool::new(
                "processes_search",
                "Up to 100 processes that match a regular expression, busiest first. Of a command line, only \
                 the first word is searched or shown.",
                search,
            )
            .bare("processes")
            .sparing(LAST_PROCESSES),
            Tool::new(
                "process_info",
                "One process, with its executable and folder.",
                |of: InfoArguments, call| call.perform(&ProcessInfoRequest { pid: of.pid.0 }),
            ),
            actions::kill_tool("process_kill"),
        ];
        tools.extend(settings::tools());
        tools.extend([
            Tool::new(
                "process_alerts",
                "Up to 50 processes that ten heuristics find out of place, gravest first: miners, programs in \
                 temporary folders, borrowed names, raised rights and the like.",
                move |_: Nothing, call| alerts(call),
            )
            .bare("alerts")
            .sparing(&[Spare::Tail { of: "/alerts", keep: 1 }]),
            Tool::new("alerts_status", "The count of process alerts by severity, and the first five.", move |_: Nothing, call| {
                Ok(alerts(call)?.first(FIRST_ALERTS))
            }),
            Tool::new("plugin_status", "This server's own state. ticks counts the calls that it has answered.", status),
        ]);
        tools
    }
}

#[derive(Deserialize, JsonSchema)]
struct InfoArguments {
    /// The process.
    pid: Pid,
}

#[derive(Deserialize, JsonSchema)]
struct TopArguments {
    /// How many to list: 10 by default, from 1 to 1,000.
    count: Option<Count>,
    /// A regular expression for the name, cmd or exe.
    filter: Option<String>,
}

fn top(arguments: TopArguments, call: &Call<'_>) -> Result<ProcessMatches, Failure> {
    call.perform(&SearchRequest {
        pattern: arguments.filter.filter(|filter| !filter.is_empty()),
        fields: vec![SearchField::Name, SearchField::Cmd, SearchField::Exe],
        sort: ProcessOrder::Cpu,
        without_kernel: false,
        limit: call.limit(arguments.count, MOST_TOP).unwrap_or(if arguments.count.is_some() {
            0
        } else {
            10
        }),
    })
}

#[derive(Deserialize, JsonSchema)]
struct SearchArguments {
    /// A regular expression. Start it with (?i) to ignore case.
    pattern: String,
    /// Where it may match, separated by commas: name (the default), cmd, user, state, exe, cwd.
    fields: Option<String>,
}

fn search(arguments: SearchArguments, call: &Call<'_>) -> Result<ProcessMatches, Failure> {
    let names =
        arguments.fields.iter().flat_map(|fields| fields.split(',')).filter(|name| !name.trim().is_empty());
    let fields = names.map(str::parse).collect::<Result<_, _>>()?;
    call.perform(&SearchRequest {
        pattern: Some(arguments.pattern),
        fields,
        sort: ProcessOrder::Cpu,
        without_kernel: false,
        limit: MOST_FOUND,
    })
}

#[derive(Serialize, JsonSchema)]
struct Status {
    enabled: bool,
    ticks: u64,
    last_action: &'static str,
    last_result: &'static str,
    active_alerts: usize,
    critical_alerts: usize,
    read_only: bool,
    toolsets: Vec<String>,
    runtime_id: String,
}

fn status(_: Nothing, call: &Call<'_>) -> Result<Status, Failure> {
    let (session, alerts) = (call.session, call.perform(&ProcessAlertsRequest::default())?);
    let activity = session.activity().clone();
    Ok(Status {
        enabled: true,
        ticks: activity.calls,
        last_action: activity.last_tool,
        last_result: activity.last_result,
        active_alerts: alerts.total,
        critical_alerts: alerts.critical,
        read_only: session.options.read_only,
        toolsets: session.options.toolsets.clone(),
        runtime_id: session.runtime_id.clone(),
    })
}
