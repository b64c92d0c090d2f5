//! `monitor investigate`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::InvestigateOptions;
use monitor_engine::operations::BusiestRequest;
use monitor_model::ProcessRow;
use monitor_report::terminal::Column;

use super::cells::{bytes, percent};
use super::perform::perform;
use super::run_flags::RunFlags;
use super::target_flags::TargetFlags;
use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::{output, progress};

/// Name the line that makes a process sick, keep the proof, and record the issue
#[derive(Args)]
#[command(after_help = "Examples:
  monitor investigate                  (lists the busiest processes)
  monitor investigate 4312
  monitor investigate :8080 --attach --duration 20s
  monitor investigate -- python3 worker.py")]
pub(crate) struct Command {
    #[command(flatten)]
    target: TargetFlags,
    /// Film the screen during the window, and add the video to the bundle
    #[arg(long)]
    record: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let Some((target, shown)) = self.target.target()? else { return list_busiest(global) };
        let options = InvestigateOptions {
            run: self.flags.options(),
            duration: self.target.duration(),
            until_exit: self.target.until_exit,
            attach: self.target.attach,
            max_pause: self.target.max_pause,
            pprof_address: self.target.pprof_addr,
            record_screen: self.record,
            ..InvestigateOptions::default()
        };
        let (engine, run) = (global.engine()?, interruptible()?);
        let report =
            progress::following(&format!("Watching {shown}"), options.duration, &options.progress, || {
                engine.investigate(&target, &options, &run)
            })?;
        self.flags.conclude(global, &report)
    }
}

fn list_busiest(global: &Global) -> Result<ExitCode> {
    let busiest = perform(global, "Measuring", &BusiestRequest::default())?;
    output::view_or_piped_json(global, &serde_json::json!({"processes": busiest}), |terminal| {
        let columns =
            [Column::right("PID"), Column::right("CPU"), Column::right("MEMORY"), Column::left("NAME")];
        let cells = |row: &ProcessRow| {
            vec![row.pid.to_string(), percent(row.cpu_percent), bytes(row.memory), row.name.clone()]
        };
        let table = terminal.table(&columns, &busiest.iter().map(cells).collect::<Vec<_>>());
        let pid = busiest.first().map_or("PID".into(), |first| first.pid.to_string());
        let server = global.server.as_ref().map(|name| format!(" --server {name}")).unwrap_or_default();
        format!("{table}\nChoose one: monitor investigate {pid}{server}")
    })
}
