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
    /// Where the pattern may match: name, cmd (its first word), user, state, exe, cwd, script, unit, container
    /// [default: name, script, unit, container]
    #[arg(long, value_delimiter = ',', requires = "pattern")]
    fields: Vec<SearchField>,
    /// Part of the name, script, unit or container, in any case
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
    /// List kernel threads too
    #[arg(long)]
    kernel: bool,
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
        let Self { pattern, mut fields, filter, limit, system: include_system, kernel, .. } = self;
        if fields.is_empty() {
            fields = vec![SearchField::Name, SearchField::Script, SearchField::Unit, SearchField::Container];
        }
        let sort = match self.sort {
            Sort::Cpu => ProcessOrder::Cpu,
            Sort::Memory => ProcessOrder::Memory,
            Sort::Pid => ProcessOrder::Pid,
            Sort::Name => ProcessOrder::Name,
        };
        match pattern {
            Some(_) => {
                search(global, &SearchRequest { pattern, fields, sort, limit, without_kernel: !kernel })
            }
            None => list(
                global,
                &ProcessesRequest { sort, filter, limit, include_system, include_kernel: kernel },
            ),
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
                row.deployment.program(&row.name),
                row.deployment.place().unwrap_or_default().into(),
            ]
        });
        let columns = [numbers.as_slice(), &["USER", "STATE", "NAME", "IN"].map(Column::left)].concat();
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
            &[Column::whole("NAME"), Column::left("IN"), Column::path("EXECUTABLE"), Column::path("FOLDER")],
        ]
        .concat();
        let rows = found.processes.iter().map(|one| {
            let (program, place) =
                (one.deployment.program(&one.name), one.deployment.place().unwrap_or_default());
            let texts = [&one.user, &program, place, &one.exe, &one.cwd].map(String::from);
            [one.pid.to_string(), percent(one.cpu), bytes(Some(one.mem_bytes))]
                .into_iter()
                .chain(texts)
                .collect()
        });
        with_count(terminal.table(&columns, &rows.collect::<Vec<_>>()), found.processes.len(), found.total)
    })
}
