//! From what the user typed to a process.

use std::ffi::OsString;
use std::str::FromStr;
use std::time::Duration;

use monitor_host::{Launched, Process, ProcessError, Protection, descendants, list_processes};
use monitor_model::{CommandEnding, ProcessKey, Window};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::resolve::{self, Found};

/// How long a command gets to load and open its ports.
const WARM_UP: Duration = Duration::from_millis(600);
/// A wrapper ends this soon after the child that it waited for.
const PARTING: Duration = Duration::from_millis(250);
/// A container's id can be all digits, and is shown at this length.
const CONTAINER_ID_LENGTH: usize = 12;

/// What to investigate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// A process.
    Pid(u32),
    /// A process, and no later owner of its pid.
    Process(ProcessKey),
    /// The one service with that executable, script, module, unit or container.
    Name(String),
    /// The service that listens on a TCP port, in any network.
    Port(u16),
    /// A command to start, investigate and end. It cannot be said in JSON, so no caller can have a server run one.
    #[serde(skip)]
    Command(Vec<OsString>),
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid =
            |what| Error::InvalidArgument(format!("{text:?} is not {what}; give a pid, a name or :PORT"));
        if let Some(port) = text.strip_prefix(':') {
            return port
                .parse()
                .ok()
                .filter(|port| *port > 0)
                .map(Self::Port)
                .ok_or_else(|| invalid("a port"));
        }
        if text.len() < CONTAINER_ID_LENGTH
            && text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
        {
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
            Self::Command(words) => launch(words, run).map(|launched| (launched.pid(), Some(launched))),
            _ => Ok((self.find()?.head, None)),
        }
    }

    /// What this names among the processes that run.
    pub(crate) fn find(&self) -> Result<Found, Error> {
        match self {
            Self::Pid(pid) => Ok(Found::only(*pid)),
            Self::Process(key) if Process::open(key.pid)?.summary().key() == *key => Ok(Found::only(key.pid)),
            Self::Process(key) => Err(ProcessError::NotFound(key.pid).into()),
            Self::Name(name) => resolve::by_name(name),
            Self::Port(port) => resolve::by_port(*port),
            Self::Command(_) => Err(Error::InvalidArgument("give a pid, a name or :PORT".into())),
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
        assert_eq!(read("481516234200"), Some(Target::Name("481516234200".into())));
        assert_eq!(["0", "-1", "", ":", ":0", ":70000", "99999999999"].map(read), [const { None }; 7]);
    }
}
