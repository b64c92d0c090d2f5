//! `monitor stash`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::Ttl;
use monitor_model::Window;

use crate::cli::Global;
use crate::output;

/// Store a snapshot of this machine as a bundle
#[derive(Args)]
#[command(after_help = "Example:\n  monitor stash --note 'before the upgrade' --ttl 30d")]
pub(crate) struct Command {
    /// A note to keep with it
    #[arg(long)]
    note: Option<String>,
    /// How long to keep it: 90m, 24h, 7d, 2w, a date, or never [default: retention.evidence in the settings, else 7d]
    #[arg(long)]
    ttl: Option<Ttl>,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let stashed = global.engine()?.stash(self.note, self.ttl, &Window::endless());
        output::view_or_piped_json(global, &stashed, |terminal| {
            let stored = stashed.stash.iter().map(|stash| ("Stored", stash.uri.clone()));
            terminal.facts(stored.chain(stashed.stash_error.clone().map(|error| ("Failed", error))))
        })
    }
}
