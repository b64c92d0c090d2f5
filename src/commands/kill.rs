//! `monitor kill`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use monitor_engine::Target;
use monitor_engine::operations::KillRequest;
use monitor_model::KillResult;

use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// End processes, and see that they are gone. Protected processes and root's are refused
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor kill 4312\n  monitor kill --force 4312 4313")]
pub(crate) struct Command {
    /// Pids, names or :PORT. A name that fits several services is refused
    #[arg(required = true, value_name = "TARGET", allow_negative_numbers = true)]
    targets: Vec<Target>,
    /// Send SIGKILL, not SIGTERM
    #[arg(long)]
    force: bool,
    /// Has no effect: nothing is asked
    #[arg(short, long)]
    yes: bool,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let report = perform(global, "Waiting", &KillRequest { targets: self.targets, force: self.force })?;
        if report.refused && !global.json {
            bail!("refused, and nothing was signalled: {}", report.safety_warnings.join("; "));
        }
        output::either(global, &report, |terminal| {
            let pids: Vec<_> = report.results.iter().map(|result| result.pid.to_string()).collect();
            terminal
                .facts(pids.iter().map(String::as_str).zip(report.results.iter().map(KillResult::describe)))
        })
    }
}
