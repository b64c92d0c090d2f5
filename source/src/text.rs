//! Text as editors save it, made into UTF-8 with `\n` line ends.

use std::borrow::Cow;
use std::path::Path;

use monitor_model::Files;

const SETTINGS_LIMIT: u64 = 1 << 20;

/// Reads UTF-8, UTF-16 of either byte order with or without a mark, and anything else as Latin-1.
pub(crate) fn decode(bytes: &[u8]) -> String {
    normalise(to_utf8(bytes).into_owned())
}

/// The same, leaving line ends as they are, which spares most files a copy.
pub(crate) fn to_utf8(bytes: &[u8]) -> Cow<'_, str> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..0x80, 0, 1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..0x80, 0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] => String::from_utf8_lossy(rest),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    let units = bytes.as_chunks().0.iter().copied().map(unit);
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Drops a byte order mark and the `\r` of line ends.
pub(crate) fn normalise(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    match text.contains('\r') {
        false => text,
        true if text.contains('\n') => text.replace("\r\n", "\n"),
        true => text.replace('\r', "\n"),
    }
}

/// A manifest or another small file, or nothing if it cannot be read.
pub(crate) fn read_settings(files: &dyn Files, path: &Path) -> Option<String> {
    files.read(path, SETTINGS_LIMIT).ok().map(|bytes| decode(&bytes))
}

pub(crate) fn is_identifier_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The offsets at which `word` stands in `text` as a whole identifier.
pub(crate) fn occurrences<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    text.match_indices(word).map(|(at, _)| at).filter(move |&at| is_whole_word(text, at, at + word.len()))
}

pub(crate) fn is_whole_word(text: &str, start: usize, end: usize) -> bool {
    text.get(..start).is_some_and(|before| !before.ends_with(is_identifier_char))
        && text.get(end..).is_some_and(|after| !after.starts_with(is_identifier_char))
}

pub(crate) fn mentions(text: &str, word: &str) -> bool {
    text.contains(word) && occurrences(text, word).next().is_some()
}

pub(crate) fn is_binary(text: &str) -> bool {
    text.as_bytes()[..text.len().min(1024)].contains(&0)
}
