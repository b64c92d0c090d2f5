//! `monitor report`.

use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};

use anyhow::{Result, anyhow};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use monitor_model::Review;
use monitor_report::{Format, render};

use crate::cli::Global;
use crate::output;

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

/// Draw an issue or a bundle as a page, a ticket, or a profile for another tool
#[derive(Args)]
#[command(after_help = "Examples:
  monitor report ISS-7DDE --open
  monitor report 966c9b9d303a --format pprof -o cpu.pb.gz")]
pub(crate) struct Command {
    /// An issue's id, a bundle's URI, id or folder, or a profile file
    #[arg(value_name = "ISSUE|BUNDLE")]
    source: PathBuf,
    /// The format [default: by the extension of -o; html with --open; else the terminal view]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::ALL.map(Format::as_str)).try_map(|name| name.parse::<Format>()))]
    format: Option<Format>,
    /// The file to write [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Open the file afterwards
    #[arg(long)]
    open: bool,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let review = global.engine()?.review(&self.source)?;
        let wants_file = self.open || self.output.is_some();
        let format = self
            .format
            .or_else(|| format_of(self.output.as_deref()?))
            .or(global.json.then_some(Format::Json));
        let Some(format) = format.or(wants_file.then_some(Format::Html)) else {
            return output::view(|terminal| terminal.investigation(&review.investigation));
        };
        let file = self.output.or_else(|| self.open.then(|| usual_name(&review, format)));
        output::file_or_stdout(file.as_deref(), &render(&review, format)?)?;
        if let Some(file) = file.filter(|_| self.open) {
            open(&file)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The longest extension wins: `.speedscope.json` is not `.json`.
fn format_of(file: &Path) -> Option<Format> {
    let name = file.file_name()?.to_str()?.to_lowercase();
    let fitting =
        Format::ALL.into_iter().filter(|format| name.ends_with(&format!(".{}", format.extension())));
    fitting.max_by_key(|format| format.extension().len())
}

fn usual_name(review: &Review, format: Format) -> PathBuf {
    let id = review.investigation.stash.as_ref().map_or("report", |stash| &stash.registry_id);
    format!("monitor-{id}.{}", format.extension()).into()
}

/// The viewer is the user's to keep, so it is not waited for.
fn open(file: &Path) -> Result<()> {
    let mut opener = std::process::Command::new(OPENER);
    opener.arg(std::path::absolute(file)?).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    opener.spawn().map_err(|error| {
        anyhow!("wrote {}, but {OPENER} did not start: {error}; open it yourself", file.display())
    })?;
    output::warn(&format!("Wrote {}", file.display()));
    Ok(())
}
