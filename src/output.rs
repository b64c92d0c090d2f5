//! Printing: JSON for programs, views for people, and no fuss over a closed pipe.

use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use monitor_model::{mask, printable};
use monitor_report::terminal::Terminal;
use serde::Serialize;

use crate::cli::Global;

const USUAL_WIDTH: usize = 80;
const WIDEST: usize = 120;

/// A reader that has left, such as `head`, has all that it wants.
fn finish(written: io::Result<()>) -> Result<ExitCode> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow!("cannot write the output: {error}"))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

pub(crate) fn bytes(bytes: &[u8]) -> Result<ExitCode> {
    let mut stdout = io::stdout().lock();
    finish(stdout.write_all(bytes).and_then(|()| stdout.flush()))
}

pub(crate) fn json(value: &impl Serialize) -> Result<ExitCode> {
    bytes((serde_json::to_string_pretty(value)? + "\n").as_bytes())
}

/// Prints a view. Its colours are dropped for a pipe and under `NO_COLOR`.
pub(crate) fn view(draw: impl FnOnce(&Terminal) -> String) -> Result<ExitCode> {
    let columns = rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| usize::from(size.ws_col));
    let width = columns.filter(|columns| *columns > 0).map_or(USUAL_WIDTH, |columns| columns.min(WIDEST));
    let text = draw(&Terminal { width, now: jiff::ZonedDateTime::now() });
    finish(writeln!(anstream::stdout(), "{}", text.trim_end_matches('\n')))
}

/// A view as text for a file.
pub(crate) fn plain(draw: impl FnOnce(&Terminal) -> String) -> String {
    anstream::adapter::strip_str(&draw(&Terminal { width: USUAL_WIDTH, now: jiff::ZonedDateTime::now() }))
        .to_string()
}

/// JSON under `--json`, else a view.
pub(crate) fn either(
    global: &Global,
    value: &impl Serialize,
    draw: impl FnOnce(&Terminal) -> String,
) -> Result<ExitCode> {
    if global.json { json(value) } else { view(draw) }
}

/// A view on a terminal, and JSON everywhere else.
pub(crate) fn view_or_piped_json(
    global: &Global,
    value: &impl Serialize,
    draw: impl FnOnce(&Terminal) -> String,
) -> Result<ExitCode> {
    if io::stdout().is_terminal() { either(global, value, draw) } else { json(value) }
}

/// One line on stderr.
pub(crate) fn warn(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(&mask(message)));
}

/// The end of a run with a CI gate, which has failed if there are `reasons`.
pub(crate) fn gate(reasons: &[String]) -> ExitCode {
    const FAILED: u8 = 3;
    for (index, reason) in reasons.iter().enumerate() {
        warn(&format!("{}{reason}", if index == 0 { "Gate failed: " } else { "  " }));
    }
    if reasons.is_empty() { ExitCode::SUCCESS } else { ExitCode::from(FAILED) }
}

/// Writes a file that only its owner can read, since reports hold source code. A plain file is replaced whole, so
/// a full disk leaves the earlier one as it was.
fn private_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let is_plain =
        path.symlink_metadata().map_or(true, |there| there.is_file() && !there.permissions().readonly());
    if is_plain && let Some(Ok(mut draft)) = path.parent().map(tempfile::NamedTempFile::new_in) {
        draft.as_file_mut().write_all(content)?;
        if draft.persist(path).is_ok() {
            return Ok(());
        }
    }
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?.write_all(content)
}

/// Writes to `path`, or to stdout when there is none.
pub(crate) fn file_or_stdout(path: Option<&Path>, content: &[u8]) -> Result<ExitCode> {
    match path.filter(|path| *path != Path::new("-")) {
        Some(path) => private_file(path, content).map(|()| ExitCode::SUCCESS).map_err(|error| {
            anyhow!(
                "cannot write {}: {error}; check the folder, its rights and the free space",
                path.display()
            )
        }),
        None if io::stdout().is_terminal() && str::from_utf8(content).is_err() => {
            Err(anyhow!("this format is binary, and stdout is a terminal; name a file with -o"))
        }
        None => bytes(content),
    }
}

/// Only monitor's own events: a library's may hold an address or a query.
pub(crate) fn log_to_stderr() {
    use tracing_subscriber::prelude::*;
    use tracing_subscriber::{filter, fmt, registry};
    let lines = fmt::layer().with_writer(std::io::stderr).with_target(false).with_timer(fmt::time::uptime());
    registry().with(lines).with(filter::Targets::new().with_target("monitor", tracing::Level::DEBUG)).init();
}
