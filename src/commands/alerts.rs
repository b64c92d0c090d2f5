//! `monitor alerts`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use monitor_engine::operations::{AlertHistoryRequest, Gauge, GaugesRequest, ProcessAlertsRequest};
use monitor_report::terminal::Column;

use super::cells::{percent, shown, word};
use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// Compare CPU, memory and disks with their thresholds
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor alerts\n  monitor config set thresholds.memory 80")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the alerts that `monitor watch` recorded, oldest first
    #[command(after_help = "Example:\n  monitor alerts history -n 20")]
    History {
        /// How many of the latest to list, at most 500
        #[arg(short = 'n', long, default_value_t = 500)]
        limit: usize,
    },
    /// List the processes that ten heuristics find out of place
    #[command(after_help = "Example:\n  monitor alerts processes")]
    Processes,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        match self.action {
            None => gauges(global),
            Some(Action::History { limit }) => history(global, limit),
            Some(Action::Processes) => processes(global),
        }
    }
}

fn gauges(global: &Global) -> Result<ExitCode> {
    let gauges = perform(global, "Measuring", &GaugesRequest::default())?;
    output::either(global, &gauges, |terminal| {
        let row = |name: String, gauge: &Gauge| {
            let threshold =
                if gauge.threshold > 0.0 { format!("{}%", gauge.threshold) } else { "off".into() };
            vec![name, percent(gauge.current), threshold, word(&gauge.status)]
        };
        let mut rows = vec![row("cpu".into(), &gauges.cpu), row("memory".into(), &gauges.memory)];
        rows.extend(
            gauges.disks.iter().map(|disk| row(format!("disk {}", shown(disk.mount.as_ref())), disk)),
        );
        let columns = [
            Column::left("METRIC"),
            Column::right("NOW"),
            Column::right("THRESHOLD"),
            Column::whole("STATUS"),
        ];
        terminal.table(&columns, &rows)
    })
}

fn history(global: &Global, limit: usize) -> Result<ExitCode> {
    let history = perform(global, "Reading", &AlertHistoryRequest { limit })?;
    if history.truncated {
        output::warn(&format!("These are the latest {}; there are older ones.", history.alerts.len()));
    }
    output::either(global, &history.alerts, |terminal| {
        if history.alerts.is_empty() {
            return "No alert is recorded. Only `monitor watch` records them, so this is no proof of health."
                .into();
        }
        let rows = history.alerts.iter().map(|alert| {
            let action = format!("{}: {}", alert.action_taken, alert.action_result);
            vec![terminal.ago(alert.timestamp), alert.rule.clone(), alert.details.clone(), action]
        });
        let columns =
            [Column::whole("WHEN"), Column::whole("RULE"), Column::left("DETAILS"), Column::left("ACTION")];
        terminal.table(&columns, &rows.collect::<Vec<_>>())
    })
}

fn processes(global: &Global) -> Result<ExitCode> {
    let found = perform(global, "Checking", &ProcessAlertsRequest::default())?;
    output::either(global, &found, |terminal| {
        let severities: Vec<_> = found.alerts.iter().map(|alert| word(&alert.severity)).collect();
        let texts = found
            .alerts
            .iter()
            .map(|alert| format!("{} (pid {}): {}", alert.process, alert.pid, alert.message));
        let ending = match found.total {
            0 => "No process looks out of place.".into(),
            total if found.truncated => format!("The gravest {} of {total}.", found.alerts.len()),
            _ => String::new(),
        };
        terminal.facts(severities.iter().map(String::as_str).zip(texts)) + &ending
    })
}
