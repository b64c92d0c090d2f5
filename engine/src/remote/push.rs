//! Bringing monitor to a server that lacks it. `push.sh` is the other side of this exchange:
//!
//! ```text
//! there  @monitor {"machine":"Linux x86_64"}
//! here   <SHA-256> <size>
//! there  @monitor "send"        unless it has that file already
//! here   (the binary)
//! there  @monitor "ready"
//! ```

use std::env::consts;
use std::io::BufReader;
use std::path::PathBuf;

use monitor_adapters::ssh::Session;
use monitor_model::{Files, LocalFiles, Window, sha256_hex};
use serde::Deserialize;

use super::RemoteProblem;
use super::error::words;
use super::link::{problem, transfer_time};
use super::wire::{self, MAX_GREETING_BYTES, Unread};

const MAX_BINARY_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Machine(String),
    Send,
    Ready,
    Failed(String),
}

/// The script as one line, since csh takes no line end inside quotes.
pub(super) fn script() -> String {
    let lines = include_str!("push.sh").lines().map(str::trim).filter(|line| !line.starts_with('#'));
    Vec::from_iter(lines).join(" ")
}

/// Returns once the script has a verified copy, and is about to start it.
pub(super) fn deliver(session: &mut BufReader<Session>, run: &Window) -> Result<(), RemoteProblem> {
    let Said::Machine(machine) = hear(session, run)? else { return Err(out_of_turn()) };
    let path = binary_for(&machine)?;
    let binary = LocalFiles.read(&path, MAX_BINARY_BYTES);
    let binary =
        binary.map_err(|cause| RemoteProblem::NotPushed(format!("{path:?} cannot be read here: {cause}")))?;
    let offer = format!("{} {}\n", sha256_hex(&binary), binary.len());
    session.get_mut().read_within(run.dependant(transfer_time(binary.len() as u64)));
    for part in [offer.as_bytes(), &binary] {
        // A write that fails shows in what is heard next.
        let _ = session.get_mut().write(part);
        match hear(session, run)? {
            Said::Send => tracing::debug!(?path, "sends monitor to the server"),
            Said::Ready => return Ok(()),
            _ => break,
        }
    }
    Err(out_of_turn())
}

fn out_of_turn() -> RemoteProblem {
    RemoteProblem::NotPushed("it answered out of turn".into())
}

fn hear(session: &mut BufReader<Session>, run: &Window) -> Result<Said, RemoteProblem> {
    match wire::read_marked(session, MAX_GREETING_BYTES) {
        _ if run.cut_by().is_some() => Err(RemoteProblem::Interrupted),
        Ok(Said::Failed(why)) => Err(RemoteProblem::NotPushed(words(&why))),
        Ok(said) => Ok(said),
        Err(Unread::Ended) => Err(RemoteProblem::NotPushed(session.get_mut().failure().words().into())),
        Err(Unread::Garbled(_)) => {
            Err(RemoteProblem::NotPushed("this key may run only one command there".into()))
        }
        Err(unread) => Err(problem(unread, session.get_mut(), "take a copy of monitor")),
    }
}

/// A file such as `monitor-aarch64` beside this monitor or on `PATH`, or else this monitor if it is for that machine.
fn binary_for(machine: &str) -> Result<PathBuf, RemoteProblem> {
    let (system, architecture) = machine.split_once(' ').unwrap_or_default();
    if system != "Linux" || !["x86_64", "aarch64"].contains(&architecture) {
        return Err(RemoteProblem::NotPushed(format!("there is no static monitor for {}", words(machine))));
    }
    let (name, own) = (format!("monitor-{architecture}"), std::env::current_exe().ok());
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        own.iter().filter_map(|own| own.parent()).map(PathBuf::from).chain(std::env::split_paths(&path));
    let named = folders
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(&name))
        .find(|file| file.is_file());
    named.or(own.filter(|_| (consts::OS, consts::ARCH) == ("linux", architecture))).ok_or_else(|| {
        RemoteProblem::NotPushed(format!(
            "it needs the static binary {name}, which is neither beside monitor nor on PATH"
        ))
    })
}
