//! `monitor close-inspector`: what monitor starts beside itself before it opens Node's inspector.

use std::process::ExitCode;

use clap::Args;
use monitor_model::ProcessKey;

/// Close a process's inspector once stdin ends
#[derive(Args)]
#[command(after_help = "Example:\n  monitor close-inspector 4312 88231")]
pub(crate) struct Command {
    pid: u32,
    /// Its start time, in the system's own unit
    started: u64,
}

impl Command {
    pub(crate) fn run(self) -> ExitCode {
        monitor_engine::close_inspector(
            ProcessKey { pid: self.pid, started: self.started },
            std::io::stdin(),
        );
        ExitCode::SUCCESS
    }
}
