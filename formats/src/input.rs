//! A file's content, whichever way it was saved.

use std::borrow::Cow;
use std::cell::OnceCell;

use monitor_model::{ProfileKind, decode_text};

use crate::json::Object;
use crate::{DecodeError, MAX_PROFILE_BYTES, gzip};

/// A pprof file is gzipped already, and people and servers gzip it again.
const MAX_GZIP_LAYERS: usize = 3;

const MOST_LINES: usize = 24_000_000;

/// Unpacked content, and the views of it that formats share.
pub(crate) struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    /// The content with no BOM and with lines that end in LF or CRLF. Empty for binary content.
    pub(crate) text: &'a str,
    /// Which to read of a file that holds several kinds of profile.
    pub(crate) wanted: Option<ProfileKind>,
    json: OnceCell<Option<serde_json::Result<Object<'a>>>>,
}

impl<'a> Input<'a> {
    /// The content as a JSON object, if it starts like one.
    pub(crate) fn json(&self) -> Option<&serde_json::Result<Object<'a>>> {
        self.json.get_or_init(|| Object::opens(self.text).then(|| Object::parse(self.text))).as_ref()
    }

    /// The content, if it starts like a JSON array of objects.
    pub(crate) fn array(&self) -> Option<&'a str> {
        Some(self.text).filter(|text| text.trim_start().strip_prefix('[').is_some_and(Object::opens))
    }

    /// The content, if it is a whole JSON object.
    pub(crate) fn object(&self) -> Option<&Object<'a>> {
        self.json()?.as_ref().ok()
    }
}

/// Unpacks and decodes `bytes` for `read`.
pub(crate) fn with<T>(
    bytes: &[u8],
    wanted: Option<ProfileKind>,
    read: impl FnOnce(&Input) -> Result<T, DecodeError>,
) -> Result<T, DecodeError> {
    if bytes.len() as u64 > MAX_PROFILE_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let mut bytes = Cow::Borrowed(bytes);
    for _ in 0..MAX_GZIP_LAYERS {
        if gzip::is_packed(&bytes) {
            bytes = Cow::Owned(gzip::unpack(&bytes, MAX_PROFILE_BYTES)?);
        }
    }
    let is_binary = is_binary(&decode_text(&bytes[..bytes.len().min(1024)]));
    let mut text = if is_binary { Cow::Borrowed("") } else { decode_text(&bytes) };
    if !text.trim_end().contains('\n') && text.contains('\r') {
        text = Cow::Owned(text.replace('\r', "\n"));
    }
    if (text.contains('\x1b') || text.contains('\u{a0}')) && !Object::opens(&text) {
        text = Cow::Owned(without_styling(&text));
    }
    if !Object::opens(&text)
        && text.len() > MOST_LINES
        && text.bytes().filter(|byte| *byte == b'\n').count() > MOST_LINES
    {
        return Err(DecodeError::TooIntricate);
    }
    if let Some(dump) = crate::logs::dump_in(&text) {
        text = Cow::Owned(dump);
    }
    let text = text.trim_end_matches(['\0', '\x1a']);
    if text.trim().is_empty() && !is_binary {
        return Err(DecodeError::Empty);
    }
    read(&Input { bytes: &bytes, text, wanted, json: OnceCell::new() })
}

/// Protobuf's tags and lengths are full of these control characters. Text has a stray one at most.
fn is_binary(text: &str) -> bool {
    text.chars().take(256).filter(|c| *c <= '\x08').count() > 2
}

/// Undoes the colours of a log and the no-break spaces of a web page, from which dumps get copied.
fn without_styling(text: &str) -> String {
    let mut parts = text.split("\x1b[");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\x1b[", part]),
        }
    }
    plain.replace('\u{a0}', " ")
}
