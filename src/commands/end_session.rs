//! `monitor end-session`: what monitor starts beside itself for each session with Node's inspector.

use std::os::fd::AsFd;
use std::process::ExitCode;

use clap::Args;

/// End the inspector session on stdout once stdin ends
#[derive(Args)]
#[command(after_help = "Example:\n  monitor end-session")]
pub(crate) struct Command {}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        monitor_engine::end_session(std::io::stdout().as_fd().try_clone_to_owned()?.into(), std::io::stdin());
        Ok(ExitCode::SUCCESS)
    }
}
