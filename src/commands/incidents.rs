//! `monitor incidents`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use monitor_engine::{IncidentDetail, IncidentRow, Incidents};
use monitor_model::{Window, bytes_text, printable};
use monitor_report::terminal::{Column, Terminal};
use serde_json::json;

use crate::cli::Global;
use crate::output;

/// List, check, move, expire and delete the stored evidence
#[derive(Args)]
#[command(after_help = "Example:\n  monitor incidents verify 966c9b9d303a")]
pub(crate) struct Command {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the bundles, newest first
    #[command(after_help = "Example:\n  monitor incidents list")]
    List,
    /// Show what a bundle holds
    #[command(after_help = "Example:\n  monitor incidents show 966c")]
    Show(Bundle),
    /// Check every file of a bundle against its hash
    #[command(after_help = "Example:\n  monitor incidents verify monitor://incidents/966c9b9d303a")]
    Verify(Bundle),
    /// List the bundles whose copy to file.cheap failed
    #[command(after_help = "Example:\n  monitor incidents pending")]
    Pending,
    /// Try a bundle's copy to file.cheap again
    #[command(after_help = "Example:\n  monitor incidents resume-stash 966c9b9d303a")]
    ResumeStash(Bundle),
    /// Remove expired bundles, except the first and the latest of each open issue
    #[command(after_help = "Example:\n  monitor incidents prune")]
    Prune,
    /// Delete bundles for good, with the occurrences that were made from them
    #[command(after_help = "Example:\n  monitor incidents delete 966c9b9d303a --yes")]
    Delete(super::delete::Request),
    /// Write a bundle as one archive file
    #[command(after_help = "Example:\n  monitor incidents export 966c9b9d303a -o incident.tar.gz")]
    Export {
        #[command(flatten)]
        bundle: Bundle,
        /// The file to write (- is stdout) [default: monitor-<id>.tar.gz]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Verify an exported bundle, and add it to this machine's archive
    #[command(after_help = "Example:\n  monitor incidents import incident.tar.gz")]
    Import {
        /// The archive file
        file: PathBuf,
    },
}

#[derive(Args)]
struct Bundle {
    /// The bundle's URI, id, start of its id, or folder
    bundle: PathBuf,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let engine = global.engine()?;
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                list(global, &engine.incidents()?, "No bundles yet. `monitor investigate PID` stores one.")
            }
            Action::Pending => {
                list(global, &engine.pending_incidents()?, "No copy to file.cheap is pending.")
            }
            Action::Show(Bundle { bundle }) => {
                let detail = engine.verify_incident(&bundle)?;
                output::either(global, &detail, |terminal| describe(terminal, &detail))
            }
            Action::Verify(Bundle { bundle }) => {
                let detail = engine.verify_incident(&bundle)?;
                let (uri, files) = (&detail.stash.uri, detail.stash.artifacts.len());
                output::either(global, &detail, |_| {
                    format!("{uri} is intact: all {files} files match their hashes.")
                })
            }
            Action::ResumeStash(Bundle { bundle }) => {
                let resumed = engine.resume_stash(&bundle, &Window::endless())?;
                if let Some(error) = &resumed.error {
                    global.json.then(|| output::json(&resumed)).transpose()?;
                    bail!("{} is still pending: {error}", resumed.id);
                }
                output::either(global, &resumed, |_| format!("{} is now in file.cheap.", resumed.id))
            }
            Action::Delete(request) => request.run(global, |ids| engine.delete_incidents(ids)),
            Action::Prune => {
                let pruned = engine.prune_incidents()?;
                let (removed, kept) = (pruned.removed.len(), pruned.kept.len());
                output::either(global, &pruned, |_| {
                    format!("Removed {removed} expired bundles, and kept {kept} for open issues.")
                })
            }
            Action::Export { bundle, output } => {
                let (stash, archive) = engine.export_incident(&bundle.bundle)?;
                let file = output.unwrap_or_else(|| format!("monitor-{}.tar.gz", stash.registry_id).into());
                output::file_or_stdout(Some(&file), &archive)?;
                if file.as_os_str() == "-" {
                    return Ok(ExitCode::SUCCESS);
                }
                let path = file.to_string_lossy();
                let exported = json!({"uri": stash.uri, "path": path, "size_bytes": archive.len()});
                output::either(global, &exported, |_| format!("Wrote {} to {}.", stash.uri, printable(&path)))
            }
            Action::Import { file } => {
                let stash = engine.import_incident(&file)?;
                output::either(global, &stash, |_| {
                    format!("Imported and verified. To see it: monitor replay {}", stash.uri)
                })
            }
        }
    }
}

fn list(global: &Global, listing: &Incidents, when_empty: &str) -> Result<ExitCode> {
    listing.damaged.iter().for_each(|error| output::warn(&format!("Warning: {error}")));
    output::either(global, &listing.rows, |terminal| {
        let cells = |row: &IncidentRow| {
            let entry = &row.entry;
            let about = entry.last_error.as_deref().unwrap_or(row.about()).into();
            vec![entry.id.clone(), terminal.ago(entry.created_at), bytes_text(entry.size_bytes as f64), about]
        };
        let columns =
            [Column::whole("BUNDLE"), Column::whole("STORED"), Column::right("SIZE"), Column::left("ABOUT")];
        let rows: Vec<_> = listing.rows.iter().map(cells).collect();
        if rows.is_empty() { when_empty.into() } else { terminal.table(&columns, &rows) }
    })
}

fn describe(terminal: &Terminal, detail: &IncidentDetail) -> String {
    let stash = &detail.stash;
    let summary = detail.manifest.diagnosis.as_ref().and_then(|finding| finding["summary"].as_str());
    let facts = [
        ("About", summary.or(stash.note.as_deref()).map(String::from)),
        ("Bundle", Some(stash.uri.clone())),
        ("Stored", Some(terminal.ago(stash.created_at))),
        ("Expires", stash.expires_at.map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())),
        ("Folder", Some(stash.local_path.clone())),
        ("Copy", Some(stash.path.clone()).filter(|path| *path != stash.local_path)),
    ];
    let cells = |file: &monitor_model::Artifact| {
        vec![file.name.clone(), bytes_text(file.size_bytes as f64), file.sha256.clone()]
    };
    let columns = [Column::whole("FILE"), Column::right("SIZE"), Column::left("SHA-256, VERIFIED")];
    let files = terminal.table(&columns, &stash.artifacts.iter().map(cells).collect::<Vec<_>>());
    format!("{}\n{files}", terminal.facts(facts.into_iter().filter_map(|(name, value)| Some((name, value?)))))
}
