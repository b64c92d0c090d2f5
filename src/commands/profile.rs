//! `monitor profile`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use monitor_engine::operations::{ProfileCapture, ProfileRequest, ProfileType};
use monitor_model::{ProfileSummary, count_text};
use monitor_report::terminal::{Column, Terminal};

use super::cells::{bytes, percent, shown, word};
use super::perform::perform;
use super::target_flags::TargetFlags;
use crate::cli::Global;
use crate::output;

const FUNCTIONS_SHOWN: usize = 10;

/// Capture one profile of a process into a file
#[derive(Args)]
#[command(
    after_help = "Examples:\n  monitor profile 4312 --type cpu -o before.pb.gz\n  monitor profile :8080 -t goroutine\n  monitor profile -t cpu --until-exit -o head.pb.gz -- ./bench"
)]
pub(crate) struct Command {
    #[command(flatten)]
    target: TargetFlags,
    /// The kind of profile
    #[arg(short = 't', long = "type", default_value = "heap", value_name = "TYPE")]
    kind: Kind,
    /// The file to write [default: a new one in monitor's state folder, kept for 7 days]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// Go's whole heap; elsewhere, what is allocated in the window and kept
    Heap,
    /// CPU time, by the runtime's own profiler where there is one
    Cpu,
    /// Every goroutine of a Go program
    Goroutine,
    /// CPU time, by the system's sampler
    Sample,
}

/// The profile's own fields stand at the top, where scripts read them.
#[derive(serde::Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    profile: Option<ProfileSummary>,
    #[serde(flatten)]
    capture: &'a ProfileCapture,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let Some((target, name)) = self.target.target()? else {
            bail!(
                "give a pid, a process name, :PORT, or a command after `--`; `monitor ps` lists the processes"
            )
        };
        let request = ProfileRequest {
            target,
            kind: match self.kind {
                Kind::Heap => ProfileType::Heap,
                Kind::Cpu => ProfileType::Cpu,
                Kind::Goroutine => ProfileType::Goroutine,
                Kind::Sample => ProfileType::Sample,
            },
            duration: self.target.duration(),
            until_exit: self.target.until_exit,
            attach: self.target.attach,
            max_pause: self.target.max_pause,
            pprof_address: self.target.pprof_addr,
            output: self.output,
        };
        let mut capture = perform(global, &format!("Profiling {name}"), &request)?;
        let profile = capture.profile.take();
        if global.json {
            let profile = profile.map(|profile| ProfileSummary { pid: None, ..profile });
            output::json(&Document { profile, capture: &capture })?;
        } else if let Some(profile) = profile {
            output::view(|terminal| draw(terminal, &capture, &profile))?;
        }
        if let Some(ending) = capture.command.filter(|ending| ending.has_failed()) {
            bail!("the command ended with {ending}");
        }
        match capture.limitation.filter(|_| !capture.captured) {
            Some(why) => {
                bail!(
                    "no {} profile was captured: {}; {}",
                    word(&request.kind),
                    why.message,
                    capture.next_actions.join("; ")
                )
            }
            None => Ok(ExitCode::SUCCESS),
        }
    }
}

fn draw(terminal: &Terminal, capture: &ProfileCapture, profile: &ProfileSummary) -> String {
    let rows = profile.symbols.iter().take(FUNCTIONS_SHOWN).map(|symbol| {
        let line = if symbol.line > 0 { format!(":{}", symbol.line) } else { String::new() };
        vec![percent(Some(symbol.weight)), symbol.func.clone(), format!("{}{line}", symbol.file)]
    });
    let columns = [Column::right("SELF"), Column::left("FUNCTION"), Column::path("PLACE")];
    let (kind, samples, provider) =
        (word(&profile.kind), count_text(profile.samples), shown(capture.provider.as_ref()));
    let size = bytes(capture.artifact.as_ref().map(|file| file.size_bytes));
    let mut facts = vec![(
        "Profile",
        format!("{kind} of process {}, by {provider}: {samples} samples, {size}", capture.pid),
    )];
    facts.extend(capture.notes.iter().map(|note| ("Note", note.clone())));
    facts.extend(capture.limitation.iter().map(|why| ("Limit", why.to_string())));
    // The path is not wrapped, so that it can be copied.
    let path = monitor_model::printable(profile.path.as_deref().unwrap_or_default());
    let table = terminal.table(&columns, &rows.collect::<Vec<_>>());
    format!(
        "{}\n{table}\nSaved as {path}\n`monitor replay` on that file names the line.",
        terminal.facts(facts)
    )
}
