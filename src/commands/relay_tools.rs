//! `monitor relay-tools`: the MCP server that `monitor ask` gives to `claude` and `codex`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

/// Join stdin and stdout to a running `monitor ask`
#[derive(Args)]
#[command(after_help = "Example:\n  monitor relay-tools SOCKET")]
pub(crate) struct Command {
    /// The socket of the turn
    socket: PathBuf,
}

impl Command {
    pub(crate) fn run(self) -> Result<ExitCode> {
        monitor_ask::relay(&self.socket).context("the turn of `monitor ask` has ended")?;
        Ok(ExitCode::SUCCESS)
    }
}
