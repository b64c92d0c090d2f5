//! `monitor answer-ssh`: the one command that another monitor runs over SSH.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;
use monitor_engine::Access;

use crate::cli::Global;
use crate::interrupt::interruptible;

/// Answer one call of `monitor --server`, read from stdin
#[derive(Args)]
#[command(after_help = "Example, as a key's command in authorized_keys:\n  monitor answer-ssh --read-only")]
pub(crate) struct Command {
    /// Refuse all that needs confirmation
    #[arg(long)]
    read_only: bool,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let access = if self.read_only { Access::ReadOnly } else { Access::Full };
        match global.engine()?.answer(io::stdin(), io::stdout().lock(), access, &interruptible()?) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(anyhow!("cannot answer: {error}")),
            _ => Ok(ExitCode::SUCCESS),
        }
    }
}
