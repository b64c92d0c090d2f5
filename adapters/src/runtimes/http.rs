//! One HTTP GET on a connection that is proven to be the target's.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use monitor_host::{OwnedListener, PortError};
use monitor_model::{Code, Limitation, Window};

const POLL: Duration = Duration::from_millis(25);
const BODY_LIMIT: usize = 256 << 20;

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) body: Vec<u8>,
}

/// A request that has been sent.
pub(crate) struct Pending {
    stream: TcpStream,
    port: u16,
    received: Vec<u8>,
}

/// Connects, with reads that return often enough to notice a deadline.
pub(crate) fn connect(listener: &OwnedListener, patience: &Window) -> Result<TcpStream, Limitation> {
    let stream = listener.connect(patience).map_err(|error| unproven(&error))?;
    let timeouts =
        stream.set_read_timeout(Some(POLL)).and(stream.set_write_timeout(Some(Duration::from_secs(2))));
    timeouts.map_err(|error| broken(listener.port(), &error))?;
    Ok(stream)
}

pub(crate) fn unproven(error: &PortError) -> Limitation {
    let code =
        if matches!(error, PortError::Connect { .. }) { Code::ProfilerFailed } else { Code::PortNotOwned };
    Limitation::new(code, error.to_string(), "check that the process is running and that the port is its own")
}

pub(crate) fn is_only_slow(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut | io::ErrorKind::Interrupted)
}

pub(crate) fn broken(port: u16, cause: &dyn std::fmt::Display) -> Limitation {
    Limitation::new(
        Code::ProfilerFailed,
        format!("the exchange on its port {port} failed: {cause}"),
        "run it again",
    )
}

pub(crate) fn get(listener: &OwnedListener, path: &str, patience: &Window) -> Result<Response, Limitation> {
    Pending::send(listener, path, patience)?.finish(patience)
}

impl Pending {
    /// HTTP/1.0, so that the reply is never chunked.
    pub(crate) fn send(listener: &OwnedListener, path: &str, patience: &Window) -> Result<Self, Limitation> {
        let (mut stream, port) = (connect(listener, patience)?, listener.port());
        let request =
            format!("GET {path} HTTP/1.0\r\nHost: {}\r\nUser-Agent: monitor\r\n\r\n", listener.address());
        stream.write_all(request.as_bytes()).map_err(|error| broken(port, &error))?;
        Ok(Self { stream, port, received: Vec::new() })
    }

    /// Tells the server that the client has gone, while still listening.
    pub(crate) fn hang_up(&self) {
        // If this fails, so does the next read, and that is reported.
        let _ = self.stream.shutdown(Shutdown::Write);
    }

    /// The reply, or `None` if the window ends first.
    pub(crate) fn read_until(&mut self, window: &Window) -> Result<Option<Response>, Limitation> {
        let mut chunk = vec![0; 64 << 10];
        while window.is_open() {
            // A read with the usual timeout could overrun a short window.
            let _ = self
                .stream
                .set_read_timeout(Some(POLL.min(window.remaining()).max(Duration::from_millis(1))));
            let read = match self.stream.read(&mut chunk) {
                Ok(read) => read,
                Err(error) if is_only_slow(&error) => continue,
                Err(error) => return Err(broken(self.port, &error)),
            };
            self.received.extend(&chunk[..read]);
            if let Some(response) =
                Response::parse(&mut self.received, read == 0).map_err(|why| broken(self.port, &why))?
            {
                return Ok(Some(response));
            }
        }
        Ok(None)
    }

    pub(crate) fn finish(mut self, patience: &Window) -> Result<Response, Limitation> {
        self.read_until(patience)?.ok_or_else(|| {
            let message = format!("its port {} did not answer in {:.0?}", self.port, patience.length());
            Limitation::new(Code::Timeout, message, "run it again; the process may be stopped or overloaded")
        })
    }
}

impl Response {
    /// Takes the reply from `received`, once it is whole.
    pub(crate) fn parse(received: &mut Vec<u8>, is_closed: bool) -> Result<Option<Self>, &'static str> {
        if received.len() > BODY_LIMIT {
            return Err("the reply is over 256 MiB");
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Response::new(&mut headers);
        let start = match head.parse(received).map_err(|_| "the reply is not HTTP")? {
            httparse::Status::Complete(start) => start,
            httparse::Status::Partial if is_closed => return Err("it closed the connection"),
            httparse::Status::Partial if received.len() > 64 << 10 => {
                return Err("the reply is not HTTP");
            }
            httparse::Status::Partial => return Ok(None),
        };
        let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let length: Option<usize> =
            length.and_then(|header| std::str::from_utf8(header.value).ok()?.trim().parse().ok());
        let status = head.code.unwrap_or(0);
        match length.map_or(is_closed, |length| received.len() - start >= length) {
            true => Ok(Some(Self { status, body: received.split_off(start) })),
            false if is_closed => Err("the reply was cut short"),
            false => Ok(None),
        }
    }
}
