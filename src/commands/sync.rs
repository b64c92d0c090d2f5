//! `monitor sync`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::Synced;

use crate::cli::Global;
use crate::output;

/// Deliver what an outage left waiting to the team's stores
#[derive(Args)]
#[command(after_help = "Example:\n  monitor sync --all --store postgres://db.internal/monitor")]
pub(crate) struct Command {
    /// Also copy this machine's earlier issues and bundles there
    #[arg(long)]
    all: bool,
    /// The file that holds those issues [default: issues.db in monitor's data folder]
    #[arg(long, requires = "all", value_name = "FILE")]
    from: Option<PathBuf>,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let engine = global.engine()?;
        let synced = if self.all { engine.sync_all(self.from.as_deref()) } else { engine.sync() }?;
        output::either(global, &synced, |terminal| terminal.facts(facts(&synced)))?;
        synced.problems.iter().for_each(|problem| output::warn(&format!("Error: {problem}")));
        Ok(if synced.problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn facts(synced: &Synced) -> impl Iterator<Item = (&'static str, String)> {
    let counted = |count: u64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let both = |occurrences, bundles| match (occurrences, bundles) {
        (0, 0) => "nothing".to_owned(),
        _ => format!("{} and {}", counted(occurrences, "occurrence"), counted(bundles, "bundle")),
    };
    let copied = synced.history.map(|moved| {
        let (occurrences, issues) =
            (counted(moved.occurrences, "occurrence"), counted(moved.issues, "issue"));
        ("Copied", format!("{occurrences} of {issues}; the store had {} already", moved.already_there))
    });
    copied.into_iter().chain([
        ("Sent", both(synced.occurrences, synced.bundles)),
        ("Waiting", both(synced.waiting_occurrences as u64, synced.waiting_bundles as u64)),
    ])
}
