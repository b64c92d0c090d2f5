//! `monitor ports` and `monitor scan`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::operations::{PortsRequest, ScanRequest};
use monitor_report::terminal::Column;

use super::cells::shown;
use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// List the listening TCP ports, those of containers too, and the processes that hold them
#[derive(Args)]
#[command(after_help = "Example:\n  monitor ports")]
pub(crate) struct Ports {}

/// Find the machines on the attached private subnets, by sending each address an empty datagram
#[derive(Args)]
#[command(after_help = "Example:\n  monitor scan")]
pub(crate) struct Scan {}

impl Ports {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let open = perform(global, "Listing", &PortsRequest::default())?;
        output::either(global, &open, |terminal| {
            if open.ports.is_empty() {
                return "Nothing listens on a TCP port.".into();
            }
            let columns = [
                Column::right("PORT"),
                Column::whole("ADDRESS"),
                Column::right("PID"),
                Column::left("PROCESS"),
                Column::left("IN"),
            ];
            let rows = open.ports.iter().map(|port| {
                vec![
                    port.port.clone(),
                    port.address.clone(),
                    shown(port.pid.as_ref()),
                    shown(port.process.as_ref().map(|name| port.deployment.program(name))),
                    port.deployment
                        .place()
                        .map(String::from)
                        .or(port.network.map(|id| format!("network {id}")))
                        .unwrap_or_default(),
                ]
            });
            let hint = "A dash is another user's process, or one outside this container.";
            terminal.table(&columns, &rows.collect::<Vec<_>>()) + if open.missing_process { hint } else { "" }
        })
    }
}

impl Scan {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let scan = perform(global, "Scanning", &ScanRequest::default())?;
        scan.skipped.iter().for_each(|why| output::warn(&why.to_string()));
        output::either(global, &scan.devices, |terminal| {
            let subnets = scan.subnets.join(", ");
            if scan.devices.is_empty() {
                return format!("No other machine answered on {subnets}.");
            }
            let columns = [Column::whole("ADDRESS"), Column::whole("MAC"), Column::left("NAME")];
            let rows = scan
                .devices
                .iter()
                .map(|one| vec![one.ip.clone(), one.mac.clone(), shown(one.hostname.as_ref())]);
            format!("{}Scanned {subnets}.", terminal.table(&columns, &rows.collect::<Vec<_>>()))
        })
    }
}
