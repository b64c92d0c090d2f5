//! `monitor replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_model::Window;

use super::run_flags::RunFlags;
use crate::cli::Global;

/// Run the same steps on a recorded profile or a bundle
#[derive(Args)]
#[command(after_help = "Examples:
  monitor replay cpu.pb.gz --codebase . --fail-on new,regressed
  monitor replay monitor://incidents/966c9b9d303a")]
pub(crate) struct Command {
    /// A profile in any known format (- is stdin), or a bundle's URI, id or folder
    #[arg(value_name = "FILE|BUNDLE")]
    source: PathBuf,
    #[command(flatten)]
    flags: RunFlags,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let report = global.engine()?.replay(&self.source, &self.flags.options(), &Window::endless())?;
        self.flags.conclude(global, &report)
    }
}
