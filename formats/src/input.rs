//! A file's content, whichever way it was saved.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::json::Object;
use crate::{DecodeError, MAX_PROFILE_BYTES, gzip};

/// A pprof file is gzipped already, and people and servers gzip it again.
const MAX_GZIP_LAYERS: usize = 3;

/// Unpacked content, and the views of it that formats share.
pub(crate) struct Input<'a> {
    pub(crate) bytes: &'a [u8],
    /// The content with no BOM and with lines that end in LF or CRLF. Empty for binary content.
    pub(crate) text: &'a str,
    json: OnceCell<Option<serde_json::Result<Object<'a>>>>,
}

impl<'a> Input<'a> {
    /// The content as a JSON object, if it starts like one.
    pub(crate) fn json(&self) -> Option<&serde_json::Result<Object<'a>>> {
        self.json.get_or_init(|| Object::opens(self.text).then(|| Object::parse(self.text))).as_ref()
    }

    /// The content, if it is a whole JSON object.
    pub(crate) fn object(&self) -> Option<&Object<'a>> {
        self.json()?.as_ref().ok()
    }
}

/// Unpacks and decodes `bytes` for `read`.
pub(crate) fn with<T>(
    bytes: &[u8],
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
    let mut text = match utf16_order(&bytes) {
        Some(unit) => Cow::Owned(from_utf16(&bytes, unit)?),
        None if is_binary(&bytes) => Cow::Borrowed(""),
        None => from_utf8(&bytes),
    };
    if !text.trim_end().contains('\n') && text.contains('\r') {
        text = Cow::Owned(text.replace('\r', "\n"));
    }
    if (text.contains('\x1b') || text.contains('\u{a0}'))
        && !Object::opens(text.trim_start_matches('\u{feff}'))
    {
        text = Cow::Owned(without_styling(&text));
    }
    let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\0', '\x1a']);
    if text.trim().is_empty() && (utf16_order(&bytes).is_some() || !is_binary(&bytes)) {
        return Err(DecodeError::Empty);
    }
    read(&Input { bytes: &bytes, text, json: OnceCell::new() })
}

/// Protobuf's tags and lengths are full of these control characters. Text has a stray one at most.
fn is_binary(bytes: &[u8]) -> bool {
    let head = &bytes[..bytes.len().min(256)];
    head.iter().filter(|byte| **byte <= 8).count() > 2
}

/// How to join two bytes, if this is UTF-16. Without a BOM, the zero halves of ASCII characters show it.
fn utf16_order(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    let (units, _) = bytes[..bytes.len().min(512)].as_chunks::<2>();
    let mostly_ascii = |unit: fn([u8; 2]) -> u16| {
        let ascii = units.iter().filter(|pair| matches!(unit(**pair), 9..=13 | 32..=126)).count();
        ascii * 2 > units.len()
    };
    let orders: [fn([u8; 2]) -> u16; 2] = [u16::from_le_bytes, u16::from_be_bytes];
    let first = *units.first()?;
    let marked = orders.into_iter().find(|unit| unit(first) == 0xfeff);
    marked.or_else(|| orders.into_iter().find(|unit| mostly_ascii(*unit)))
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, DecodeError> {
    let (units, []) = bytes.as_chunks::<2>() else {
        return Err(DecodeError::Cut { format: "UTF-16" });
    };
    let characters = char::decode_utf16(units.iter().copied().map(unit));
    Ok(characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
}

/// Bytes that are not UTF-8 read as Latin-1, which keeps different names different.
fn from_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    Cow::Owned(text)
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
