//! Commands and their replies, to the main thread or to a worker.

use std::hash::{BuildHasher, RandomState};
use std::net::TcpStream;

use monitor_host::OwnedListener;
use monitor_model::{Code, Limitation, Window, clip};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{HandshakeError, Message, WebSocket};

use super::HANDSHAKE_TIME;
use super::mailbox::Mailbox;
use super::parting::Parting;
use crate::runtimes::http::{self, broken, is_only_slow};

const MESSAGE_LIMIT: usize = 256 << 20;

/// A JavaScript thread of the target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Thread {
    Main,
    /// By the id of its session.
    Worker(String),
}

/// A command that awaits its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket(u64);

pub(crate) struct Session {
    parting: Option<Parting>,
    socket: WebSocket<TcpStream>,
    port: u16,
    last_id: u64,
    mailbox: Mailbox,
}

impl Session {
    pub(crate) fn open(listener: &OwnedListener, path: &str) -> Result<Self, Limitation> {
        let (port, patience) = (listener.port(), Window::of(HANDSHAKE_TIME));
        let stream = http::connect(listener, &patience)?;
        let config = WebSocketConfig::default()
            .max_message_size(Some(MESSAGE_LIMIT))
            .max_frame_size(Some(MESSAGE_LIMIT));
        let url = format!("ws://{}{path}", listener.address());
        let mut handshake = tungstenite::client::client_with_config(url, stream, Some(config));
        let socket = loop {
            handshake = match handshake {
                Ok((socket, _)) => break socket,
                Err(HandshakeError::Interrupted(begun)) if patience.is_open() => begun.handshake(),
                Err(HandshakeError::Interrupted(_)) => {
                    return Err(broken(port, &"the inspector did not answer"));
                }
                // The error can quote the path, which is the inspector's password.
                Err(HandshakeError::Failure(_)) => {
                    return Err(broken(port, &"the inspector refused the session"));
                }
            };
        };
        // Bun sends each reply to every session, so two must not use the same ids. V8 takes 31 bits.
        let last_id = RandomState::new().hash_one(port) >> 34;
        Ok(Self { parting: None, socket, port, last_id, mailbox: Mailbox::default() })
    }

    /// Makes sure that it will not end while a message is on its way.
    pub(super) fn part_gently(&mut self) -> Result<(), Limitation> {
        let unguarded =
            |error| broken(self.port, &format!("the process that would end it cannot start: {error}"));
        self.parting = Some(Parting::of(self.socket.get_ref()).map_err(unguarded)?);
        Ok(())
    }

    /// The main thread, and the workers that are attached now.
    pub(crate) fn threads(&self) -> Vec<Thread> {
        std::iter::once(Thread::Main)
            .chain(self.mailbox.workers.iter().cloned().map(Thread::Worker))
            .collect()
    }

    pub(crate) fn send(
        &mut self,
        thread: &Thread,
        method: &str,
        params: Value,
    ) -> Result<Ticket, Limitation> {
        self.last_id += 1;
        let ticket = Ticket(self.last_id);
        let command = json!({"id": ticket.0, "method": method, "params": params}).to_string();
        match thread {
            Thread::Main => {
                self.socket.send(Message::text(command)).map_err(|error| broken(self.port, &error))?
            }
            Thread::Worker(id) => {
                self.send(
                    &Thread::Main,
                    "NodeWorker.sendMessageToWorker",
                    json!({"sessionId": id, "message": command}),
                )?;
            }
        }
        Ok(ticket)
    }

    /// The reply to a command, if it has come.
    pub(crate) fn take<T: DeserializeOwned>(&mut self, ticket: Ticket) -> Option<Result<T, Limitation>> {
        let refused = |why: &str| broken(self.port, &format!("the inspector answered: {}", clip(why, 120)));
        Some(self.mailbox.reply(ticket.0)?.map_err(|why| refused(&why)))
    }

    pub(crate) fn wait<T: DeserializeOwned>(
        &mut self,
        thread: &Thread,
        ticket: Ticket,
        patience: &Window,
    ) -> Result<T, Limitation> {
        loop {
            if let Some(reply) = self.take(ticket) {
                return reply;
            }
            if !self.threads().contains(thread) {
                return Err(broken(self.port, &"a worker thread ended"));
            }
            if let Some(cut) = patience.cut_by() {
                return Err(cut.limitation(patience.elapsed()));
            }
            if !patience.is_open() {
                let message = format!(
                    "the inspector on port {} ran no command for {:.0?}: JavaScript is held up in a native call, such as execSync",
                    self.port,
                    patience.length()
                );
                return Err(Limitation::new(
                    Code::Unresponsive,
                    message,
                    "look for a synchronous call that has not returned",
                ));
            }
            self.pump()?;
        }
    }

    /// Sends a command to the main thread and waits for its reply.
    pub(crate) fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: Value,
        patience: &Window,
    ) -> Result<T, Limitation> {
        let ticket = self.send(&Thread::Main, method, params)?;
        self.wait(&Thread::Main, ticket, patience)
    }

    /// Takes the events of one kind that have come.
    pub(crate) fn events<T: DeserializeOwned>(&mut self, method: &str) -> Vec<T> {
        self.mailbox.events(method)
    }

    /// Reads one message, or returns after a short while without one.
    pub(crate) fn pump(&mut self) -> Result<(), Limitation> {
        match self.socket.read() {
            Ok(Message::Text(text)) => self.mailbox.file(&text),
            Ok(Message::Close(_)) => return Err(broken(self.port, &"the inspector closed the session")),
            Ok(_) => {}
            Err(tungstenite::Error::Io(error)) if is_only_slow(&error) => {}
            Err(error) => return Err(broken(self.port, &error)),
        }
        if self.mailbox.is_overfull() {
            return Err(broken(self.port, &"the inspector sent more than 512 MiB"));
        }
        Ok(())
    }
}
