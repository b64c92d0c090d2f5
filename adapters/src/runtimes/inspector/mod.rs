//! The inspector protocols of JavaScript runtimes: JSON commands over a WebSocket.

mod awaits;
mod call_sites;
mod cpu;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod heap;
mod holders;
mod hook;
mod inlining;
mod keepers;
mod mailbox;
mod opens;
mod parting;
mod refine;
mod scripts;
mod session;
mod v8;

use std::ffi::OsString;
use std::time::Duration;

use monitor_host::{OwnedListener, Process};

pub(crate) use call_sites::Evaluated;
pub(crate) use heap::COLLECTING;
pub use parting::{END_SESSION_COMMAND, end_session};
pub(crate) use scripts::{Position, Scripts};
pub(crate) use session::{Session, Thread};
pub(crate) use v8::{Dialect, Reached, V8, connect_v8};

use crate::runtimes::option_value;

/// How long the inspector's own thread may take. It answers even when the event loop is stuck.
pub(crate) const HANDSHAKE_TIME: Duration = Duration::from_secs(3);
/// How long the JavaScript thread may take over its first command.
pub(crate) const FIRST_ANSWER_TIME: Duration = Duration::from_secs(3);
/// How long it may take to start or hand over a profile, which grows with its heap and its code.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(10);

/// Where `--inspect[=[host:]port[/path]]` and its variants ask the inspector to be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct InspectOption {
    /// `Some(0)` means any.
    pub(crate) port: Option<u16>,
    pub(crate) path: Option<String>,
}

impl InspectOption {
    pub(crate) fn among(words: &[OsString]) -> Option<Self> {
        option_value(words, &["--inspect", "--inspect-brk", "--inspect-wait"])
            .map(|value| Self::parse(&value))
    }

    pub(crate) fn parse(value: &str) -> Self {
        let value = value.strip_prefix("ws://").unwrap_or(value);
        let (address, path) =
            value.find('/').map_or((value, None), |slash| (&value[..slash], Some(value[slash..].into())));
        Self { port: address.rsplit(':').next().and_then(|port| port.parse().ok()), path }
    }

    /// The target's listener on the port that this names. The inspector opens before the program runs, so
    /// when it chose its own port, it is the one with the lowest descriptor.
    pub(crate) fn listener(&self, process: &Process, usual_port: u16) -> Option<OwnedListener> {
        let port = self.port.unwrap_or(usual_port);
        process.listeners().into_iter().find(|listener| port == 0 || listener.port() == port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_the_option_is_read() {
        let read = |word: &str| {
            InspectOption::among(&["node".into(), word.into()]).map(|found| (found.port, found.path))
        };
        assert_eq!(read("--inspect"), Some((None, None)));
        assert_eq!(read("--inspect=localhost"), Some((None, None)));
        assert_eq!(read("--inspect-brk=9300"), Some((Some(9300), None)));
        assert_eq!(read("--inspect=[::1]:0/a/b"), Some((Some(0), Some("/a/b".into()))));
        assert_eq!(read("--inspect-port=1"), None);
    }
}
