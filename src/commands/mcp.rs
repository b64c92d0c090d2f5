//! `monitor mcp`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Args, Subcommand};
use monitor_mcp::{Options, toolset_names};

use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::output;

/// Serve monitor's tools to an agent
#[derive(Args)]
#[command(after_help = "Example:\n  monitor mcp serve")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Speak MCP on stdin and stdout, until stdin closes
    #[command(after_help = "Example:\n  monitor mcp serve --toolset processes,machines --read-only")]
    Serve {
        /// Add these to the ten default tools
        #[arg(long, value_delimiter = ',', value_name = "NAMES", value_parser = PossibleValuesParser::new(toolset_names()))]
        toolset: Vec<String>,
        /// Unlist and refuse every tool that writes
        #[arg(long)]
        read_only: bool,
        /// The feed's store [default: MONITOR_FEED_STATE, else feed.db in monitor's data folder]
        #[arg(long, value_name = "FILE")]
        state: Option<PathBuf>,
    },
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let Action::Serve { toolset, read_only, state } = self.action;
        let mut options = Options::default();
        (options.toolsets, options.read_only) = (toolset, read_only);
        options.no_temperature_source = global.no_temperature_source;
        options.warn = Some(output::warn);
        if io::stdin().is_terminal() {
            output::warn(
                "Waiting for an MCP client, which usually starts this command itself. Ctrl-D ends it.",
            );
        }
        monitor_mcp::serve(global.engine()?.with_feed_state(state), &options, &interruptible()?)?;
        Ok(ExitCode::SUCCESS)
    }
}
