//! `monitor processes`, or `ps`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use monitor_engine::operations::{ProcessOrder, ProcessesRequest, SearchField, SearchRequest};
use monitor_report::terminal::Column;

use super::cells::{bytes, percent, shown};
use super::perform::perform;
use crate::cli::Global;
use crate::output;

/// List processes, busiest first, or search them with a regular expression
#[derive(Args)]
#[command(after_help = "Examples:
  monitor ps --sort memory -n 10
  monitor ps -f node
  monitor ps '^/srv/shop' --fields exe,cwd")]
pub(crate) struct Command {
    /// A regular expression to search every user's processes with
    #[arg(conflicts_with = "filter")]
    pattern: Option<String>,
    /// Where the pattern may match: name, cmd (its first word), user, state, exe, cwd [default: name]
    #[arg(long, value_delimiter = ',', requires = "pattern")]
    fields: Vec<SearchField>,
    /// Part of the name, in any case
    #[arg(short, long, value_name = "TEXT")]
    filter: Option<String>,
    /// The order
    #[arg(long, default_value = "cpu")]
    sort: Sort,
    /// How many to list, at most 1000
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: usize,
    /// List root's processes too. Root always sees them
    #[arg(long, visible_alias = "all")]
    system: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Sort {
    Cpu,
    #[value(alias = "mem", alias = "rss")]
    Memory,
    Pid,
    Name,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let Self { pattern, fields, filter, limit, system: include_system, .. } = self;
        let sort = match self.sort {
            Sort::Cpu => ProcessOrder::Cpu,
            Sort::Memory => ProcessOrder::Memory,
            Sort::Pid => ProcessOrder::Pid,
            Sort::Name => ProcessOrder::Name,
        };
        match pattern {
            Some(_) => search(global, &SearchRequest { pattern, fields, sort, limit }),
            None => list(global, &ProcessesRequest { sort, filter, limit, include_system }),
        }
    }
}

fn with_count(table: String, listed: usize, matched: usize) -> String {
    match listed {
        0 => "No process matches.\n".into(),
        _ if listed < matched => format!("{table}{listed} of {matched}; -n lists more.\n"),
        _ => table,
    }
}

fn list(global: &Global, request: &ProcessesRequest) -> Result<ExitCode> {
    let list = perform(global, "Measuring", request)?;
    output::either(global, &list, |terminal| {
        let numbers = ["PID", "CPU", "MEMORY", "THREADS"].map(Column::right);
        let rows = list.processes.iter().map(|row| {
            let (pid, user) = (row.pid.to_string(), shown(row.user.as_ref()));
            vec![
                pid,
                percent(row.cpu_percent),
                bytes(row.memory),
                shown(row.threads),
                user,
                row.status.clone(),
                row.name.clone(),
            ]
        });
        let columns = [numbers.as_slice(), &["USER", "STATE", "NAME"].map(Column::left)].concat();
        let table =
            with_count(terminal.table(&columns, &rows.collect::<Vec<_>>()), list.returned, list.matched);
        table + if list.includes_system { "" } else { "Root's processes are hidden; --all lists them." }
    })
}

fn search(global: &Global, request: &SearchRequest) -> Result<ExitCode> {
    let found = perform(global, "Measuring", request)?;
    output::either(global, &found, |terminal| {
        let numbers = ["PID", "CPU", "MEMORY", "UID"].map(Column::right);
        let columns = [
            numbers.as_slice(),
            &[Column::whole("NAME"), Column::path("EXECUTABLE"), Column::path("FOLDER")],
        ]
        .concat();
        let rows = found.processes.iter().map(|one| {
            let texts = [&one.user, &one.name, &one.exe, &one.cwd].map(String::clone);
            [one.pid.to_string(), percent(one.cpu), bytes(Some(one.mem_bytes))]
                .into_iter()
                .chain(texts)
                .collect()
        });
        with_count(terminal.table(&columns, &rows.collect::<Vec<_>>()), found.processes.len(), found.total)
    })
}
