//! `monitor top`, and the same table printed once.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use monitor_engine::InvestigateOptions;
use monitor_engine::operations::OverviewRequest;
use monitor_model::{Overview, ProcessRow, Service};
use serde::Serialize;

use super::perform::perform;
use super::run_flags::CodebaseFlag;
use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::output;

const MOST_SERVICES: usize = 15;
const MOST_PROCESSES: usize = 10;

/// Show every service live, the sickest first, and investigate one with a key
#[derive(Args)]
#[command(after_help = "Examples:\n  monitor top\n  monitor top --server web-1 --sudo")]
pub(crate) struct Command {
    /// Allow investigations to open Node's inspector by signal, attach to a JVM, and stop threads briefly
    #[arg(long)]
    attach: bool,
    #[command(flatten)]
    source: CodebaseFlag,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        if global.json || !io::stdout().is_terminal() {
            return print_once(global);
        }
        let mut options = InvestigateOptions { attach: self.attach, ..InvestigateOptions::default() };
        options.run.codebase = self.source.codebase;
        let last = monitor_top::run(&global.engine()?, &options, &interruptible()?)?;
        // The screen is gone, and what was found should not be.
        last.map_or(Ok(ExitCode::SUCCESS), |report| output::view(|terminal| terminal.investigation(&report)))
    }
}

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    overview: &'a Overview,
    /// The busiest that can be investigated.
    processes: Vec<&'a ProcessRow>,
}

pub(super) fn print_once(global: &Global) -> Result<ExitCode> {
    let (engine, overview) = (global.engine()?, perform(global, "Measuring", &OverviewRequest::default())?);
    let members = overview.services.iter().flat_map(|service| &service.processes);
    let mut processes = Vec::from_iter(members.map(|it| &it.row).filter(|row| !row.is_protected));
    let load = |row: &ProcessRow| row.cpu_percent.unwrap_or(0.0);
    processes.sort_by(|a, b| load(b).total_cmp(&load(a)).then(b.memory.cmp(&a.memory)));
    processes.truncate(MOST_PROCESSES);
    output::view_or_piped_json(global, &Document { overview: &overview, processes }, |terminal| {
        let is_open = |service: &&Service| service.processes.iter().any(|it| !it.row.is_protected);
        let shown = Vec::from_iter(overview.services.iter().filter(is_open).take(MOST_SERVICES));
        let pid = shown.first().map_or("PID".into(), |first| first.pid.to_string());
        format!(
            "{}\n\nChoose one: {}",
            terminal.services(&shown).trim_end(),
            engine.command_line(&format!("investigate {pid}"))
        )
    })
}
