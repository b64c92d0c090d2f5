//! Text as editors save it, made into UTF-8 with `\n` line ends.

use std::path::Path;

use monitor_model::{Files, decode_text};

const SETTINGS_LIMIT: u64 = 1 << 20;

/// A file's text, with `\n` line ends.
pub(crate) fn decode(bytes: &[u8]) -> String {
    normalise(decode_text(bytes).into_owned())
}

/// Drops the `\r` of line ends.
pub(crate) fn normalise(text: String) -> String {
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
