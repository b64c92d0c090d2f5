//! Ending a session with Node only once it has nothing left to send.
//!
//! Node crashes if a message reaches its inspector's thread just as the other end hangs up. So a guard holds the
//! connection too, and hangs up after the reply to one last command.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::time::Duration;

use memchr::memmem;
use monitor_model::Window;
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::runtimes::guard::{GUARD_PATIENCE, Guard, await_end_of};
use crate::runtimes::http::is_only_slow;

/// The hidden command that runs [`end_session`]. Its standard output is the connection.
pub const END_SESSION_COMMAND: &str = "end-session";
/// It also stops the messages of workers. No other command's id is as high.
const LAST_COMMAND: &str = r#"{"id":2147483646,"method":"NodeWorker.disable"}"#;
const ITS_REPLY: &[u8] = br#"{"id":2147483646,"#;
/// With this frame Node ends the session, and its main thread waits until the connection is closed.
const CLOSE_FRAME: &[u8] = b"\x88\x00";
const PATIENCE: Duration = Duration::from_millis(500);

/// Dropping it ends the session.
pub(super) struct Parting(Option<Guard>);

impl Parting {
    pub(super) fn of(connection: &TcpStream) -> io::Result<Self> {
        Guard::start(&[END_SESSION_COMMAND], OwnedFd::from(connection.try_clone()?).into())
            .map(Some)
            .map(Self)
    }
}

impl Drop for Parting {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|guard| guard.finish(&Window::of(PATIENCE)));
    }
}

/// Once `monitor` has ended, returns as soon as the connection may be closed.
pub fn end_session(connection: TcpStream, monitor: impl Read) {
    await_end_of(monitor);
    await_last_reply(&connection);
}

/// monitor may have been killed in the middle of a frame, so what comes is searched and not parsed.
fn await_last_reply(mut connection: impl Read + Write) {
    if WebSocket::from_raw_socket(&mut connection, Role::Client, None)
        .send(Message::text(LAST_COMMAND))
        .is_err()
    {
        return;
    }
    let (patience, mut buffer, mut recent) = (Window::of(GUARD_PATIENCE), vec![0; 64 << 10], Vec::new());
    while patience.is_open() && memmem::find(&recent, ITS_REPLY).is_none() && !recent.ends_with(CLOSE_FRAME) {
        recent.drain(..recent.len().saturating_sub(ITS_REPLY.len()));
        match connection.read(&mut buffer) {
            Ok(length @ 1..) => recent.extend(&buffer[..length]),
            Err(error) if is_only_slow(&error) => {}
            _ => return,
        }
    }
}
