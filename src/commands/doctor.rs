//! `monitor doctor`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use monitor_engine::operations::{Checkup, DoctorRequest};
use monitor_model::Limitation;
use monitor_report::terminal::{Column, Terminal};

use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// Show which profilers, recorders and companions work here, and what would enable the rest
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor doctor\n  monitor doctor --require perf-events,codemap")]
pub(crate) struct Command {
    /// Fail unless these profilers, companions, `recorder` or `stores` are available
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    require: Vec<String>,
    /// Fail unless every companion is installed
    #[arg(long)]
    strict: bool,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let checkup = perform(global, "Checking", &DoctorRequest::default())?;
        let missing = checkup.missing(&self.require, self.strict)?;
        let printed = output::either(global, &checkup, |terminal| draw(terminal, &checkup))?;
        if !missing.is_empty() {
            bail!("required, and not available: {}", Vec::from_iter(missing).join(", "));
        }
        Ok(printed)
    }
}

fn yes_or_no(available: bool) -> String {
    if available { "yes" } else { "no" }.into()
}

fn draw(terminal: &Terminal, checkup: &Checkup) -> String {
    let profilers = checkup.profilers.iter().map(|(name, status)| {
        let serves =
            if status.runtimes.len() > 3 { "any process".into() } else { status.runtimes.join(", ") };
        vec![name.clone(), yes_or_no(status.available), serves, status.needs.clone().unwrap_or_default()]
    });
    let columns =
        [Column::whole("PROFILER"), Column::whole("WORKS"), Column::whole("FOR"), Column::left("NEEDS")];
    let profilers = terminal.table(&columns, &profilers.collect::<Vec<_>>());
    let companions = checkup.companions.iter().map(|(name, status)| {
        let detail = status.version.as_ref().or(status.note.as_ref()).cloned().unwrap_or_default();
        vec![name.clone(), yes_or_no(status.available), detail]
    });
    let columns = [Column::whole("OPTIONAL TOOL"), Column::whole("FOUND"), Column::left("VERSION")];
    let companions = terminal.table(&columns, &companions.collect::<Vec<_>>());

    let recorder = &checkup.recorder;
    let recorder = recorder.provider.clone().or(recorder.limitation.as_ref().map(Limitation::to_string));
    let mut obstacles: Vec<_> =
        checkup.profilers.values().filter_map(|status| status.limitation.as_ref()).collect();
    obstacles.dedup();
    let obstacles = obstacles.into_iter().map(|why| ("Blocked", why.to_string()));
    let stores =
        [("Issues", &checkup.stores.issues), ("Evidence", &checkup.stores.evidence)].map(|(name, store)| {
            let waiting = (store.waiting > 0).then(|| format!("; {} wait for `monitor sync`", store.waiting));
            let state = store.error.clone().or(store.location.clone()).unwrap_or_default();
            (
                name,
                format!("{}: {state}{}", if store.ok { "ok" } else { "failed" }, waiting.unwrap_or_default()),
            )
        });
    let facts = obstacles.chain(recorder.map(|text| ("Screen", text))).chain(stores);
    [profilers, companions, terminal.facts(facts)].join("\n")
}
