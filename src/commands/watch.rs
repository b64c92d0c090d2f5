//! `monitor watch`.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, channel, sync_channel};
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use monitor_engine::{Address, Target, Ttl};
use monitor_model::{Cut, Window, mask_json, parse_duration};
use monitor_watch::{Event, Options};

use super::watch_lines;
use crate::cli::Global;
use crate::interrupt::interruptible;
use crate::output;

/// A reader that falls this many lines behind misses the next ones, and the watcher goes on.
const BACKLOG: usize = 1024;
const LAST_LINES: Duration = Duration::from_secs(3);

/// Watch the machine, raise alerts, and investigate a process that stays sick. Piped, it prints one JSON object a line
#[derive(Args)]
#[command(after_help = "Examples:
  monitor watch --once
  monitor watch shop --investigate --webhook https://example.com/hook")]
pub(crate) struct Command {
    /// Watch only these and their descendants: pids, names or :PORT. A name is followed across restarts
    targets: Vec<Target>,
    /// The same as a pid among the targets. May be repeated
    #[arg(long = "pid", value_name = "PID", value_delimiter = ',')]
    pids: Vec<Target>,
    /// The same as a name among the targets. May be repeated
    #[arg(long = "name", value_name = "NAME")]
    names: Vec<String>,
    /// Investigate a process that stays sick, and record the occurrence
    #[arg(long)]
    investigate: bool,
    /// Allow investigations to open Node's inspector by signal, attach to a JVM, and stop threads briefly
    #[arg(long, requires = "investigate")]
    attach: bool,
    /// The longest pause that a probe may cause [default: 50ms, or 250ms with --attach]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, requires = "investigate")]
    max_pause: Option<Duration>,
    /// How long each investigation watches, from 1s to 5m
    #[arg(short, long, value_parser = parse_duration, requires = "investigate")]
    duration: Option<Duration>,
    /// The root of the source, if it cannot be found by itself
    #[arg(long, value_name = "FOLDER")]
    codebase: Option<PathBuf>,
    /// The time between readings [default: intervals.tick in the settings, else 1s]
    #[arg(short, long, value_parser = parse_duration)]
    interval: Option<Duration>,
    /// End after one tick
    #[arg(long)]
    once: bool,
    /// Leave out the tick lines
    #[arg(short, long)]
    quiet: bool,
    /// Store a snapshot and record an occurrence for each alert
    #[arg(long)]
    stash: bool,
    /// How long to keep the watcher's bundles [default: retention.evidence in the settings, else 7d]
    #[arg(long, value_name = "TTL")]
    stash_ttl: Option<Ttl>,
    /// Post each alert here; with --investigate, each new or regressed issue [default: webhook.url in the settings]
    // Checked in `run`, because clap would print a URL that it refuses.
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Show the same as desktop notifications
    #[arg(long)]
    notify: bool,
    /// The time before an alert fires again [default: intervals.alert_cooldown in the settings, else 1m]
    #[arg(long, value_parser = parse_duration)]
    alert_cooldown: Option<Duration>,
    /// How many deliveries may wait for a slow receiver
    #[arg(long, default_value_t = 8, value_name = "COUNT")]
    delivery_limit: usize,
}

impl Command {
    pub(crate) fn run(self, global: &Global) -> Result<ExitCode> {
        let (is_quiet, options) = (self.quiet, self.options()?);
        let is_for_a_person = !global.json && std::io::stdout().is_terminal();
        let (engine, run) = (global.engine()?, interruptible()?);
        let ((lines, backlog), (done, printed), reader_left) =
            (sync_channel(BACKLOG), channel(), run.clone());
        std::thread::Builder::new()
            .name("output".into())
            .spawn(move || done.send(print(&backlog, is_for_a_person, &reader_left)))?;
        let listener = lines.clone();
        monitor_watch::watch(&engine, options, &run, move |event| {
            if !(is_quiet && matches!(event, Event::Tick { .. })) {
                let _ = listener.try_send(Some(event));
            }
        })?;
        let _ = lines.try_send(None);
        match printed.recv_timeout(LAST_LINES) {
            Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => {
                Err(anyhow!("cannot write the output: {error}"))
            }
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    fn options(self) -> Result<Options> {
        let mut options = Options::default();
        let webhook = self.webhook.as_deref().map(Address::webhook).transpose();
        options.webhook = webhook.map_err(|problem| anyhow!("--webhook {problem}"))?;
        options.names = self.names;
        for target in self.targets.into_iter().chain(self.pids) {
            match target {
                Target::Name(name) => options.names.push(name),
                target => options.pinned.push(target),
            }
        }
        (options.interval, options.alert_cooldown) = (self.interval, self.alert_cooldown);
        (options.once, options.investigate, options.stash) = (self.once, self.investigate, self.stash);
        (options.notify, options.delivery_limit) = (self.notify, self.delivery_limit);
        let investigation = &mut options.investigation;
        (investigation.attach, investigation.duration) = (self.attach, self.duration);
        investigation.max_pause = self.max_pause;
        (investigation.run.codebase, investigation.run.ttl) = (self.codebase, self.stash_ttl);
        Ok(options)
    }
}

/// Prints until `None` comes. When stdout fails, it ends the run.
fn print(events: &Receiver<Option<Event>>, is_for_a_person: bool, run: &Window) -> std::io::Result<()> {
    let (mut stdout, mut has_ticked) = (std::io::stdout(), false);
    let written = events.iter().map_while(|event| event).try_for_each(|event| match event {
        Event::Warning { message } => {
            output::warn(&format!("Warning: {message}"));
            Ok(())
        }
        Event::Tick { .. } if is_for_a_person && std::mem::replace(&mut has_ticked, true) => Ok(()),
        event if is_for_a_person => writeln!(stdout, "{}", watch_lines::line(&event)),
        line => stdout.write_all((mask_json(&serde_json::to_string(&line)?) + "\n").as_bytes()),
    });
    run.cut(Cut::Interrupted);
    written
}
