//! The commands, and the flags that all of them take.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand};
use monitor_engine::{Engine, Way};

use crate::commands::{
    alerts, analyze, answer_ssh, ask, close_inspector, config, conversations, diff, doctor, end_session,
    feed, incidents, investigate, issues, kill, manual, mcp, network, processes, profile, relay_tools,
    replay, report, restore_rate, snapshot, stash, sync, top, watch,
};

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
    /// The issue store: a file or a postgres:// URL [default: MONITOR_ISSUES_STORE, else the settings, else
    /// issues.db in monitor's data folder]
    #[arg(long, global = true, value_name = "STORE")]
    store: Option<OsString>,
    /// The settings file [default: MONITOR_CONFIG, else config.toml in monitor's config folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Run over SSH on a server of the settings, or on any [USER@]HOST[:PORT]
    #[arg(long, global = true, value_name = "SERVER")]
    server: Option<String>,
    /// Run monitor on that server under `sudo -n`
    #[arg(long, global = true)]
    sudo: bool,
    /// Copy monitor to that server if it has none, or one of another protocol
    #[arg(long, global = true)]
    push: bool,
    /// Log to stderr what was wanted, started and decided, and why
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Do not read temperature sensors
    #[arg(long, global = true)]
    pub(crate) no_temperature_source: bool,
}

impl Global {
    pub(crate) fn engine(&self) -> Result<Engine> {
        let engine = Engine::open(self.store.as_deref(), self.config.as_deref());
        Ok(match &self.server {
            Some(name) => engine.on_destination(name, Way { sudo: self.sudo, push: self.push })?,
            None => engine,
        })
    }
}

#[derive(Subcommand)]
enum Command {
    Investigate(investigate::Command),
    Top(top::Command),
    Replay(replay::Command),
    #[command(alias = "issue")]
    Issues(issues::Command),
    #[command(alias = "incident")]
    Incidents(incidents::Command),
    Watch(watch::Command),
    Report(report::Command),
    Diff(diff::Command),
    Stash(stash::Command),
    Snapshot(snapshot::Command),
    #[command(visible_alias = "ps")]
    Processes(processes::Command),
    Analyze(analyze::Command),
    Profile(profile::Command),
    Kill(kill::Command),
    Ports(network::Ports),
    Scan(network::Scan),
    Alerts(alerts::Command),
    Doctor(doctor::Command),
    Ask(ask::Command),
    Conversations(conversations::Command),
    Mcp(mcp::Command),
    Sync(sync::Command),
    Feed(feed::Command),
    Config(config::Command),
    Completions(manual::Completions),
    Man(manual::Man),
    #[command(name = monitor_engine::FAR_SIDE_COMMAND, hide = true)]
    AnswerSsh(answer_ssh::Command),
    #[command(name = monitor_engine::CLOSE_INSPECTOR_COMMAND, hide = true)]
    CloseInspector(close_inspector::Command),
    #[command(name = monitor_engine::END_SESSION_COMMAND, hide = true)]
    EndSession(end_session::Command),
    #[command(name = monitor_engine::RESTORE_RATE_COMMAND, hide = true)]
    RestoreRate(restore_rate::Command),
    #[command(name = monitor_ask::RELAY_COMMAND, hide = true)]
    RelayTools(relay_tools::Command),
}

impl Command {
    /// Whether all that it asks of a machine goes through `Engine::perform` or `Engine::investigate`.
    fn can_run_on_a_server(&self) -> bool {
        matches!(
            self,
            Self::Investigate(_)
                | Self::Top(_)
                | Self::Snapshot(_)
                | Self::Processes(_)
                | Self::Analyze(_)
                | Self::Profile(_)
                | Self::Kill(_)
                | Self::Ports(_)
                | Self::Scan(_)
                | Self::Alerts(_)
                | Self::Doctor(_)
        )
    }
}

impl Cli {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let global = &self.global;
        if global.verbose {
            crate::output::log_to_stderr();
        }
        if global.server.is_none() && (global.sudo || global.push) {
            anyhow::bail!(
                "--sudo and --push are for another machine; add --server, or run `sudo monitor` here"
            );
        }
        if global.server.is_some()
            && !self.command.can_run_on_a_server()
            && global.engine()?.server().is_some()
        {
            anyhow::bail!(
                "this command works on this machine only, and did nothing; leave out --server (what was found on a \
                 server is already in the issues and incidents here)"
            );
        }
        match self.command {
            Command::Investigate(command) => command.run(global),
            Command::Top(command) => command.run(global),
            Command::Replay(command) => command.run(global),
            Command::Issues(command) => command.run(global),
            Command::Incidents(command) => command.run(global),
            Command::Watch(command) => command.run(global),
            Command::Report(command) => command.run(global),
            Command::Diff(command) => command.run(global),
            Command::Stash(command) => command.run(global),
            Command::Snapshot(command) => command.run(global),
            Command::Processes(command) => command.run(global),
            Command::Analyze(command) => command.run(global),
            Command::Profile(command) => command.run(global),
            Command::Kill(command) => command.run(global),
            Command::Ports(command) => command.run(global),
            Command::Scan(command) => command.run(global),
            Command::Alerts(command) => command.run(global),
            Command::Doctor(command) => command.run(global),
            Command::Ask(command) => command.run(global),
            Command::Conversations(command) => command.run(global),
            Command::RelayTools(command) => command.run(),
            Command::Mcp(command) => command.run(global),
            Command::Sync(command) => command.run(global),
            Command::Feed(command) => command.run(global),
            Command::Config(command) => command.run(global),
            Command::Completions(command) => command.run(),
            Command::Man(command) => command.run(),
            Command::AnswerSsh(command) => command.run(global),
            Command::CloseInspector(command) => Ok(command.run()),
            Command::EndSession(command) => command.run(),
            Command::RestoreRate(command) => command.run(),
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
