//! The `machines` toolset: a host's state, ports, neighbours and alerts.

use monitor_engine::operations::{
    AlertHistory, AlertHistoryRequest, GaugesRequest, PortsRequest, Ranking, RankingRequest, ScanRequest,
    StatusRequest,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Toolset;
use crate::arguments::{Count, Nothing};
use crate::call::Call;
use crate::failure::Failure;
use crate::fit::Spare;
use crate::tool::Tool;

pub(super) struct Machines;

impl Toolset for Machines {
    fn instructions(&self) -> &'static str {
        "open_ports finds the pid behind a port. alerts_history holds only what a running `monitor watch` \
         recorded, so an empty one is no proof of health.\n\
         network_scan sends packets to the local network.\n\
         A tool that takes server runs on that server of the settings: pass it again with any pid from there."
    }

    fn tools(&self) -> Vec<Tool> {
        vec![
            Tool::new(
                "system_status",
                "The host's uptime, CPU, memory and disks. Inside a container it refuses, unless the settings \
                 accept that.",
                |_: Nothing, call| call.perform(&StatusRequest::default()),
            ),
            Tool::new("processes", "The heaviest processes, and every zombie. rss is in KiB.", processes)
                .sparing(&[Spare::Tail { of: "/zombies", keep: 1 }]),
            Tool::new("open_ports", "Every listening TCP socket, and the process that holds it.", |_: Nothing, call| {
                call.perform(&PortsRequest::default())
            })
            .sparing(&[Spare::Tail { of: "/ports", keep: 1 }]),
            Tool::new(
                "network_scan",
                "The machines on the directly attached private subnets of at most 1,024 addresses. It sends an \
                 empty datagram to each address, and ends within 30 s.",
                |_: Nothing, call| call.perform(&ScanRequest::default()),
            )
            .leaving_this_host()
            .bare("devices")
            .sparing(&[Spare::Tail { of: "/devices", keep: 1 }]),
            Tool::new(
                "alerts",
                "CPU, memory and disks against their thresholds: critical at the threshold, warning at 90% of \
                 it. It sends and records nothing.",
                |_: Nothing, call| call.perform(&GaugesRequest::default()),
            ),
            Tool::new("alerts_history", "The latest alerts that `monitor watch` recorded, oldest first.", history)
                .bare("alerts")
                .sparing(&[Spare::Head { of: "/alerts" }]),
        ]
    }
}

#[derive(Deserialize, JsonSchema)]
struct ProcessesArguments {
    /// How many to list: 10 by default, and 0 for all.
    limit: Option<Count>,
    /// mem; anything else means cpu.
    sort_by: Option<String>,
}

fn processes(arguments: ProcessesArguments, call: &Call<'_>) -> Result<Ranking, Failure> {
    if arguments.limit.is_some() {
        call.lift_size_limit();
    }
    let limit = arguments.limit.map_or(10, |Count(limit)| limit);
    call.perform(&RankingRequest { limit, by_memory: arguments.sort_by.as_deref() == Some("mem") })
}

#[derive(Deserialize, JsonSchema)]
struct HistoryArguments {
    /// How many of the latest to list, at most 500. By default, as many as fit.
    limit: Option<Count>,
}

fn history(arguments: HistoryArguments, call: &Call<'_>) -> Result<AlertHistory, Failure> {
    call.perform(&AlertHistoryRequest { limit: call.limit(arguments.limit, usize::MAX).unwrap_or(0) })
}
