//! `monitor restore-rate`: what monitor starts beside itself before it sets Go's `MemProfileRate`.

use std::os::fd::AsFd;
use std::process::ExitCode;

use clap::Args;

/// Put a Go program's sampling rate back, in the memory on stdout, once stdin ends
#[derive(Args)]
#[command(after_help = "Example:\n  monitor restore-rate 5771344")]
pub(crate) struct Command {
    address: u64,
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<ExitCode> {
        let memory = std::io::stdout().as_fd().try_clone_to_owned()?.into();
        monitor_engine::restore_rate(&memory, self.address, std::io::stdin())?;
        Ok(ExitCode::SUCCESS)
    }
}
