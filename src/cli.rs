//! The commands, and the flags that all of them take.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use monitor_engine::Engine;

use crate::commands::{config, diff, incidents, investigate, issues, manual, replay, report, stash};

/// One command from a sick process to the guilty line, with proof.
#[derive(Parser)]
#[command(name = "monitor", version, after_help = "Example:\n  monitor investigate 4312")]
pub(crate) struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The issue store [default: MONITOR_ISSUES_STORE, else issues.db in monitor's data folder]
    #[arg(long, global = true, value_name = "STORE")]
    store: Option<String>,
    /// The settings file [default: MONITOR_CONFIG, else config.toml in monitor's config folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Do not read temperature sensors
    #[arg(long, global = true)]
    pub(crate) no_temperature_source: bool,
}

impl Global {
    pub(crate) fn engine(&self) -> Result<Engine> {
        Ok(Engine::open(self.store.as_deref(), self.config.as_deref())?)
    }
}

#[derive(Subcommand)]
enum Command {
    Investigate(investigate::Command),
    Replay(replay::Command),
    #[command(alias = "issue")]
    Issues(issues::Command),
    #[command(alias = "incident")]
    Incidents(incidents::Command),
    Report(report::Command),
    Diff(diff::Command),
    Stash(stash::Command),
    Config(config::Command),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Cli {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let global = &self.global;
        match self.command {
            Command::Investigate(command) => command.run(global),
            Command::Replay(command) => command.run(global),
            Command::Issues(command) => command.run(global),
            Command::Incidents(command) => command.run(global),
            Command::Report(command) => command.run(global),
            Command::Diff(command) => command.run(global),
            Command::Stash(command) => command.run(global),
            Command::Config(command) => command.run(global),
            Command::Completions(command) => command.run(),
            Command::Man(command) => command.run(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check_examples(command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.contains("  monitor "), "`{} --help` shows no example", command.get_name());
        command.get_subcommands().for_each(check_examples);
    }

    #[test]
    fn every_command_is_well_formed_and_shows_an_example() {
        Cli::command().debug_assert();
        check_examples(&Cli::command());
    }
}
