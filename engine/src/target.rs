//! From what the user typed to a process.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use monitor_host::{
    Launched, Process, ProcessSummary, Protection, descendants, list_processes, owners_of_port,
};
use monitor_model::{CommandEnding, Window};
use serde::{Deserialize, Serialize};

use crate::Error;

/// How long a command gets to load and open its ports.
const WARM_UP: Duration = Duration::from_millis(600);
/// A wrapper ends this soon after the child that it waited for.
const PARTING: Duration = Duration::from_millis(250);
/// The kernel keeps this many bytes of a name.
const NAME_LENGTH: usize = 15;

/// What to investigate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A process.
    Pid(u32),
    /// The one process of that name.
    Name(String),
    /// The process that listens on a TCP port.
    Port(u16),
    /// A command to start, investigate and end. It cannot be said in JSON, so no caller can have a server run one.
    #[serde(skip)]
    Command(Vec<OsString>),
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |what| {
            Error::InvalidArgument(format!("{text:?} is not {what}; give a pid, a process name or :PORT"))
        };
        if let Some(port) = text.strip_prefix(':') {
            return port
                .parse()
                .ok()
                .filter(|port| *port > 0)
                .map(Self::Port)
                .ok_or_else(|| invalid("a port"));
        }
        if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().filter(|pid| *pid > 0).map(Self::Pid).ok_or_else(|| invalid("a pid"));
        }
        Ok(Self::Name(text.into()))
    }
}

impl Target {
    /// Fails for what cannot be asked of a server.
    pub(crate) fn check_for_server(&self) -> Result<(), Error> {
        let why = "monitor starts no command on a server; start it there, and give its pid, name or :PORT";
        if matches!(self, Self::Command(_)) { Err(Error::InvalidArgument(why.into())) } else { Ok(()) }
    }

    /// The pid that this names. A command is started, and ends when the second value is dropped.
    pub(crate) fn locate(&self, run: &Window) -> Result<(u32, Option<Launched>), Error> {
        match self {
            Self::Pid(pid) => Ok((*pid, None)),
            Self::Name(name) => {
                let pid = eldest(named(name), format!("the name {name:?}"))?;
                Ok((pid.ok_or_else(|| Error::NoSuchName(name.clone()))?, None))
            }
            Self::Port(port) => Ok((
                eldest(owners_of_port(*port), format!("port {port}"))?.ok_or(Error::NoSuchPort(*port))?,
                None,
            )),
            Self::Command(words) => launch(words, run).map(|launched| (launched.pid(), Some(launched))),
        }
    }
}

fn launch(words: &[OsString], run: &Window) -> Result<Launched, Error> {
    let (name, arguments) =
        words.split_first().ok_or(Error::InvalidArgument("give a command after `--`".into()))?;
    let launched = Launched::start(name, arguments)
        .map_err(|cause| Error::Launch { program: name.to_string_lossy().into_owned(), cause })?;
    launched.wait(&run.dependant(WARM_UP)).map_or(Ok(launched), |ending| Err(ended_early(words, ending)))
}

/// Ends a command whose window is over, and says in `touched` what became of it. With `until_exit` it is waited
/// for first, since the window may have been that of a child.
pub(crate) fn finish(
    launched: Launched,
    until_exit: Option<&Window>,
    touched: &mut Vec<String>,
) -> CommandEnding {
    let ending = launched.wait(until_exit.unwrap_or(&Window::of(PARTING)));
    touched.insert(0, "started it".into());
    touched.push(ending.map_or("ended it".into(), |ending| format!("saw it end by itself, with {ending}")));
    ending.unwrap_or_default()
}

pub(crate) fn ended_early(command: &[OsString], ending: CommandEnding) -> Error {
    let program = command.first().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
    Error::EndedEarly { program, ending }
}

/// Whether the kernel's name for a process, which it cuts short, is `name`.
pub(crate) fn has_kernel_name(process: &ProcessSummary, name: &str) -> bool {
    process.name == name || (process.name.len() == NAME_LENGTH && name.starts_with(&process.name))
}

fn named(name: &str) -> Vec<u32> {
    let mut all = list_processes();
    all.retain(|process| !process.is_zombie() && process.pid != std::process::id());
    let pids = |matches: &dyn Fn(&ProcessSummary) -> bool| -> Vec<u32> {
        all.iter().filter(|process| matches(process)).map(|process| process.pid).collect()
    };
    let by_name = pids(&|process| has_kernel_name(process, name));
    if !by_name.is_empty() {
        return by_name;
    }
    // Runtimes rename their main thread, and with it the process.
    let executable = |process: &ProcessSummary| Process::open(process.pid).ok()?.executable();
    pids(&|process| executable(process).is_some_and(|path| path.file_name().is_some_and(|file| file == name)))
}

/// The one process among `pids` that the others descend from, as workers do from their master.
fn eldest(pids: Vec<u32>, what: String) -> Result<Option<u32>, Error> {
    let all = list_processes();
    let heads_the_rest = |pid: &u32| {
        let family = descendants(*pid, &all);
        pids.iter().all(|other| other == pid || family.iter().any(|member| member.pid == *other))
    };
    let oldest = all
        .iter()
        .filter(|process| pids.contains(&process.pid))
        .min_by_key(|process| (process.started, process.pid));
    match oldest.map(|process| process.pid) {
        Some(pid) if !heads_the_rest(&pid) => Err(Error::Ambiguous { what, pids }),
        oldest => Ok(oldest),
    }
}

/// Opens a process that may be observed: alive, not protected, and this user's to see.
pub(crate) fn open_allowed(pid: u32) -> Result<Process, Error> {
    let process = Process::open(pid)?;
    if let Some(why) = process.protection() {
        return Err(Error::Protected { pid, name: process.name().into(), why });
    }
    process.check_access()?;
    Ok(process)
}

/// The same, and also the init of a container that has descendants. They are probed, and it is not.
pub(crate) fn open_service(pid: u32) -> Result<Process, Error> {
    let process = Process::open(pid)?;
    if process.protection() == Some(Protection::ContainerInit)
        && !descendants(pid, &list_processes()).is_empty()
    {
        process.check_access()?;
        return Ok(process);
    }
    open_allowed(pid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_a_pid_a_port_or_a_name() {
        let read = |text: &str| text.parse::<Target>().ok();
        assert_eq!(read("4312"), Some(Target::Pid(4312)));
        assert_eq!(read(":8080"), Some(Target::Port(8080)));
        assert_eq!(read("7z"), Some(Target::Name("7z".into())));
        assert_eq!(["0", "-1", "", ":", ":0", ":70000", "99999999999"].map(read), [const { None }; 7]);
    }
}
