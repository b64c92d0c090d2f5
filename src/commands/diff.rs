//! `monitor diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use monitor_engine::{By, cost_gate};
use monitor_report::{comparison_html, comparison_markdown};

use crate::cli::Global;
use crate::output;

/// Show which functions became cheaper or dearer between two captures
#[derive(Args)]
#[command(after_help = "Examples:
  monitor diff ISS-7DDE 966c9b9d303a
  monitor diff main.pb.gz branch.pb.gz --fail-above 10 -o diff.html")]
pub(crate) struct Command {
    /// A bundle, an issue or a profile file: the earlier one
    before: PathBuf,
    /// The later one
    after: PathBuf,
    /// The format [default: by the extension of -o, else text]
    #[arg(long)]
    format: Option<Format>,
    /// The file to write [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to compare [default: what the profiles show them to be, else both]
    #[arg(long)]
    by: Option<Basis>,
    /// Exit 3 if the functions that became dearer add more than this to the earlier cost
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "txt")]
    Text,
    Json,
    #[value(alias = "md")]
    Markdown,
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
enum Basis {
    /// Both did the same job: compare all that it cost
    Total,
    /// Both watched a program under the same load: compare the cost of a second
    Rate,
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .trim_end_matches('%')
        .parse()
        .ok()
        .filter(|percent: &f64| percent.is_finite() && *percent >= 0.0);
    percent.ok_or("give a percentage of 0 or more, such as 10")
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let by = self.by.map(|basis| match basis {
            Basis::Total => By::Total,
            Basis::Rate => By::Rate,
        });
        let (comparison, [before, after]) = global.engine()?.diff(&self.before, &self.after, by)?;
        let by_extension = || Format::from_str(self.output.as_ref()?.extension()?.to_str()?, true).ok();
        let content = match self.format.or_else(by_extension).unwrap_or(if global.json {
            Format::Json
        } else {
            Format::Text
        }) {
            Format::Text if self.output.is_none() => None,
            Format::Text => Some(output::plain(|terminal| terminal.comparison(&comparison))),
            Format::Json => Some(serde_json::to_string_pretty(&comparison)? + "\n"),
            Format::Markdown => Some(
                [&comparison]
                    .into_iter()
                    .chain(comparison.by_total.as_deref())
                    .map(comparison_markdown)
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            Format::Html => Some(comparison_html(&comparison, &before, &after)?),
        };
        match content {
            Some(content) => output::file_or_stdout(self.output.as_deref(), content.as_bytes())?,
            None => output::view(|terminal| terminal.comparison(&comparison))?,
        };
        let failure = self.fail_above.map(|percent| cost_gate(&comparison, percent)).transpose()?;
        Ok(output::gate(&failure.unwrap_or_default()))
    }
}
