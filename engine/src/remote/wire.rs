//! What the two monitors say to each other. Each message is one line of JSON:
//!
//! ```text
//! there  @monitor {"protocol":2,"version":"0.1.0"}
//! here   {"protocol":2,"operation":"investigate","confirm":true,"request":{…}}
//! there  @monitor {"done":{"result":null,"attachment_bytes":48211}}
//! there  (48211 bytes)
//! ```
//!
//! The mark sets a message apart from what a shell profile prints. The request waits for the greeting, so
//! that a profile which reads stdin cannot eat it. The end of stdin cuts the operation's window.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Goes up whenever a monitor of the version before could misread a message, a request or a result.
pub(super) const PROTOCOL: u32 = 2;
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) const MAX_REQUEST_BYTES: u64 = 1 << 20;
/// The greeting, and all that a login prints before it.
pub(super) const MAX_GREETING_BYTES: u64 = 1 << 20;
pub(super) const MAX_REPLY_BYTES: u64 = 32 << 20;
/// A full bundle, with room for its packing.
pub(super) const MAX_ATTACHMENT_BYTES: u64 = monitor_evidence::MAX_BUNDLE_BYTES + (1 << 20);

const MARK: &[u8] = b"@monitor ";

/// The first message. No version may change its shape.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Greeting {
    pub(super) protocol: u32,
    pub(super) version: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) protocol: u32,
    pub(super) operation: String,
    /// Whether the user has agreed to an operation that acts.
    #[serde(default)]
    pub(super) confirm: bool,
    #[serde(default)]
    pub(super) request: Value,
    /// How the result is to say what to do next.
    #[serde(default)]
    pub(super) voice: monitor_model::Voice,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Done {
        result: Value,
        attachment_bytes: u64,
    },
    /// The operation ran, or was refused, as it would have been for a user on the server.
    Failed {
        code: Box<Value>,
        message: String,
        #[serde(default)]
        detail: Value,
    },
    /// The call is not one that this monitor knows.
    Unsupported {
        why: String,
    },
}

/// A result, and the file that comes with it.
#[derive(Debug)]
pub(super) struct Answer {
    pub(super) result: Value,
    pub(super) attachment: Vec<u8>,
}

/// Why there is no message.
#[derive(Debug)]
pub(super) enum Unread {
    Ended,
    TimedOut,
    TooLong(u64),
    Garbled(String),
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::TimedOut { Self::TimedOut } else { Self::Ended }
    }
}

pub(super) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub(super) fn write_marked(
    output: &mut impl Write,
    message: &impl Serialize,
    attachment: &[u8],
) -> io::Result<()> {
    // What came before may not have ended its line.
    output.write_all(&[&b"\n"[..], MARK, &line(message)?].concat())?;
    output.write_all(attachment)?;
    output.flush()
}

/// The next line that starts with `mark`, within `limit` bytes in all.
fn read<T: DeserializeOwned>(input: &mut impl BufRead, mark: &[u8], limit: u64) -> Result<T, Unread> {
    let (mut input, mut line) = (input.take(limit), Vec::new());
    loop {
        line.clear();
        input.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Err(if input.limit() == 0 { Unread::TooLong(limit) } else { Unread::Ended });
        }
        if let Some(message) = line.strip_prefix(mark) {
            return serde_json::from_slice(message).map_err(|error| Unread::Garbled(error.to_string()));
        }
    }
}

pub(super) fn read_marked<T: DeserializeOwned>(input: &mut impl BufRead, limit: u64) -> Result<T, Unread> {
    read(input, MARK, limit)
}

pub(super) fn read_call(input: &mut impl BufRead) -> Result<Call, Unread> {
    read(input, b"", MAX_REQUEST_BYTES)
}

pub(super) fn read_attachment(input: &mut impl Read, length: u64) -> Result<Vec<u8>, Unread> {
    if length > MAX_ATTACHMENT_BYTES {
        return Err(Unread::TooLong(MAX_ATTACHMENT_BYTES));
    }
    let mut bytes = Vec::new();
    input.take(length).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(Unread::Ended) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_found_among_noise_and_its_attachment_is_exact() {
        let mut stream = b"Welcome!\r\n\xff{\"protocol\":9}\nno line end".to_vec();
        write_marked(&mut stream, &Greeting { protocol: 1, version: "x".into() }, b"\n@monitor ").unwrap();
        stream.extend(b"logout\n");
        let mut input = &stream[..];
        assert_eq!(read_marked::<Greeting>(&mut input, 1000).unwrap().protocol, 1);
        assert_eq!(read_attachment(&mut input, 10).unwrap(), b"\n@monitor ");
        assert!(matches!(read_attachment(&mut input, 10), Err(Unread::Ended)));
    }

    #[test]
    fn endless_output_is_refused_at_its_cap() {
        for byte in [b'\n', b'x'] {
            let mut endless = io::BufReader::new(io::repeat(byte));
            assert!(matches!(read_marked::<Greeting>(&mut endless, 1000), Err(Unread::TooLong(1000))));
        }
        assert!(matches!(read_attachment(&mut io::repeat(0), u64::MAX), Err(Unread::TooLong(_))));
    }

    #[test]
    fn the_messages_of_protocol_2_are_read() {
        let mut there = &br#"@monitor {"protocol":2,"version":"0.1.0"}
@monitor {"done":{"result":[],"attachment_bytes":0}}
@monitor {"failed":{"code":"not_found","message":"no such process"}}
@monitor {"unsupported":{"why":"unknown operation"}}
"#[..];
        assert_eq!(read_marked::<Greeting>(&mut there, 1000).unwrap().protocol, PROTOCOL);
        let replies = [(); 3].map(|()| read_marked(&mut there, 1000).unwrap());
        assert!(matches!(replies, [Reply::Done { .. }, Reply::Failed { .. }, Reply::Unsupported { .. }]));
    }
}
