//! `monitor kill`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use monitor_engine::operations::KillRequest;
use monitor_model::{KillOutcome, KillResult};

use super::perform::{parse_pid, perform};
use crate::cli::Global;
use crate::output;

/// End processes, and see that they are gone. Protected processes and root's are refused
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor kill 4312\n  monitor kill --force 4312 4313")]
pub(crate) struct Command {
    /// The processes
    #[arg(required = true, value_name = "PID", allow_negative_numbers = true, value_parser = parse_pid)]
    pids: Vec<u32>,
    /// Send SIGKILL, not SIGTERM
    #[arg(long)]
    force: bool,
    /// Has no effect: nothing is asked
    #[arg(short, long)]
    yes: bool,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let report = perform(global, "Waiting", &KillRequest { pids: self.pids, force: self.force })?;
        if report.refused && !global.json {
            bail!("refused, and nothing was signalled: {}", report.safety_warnings.join("; "));
        }
        output::either(global, &report, |terminal| {
            let pids: Vec<_> = report.results.iter().map(|result| result.pid.to_string()).collect();
            terminal.facts(pids.iter().map(String::as_str).zip(report.results.iter().map(describe)))
        })
    }
}

fn describe(result: &KillResult) -> String {
    let seen = result.error.clone().unwrap_or_else(|| match result.outcome {
        KillOutcome::Terminated => format!("ended after {}", result.signal),
        KillOutcome::StillRunning => format!("still running after {}", result.signal),
        KillOutcome::Unknown => format!("was sent {}", result.signal),
    });
    result.next_action.as_ref().map_or(seen.clone(), |action| format!("{seen}: {action}"))
}
