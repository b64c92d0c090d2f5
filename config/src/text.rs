//! The file's bytes, however they were saved, as text.

use std::io;

use flate2::read::MultiGzDecoder;
use monitor_model::read_capped;

/// The largest settings file, packed or not.
pub(crate) const MAX_BYTES: u64 = 1 << 20;

/// The settings with `\n` line ends.
#[derive(Debug, Default)]
pub(crate) struct Text {
    pub(crate) content: String,
    pub(crate) had_crlf: bool,
    /// It is in some 8-bit encoding, so letters outside ASCII may have been misread.
    pub(crate) is_guessed: bool,
}

impl Text {
    pub(crate) fn decode(mut bytes: Vec<u8>) -> io::Result<Self> {
        if bytes.starts_with(&[0x1f, 0x8b]) {
            bytes = read_capped(MultiGzDecoder::new(bytes.as_slice()), MAX_BYTES)?;
        }
        let mut is_guessed = false;
        let content = match bytes[..] {
            [0xff, 0xfe, ..] | [1..0x80, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
            [0xfe, 0xff, ..] | [0, 1..0x80, ..] => utf16(&bytes, u16::from_be_bytes)?,
            _ => String::from_utf8(bytes).unwrap_or_else(|other| {
                is_guessed = true;
                other.as_bytes().iter().copied().map(char::from).collect()
            }),
        };
        let had_crlf = content.contains("\r\n");
        let content = content.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        let content = content.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { content, had_crlf, is_guessed })
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> io::Result<String> {
    let (units, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(units.iter().copied().map(unit)).collect();
    text.ok()
        .filter(|_| rest.is_empty())
        .ok_or_else(|| io::Error::other("it is damaged UTF-16; save it as UTF-8"))
}
