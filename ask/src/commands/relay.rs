//! The way from a command back to the toolbox: a socket in a private folder, and a small program that joins it to stdio.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, channel};
use std::sync::{Arc, Weak};

use monitor_mcp::{Listed, lend};
use tempfile::TempDir;

use super::Event;

/// The hidden command of monitor's that [`relay`] is.
pub const RELAY_COMMAND: &str = "relay-tools";

/// Joins stdin and stdout to a socket, until either side leaves.
pub fn relay(socket: &Path) -> io::Result<()> {
    let mut from_monitor = UnixStream::connect(socket)?;
    let mut to_monitor = from_monitor.try_clone()?;
    std::thread::Builder::new().spawn(move || {
        let _ = pass(&mut io::stdin(), &mut to_monitor);
        to_monitor.shutdown(std::net::Shutdown::Both)
    })?;
    pass(&mut from_monitor, &mut io::stdout())
}

/// `io::copy` would splice, which holds a pipe's lock while it waits for the socket.
fn pass(from: &mut impl Read, to: &mut impl Write) -> io::Result<()> {
    let mut bytes = [0; 16 << 10];
    while let length @ 1.. = from.read(&mut bytes)? {
        to.write_all(&bytes[..length])?;
        to.flush()?;
    }
    Ok(())
}

pub(super) struct Relay {
    folder: TempDir,
    is_open: Option<Arc<()>>,
}

impl Relay {
    /// Offers `tools` to whoever connects. Each call becomes an event.
    pub(super) fn open(tools: Vec<Listed>, events: SyncSender<Event>) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("monitor-ask-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()?;
        let is_open = Arc::new(());
        let (alive, relay): (Weak<()>, _) =
            (Arc::downgrade(&is_open), Self { folder, is_open: Some(is_open) });
        let listener = UnixListener::bind(relay.socket())?;
        std::thread::Builder::new().name("relay".into()).spawn(move || {
            for client in listener.incoming().map_while(Result::ok).take_while(|_| alive.strong_count() > 0) {
                let (tools, events) = (tools.clone(), events.clone());
                let answer = move |tool, arguments| {
                    let (reply, replied) = channel();
                    events.send(Event::Called { tool, arguments, reply }).ok()?;
                    replied.recv().ok()
                };
                let _ = std::thread::Builder::new().spawn(move || lend(client, tools, answer));
            }
        })?;
        Ok(relay)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn socket(&self) -> PathBuf {
        self.folder().join("tools")
    }

    /// The program that a command is to start as its MCP server, and its arguments.
    pub(super) fn server(&self) -> io::Result<(String, [String; 2])> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        Ok((text(std::env::current_exe()?), [RELAY_COMMAND.into(), text(self.socket())]))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        // The thread that accepts notices at its next client.
        self.is_open = None;
        let _ = UnixStream::connect(self.socket());
    }
}
