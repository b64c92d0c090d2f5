//! Masks text that comes in pieces, of which any may end inside a secret.

use monitor_model::mask;

use crate::connection::without_keys;

/// A longer line is taken as several.
const LONGEST_LINE: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Screen {
    /// The line so far, as it came. A secret may be known by the words before it.
    line: String,
    /// How many bytes of its masked form have been let through.
    passed: usize,
}

impl Screen {
    /// What can be shown now. The last word is held back.
    pub(crate) fn pass(&mut self, piece: &str) -> String {
        let mut shown = String::new();
        for part in piece.split_inclusive('\n') {
            self.line.push_str(part);
            if part.ends_with('\n') || self.line.len() > LONGEST_LINE {
                shown += &self.flush();
            }
        }
        shown + &self.up_to(self.line.trim_end_matches(|c: char| c.is_ascii_graphic()).len())
    }

    /// All that is held back.
    pub(crate) fn flush(&mut self) -> String {
        let rest = self.up_to(self.line.len());
        *self = Self::default();
        rest
    }

    fn up_to(&mut self, end: usize) -> String {
        let masked = mask(&without_keys(&self.line[..end])).into_owned();
        let new = masked.get(self.passed..).unwrap_or_default();
        self.passed += new.len();
        new.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_masked_the_same_wherever_it_is_cut() {
        let text = format!("Añade ghp_{} here,\nand postgres://app:s3cret@db/shop", "a1B2".repeat(9));
        assert!(!mask(&text).contains("a1B2") && !mask(&text).contains("s3cret"));
        for (at, _) in text.char_indices() {
            let mut screen = Screen::default();
            assert_eq!(screen.pass(&text[..at]) + &screen.pass(&text[at..]) + &screen.flush(), mask(&text));
        }
    }
}
