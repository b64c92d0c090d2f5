//! `monitor investigate`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::InvestigateOptions;

use super::run_flags::RunFlags;
use super::target_flags::TargetFlags;
use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::progress;

/// Name the line that makes a process sick, keep the proof, and record the issue
#[derive(Args)]
#[command(after_help = "Examples:
  monitor investigate                  (lists the services, the sickest first)
  monitor investigate 4312
  monitor investigate worker.py --server deploy@web-1 --sudo --push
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
        let Some((target, shown)) = self.target.target()? else { return super::top::print_once(global) };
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
