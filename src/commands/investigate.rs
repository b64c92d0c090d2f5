//! `monitor investigate`.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use monitor_engine::operations::BusiestRequest;
use monitor_engine::{InvestigateOptions, Target};
use monitor_model::{ProcessRow, parse_duration};
use monitor_report::terminal::Column;

use super::cells::{bytes, percent};
use super::perform::perform;
use super::run_flags::RunFlags;
use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::{output, progress};

/// Name the line that makes a process sick, keep the proof, and record the issue
#[derive(Args)]
#[command(after_help = "Examples:
  monitor investigate 4312
  monitor investigate :8080 --attach --duration 20s
  monitor investigate -- python3 worker.py")]
pub(crate) struct Command {
    /// A pid, a unique process name, or :PORT. Without one, the busiest processes are listed
    #[arg(allow_negative_numbers = true)]
    target: Option<String>,
    /// A command to start, investigate and end. It implies --attach
    #[arg(last = true, conflicts_with = "target")]
    command: Vec<OsString>,
    /// How long to watch, from 1s to 5m
    #[arg(short, long, default_value = "5s", value_parser = parse_duration)]
    duration: Duration,
    /// Allow opening Node's inspector by signal, attaching to a JVM, and stopping threads briefly
    #[arg(long)]
    attach: bool,
    /// Go's pprof address. It must be the target's own
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    pprof_addr: Option<SocketAddr>,
    /// Film the screen during the window, and add the video to the bundle
    #[arg(long)]
    record: bool,
    #[command(flatten)]
    flags: RunFlags,
}

/// No name is looked up: the port has to be on this machine anyway.
pub(super) fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let bare = text.trim_start_matches("http://").trim_end_matches('/');
    let local_port = bare.trim_start_matches("localhost").trim_start_matches(':').parse().ok();
    let address = bare.parse().ok().or(local_port.map(|port: u16| (Ipv4Addr::LOCALHOST, port).into()));
    address.ok_or_else(|| "write it like localhost:6060, 127.0.0.1:6060 or :6060".into())
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let (target, shown): (Target, _) = match (&self.target, self.command.first()) {
            (Some(text), _) => (text.parse()?, text.clone()),
            (None, Some(program)) => {
                (Target::Command(self.command.clone()), program.to_string_lossy().into_owned())
            }
            (None, None) => return list_busiest(global),
        };
        let mut options = InvestigateOptions::default();
        (options.run, options.duration, options.attach) = (self.flags.options(), self.duration, self.attach);
        (options.pprof_address, options.record_screen) = (self.pprof_addr, self.record);
        let (engine, run) = (global.engine()?, interruptible()?);
        let report = progress::during(&format!("Watching {shown}"), self.duration, || {
            engine.investigate(&target, &options, &run)
        })?;
        self.flags.conclude(global, &report)
    }
}

fn list_busiest(global: &Global) -> Result<ExitCode> {
    let busiest = perform(global, "Measuring", &BusiestRequest::default())?;
    output::view_or_piped_json(global, &serde_json::json!({"processes": busiest}), |terminal| {
        let columns =
            [Column::right("PID"), Column::right("CPU"), Column::right("MEMORY"), Column::left("NAME")];
        let cells = |row: &ProcessRow| {
            vec![row.pid.to_string(), percent(row.cpu_percent), bytes(row.memory), row.name.clone()]
        };
        let table = terminal.table(&columns, &busiest.iter().map(cells).collect::<Vec<_>>());
        let pid = busiest.first().map_or("PID".into(), |first| first.pid.to_string());
        let server = global.server.as_ref().map(|name| format!(" --server {name}")).unwrap_or_default();
        format!("{table}\nChoose one: monitor investigate {pid}{server}")
    })
}
