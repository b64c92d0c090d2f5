//! Reads outside text, and keeps it harmless and short.

use std::borrow::Cow;

/// A file's bytes as text: UTF-8, or whatever a byte order mark says. What is not valid there becomes `�`.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The same for bytes that are stored or written back, where a `�` would be a loss. `None` if there would be one.
pub fn decode_text_exactly(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (!is_damaged).then_some(text)
}

/// `text` with control and direction-changing characters spelled out, so a terminal shows them as text.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// At most `limit` characters of `text`. A cut ends in `…`.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.chars().nth(limit).is_none() {
        return Cow::Borrowed(text);
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("a\x1b[2Jb\n\u{202e}é"), "a\\u{1b}[2Jb\\n\\u{202e}é");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!((clip("años", 4), clip("añosa", 4)), ("años".into(), "año…".into()));
    }
}
