//! `monitor analyze`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use monitor_engine::Target;
use monitor_engine::operations::{Analysis, AnalyzeRequest};
use monitor_model::parse_duration;
use monitor_report::terminal::Terminal;
use serde::Serialize;

use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// Watch one process, or all, for CPU spins, leaks and hangs, without touching any
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor analyze\n  monitor analyze worker.py --window 30s")]
pub(crate) struct Command {
    /// A pid, a name or :PORT [default: every process]
    target: Option<Target>,
    /// The same as TARGET
    #[arg(long, conflicts_with = "target")]
    pid: Option<Target>,
    /// How long to watch, at most 60s
    #[arg(short, long, default_value = "10s", value_parser = parse_duration)]
    window: Duration,
    /// The time between readings, at least 100ms [default: 1s, or a quarter of a shorter window]
    #[arg(short, long, value_parser = parse_duration)]
    interval: Option<Duration>,
}

#[derive(Serialize)]
struct Document<'a> {
    window: String,
    interval: String,
    #[serde(flatten)]
    analysis: &'a Analysis,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let (target, window) = (self.pid.or(self.target), self.window);
        let request = AnalyzeRequest { target, window: Some(window), interval: self.interval };
        let analysis = perform(global, "Watching", &request)?;
        let document = Document {
            window: text(&analysis.window_seconds),
            interval: text(&analysis.interval_seconds),
            analysis: &analysis,
        };
        output::either(global, &document, |terminal| draw(terminal, &analysis))
    }
}

/// Such as `10s` or `250ms`.
fn text(seconds: &serde_json::Number) -> String {
    format!(
        "{:?}",
        seconds.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default()
    )
}

fn draw(terminal: &Terminal, analysis: &Analysis) -> String {
    let mut parts = Vec::new();
    if analysis.healthy {
        let subject = analysis.pid.map_or("any process".into(), |pid| format!("process {pid}"));
        parts.push(format!("Nothing wrong with {subject} in {} readings.\n", analysis.samples));
    }
    for diagnosis in &analysis.diagnoses {
        let found =
            ("Found", format!("{} ({} confidence)", diagnosis.summary, diagnosis.confidence.as_str()));
        let evidence = diagnosis.evidence.iter().filter(|fact| !diagnosis.summary.contains(*fact));
        let evidence = evidence.map(|fact| ("Evidence", fact.clone()));
        let actions = diagnosis.next_actions.iter().map(|action| ("Next", action.clone()));
        parts.push(terminal.facts([found].into_iter().chain(evidence).chain(actions)));
    }
    parts.extend(analysis.note.clone().map(|note| terminal.facts([("Note", note)])));
    parts.join("\n")
}
