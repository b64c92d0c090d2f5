//! `monitor replay`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use monitor_model::{ProfileKind, Window};

use super::run_flags::RunFlags;
use crate::cli::Global;

/// Run the same steps on a recorded profile or a bundle
#[derive(Args)]
#[command(after_help = "Examples:
  monitor replay cpu.pb.gz --codebase . --fail-on new,regressed
  monitor replay dump-1.txt dump-2.txt dump-3.txt
  monitor replay monitor://incidents/966c9b9d303a")]
pub(crate) struct Command {
    /// A profile in any known format (- is stdin), several dumps of one process, or a bundle's URI, id, folder or export
    #[arg(value_name = "FILE|BUNDLE", required = true)]
    sources: Vec<PathBuf>,
    /// Which profile of a flight recording to read [default: locks if they took longer than the CPU, else cpu]
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<Kind>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Cpu,
    Heap,
    Lock,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let kind = self.kind.map(|kind| match kind {
            Kind::Cpu => ProfileKind::Cpu,
            Kind::Heap => ProfileKind::Heap,
            Kind::Lock => ProfileKind::Blocked,
        });
        let report =
            global.engine()?.replay(&self.sources, kind, &self.flags.options(), &Window::endless())?;
        self.flags.conclude(global, &report)
    }
}
