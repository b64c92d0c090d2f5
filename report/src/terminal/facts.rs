//! Small pieces for the commands that have no view of their own.

use anstyle::Style;
use jiff::Timestamp;

use super::Terminal;
use crate::wording;

impl Terminal {
    /// How long ago something was, in words.
    pub fn ago(&self, then: Timestamp) -> String {
        wording::ago(&self.now, then)
    }

    /// Labelled values, one under the other.
    pub fn facts<'a>(&self, facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
        let mut page = self.page();
        facts.into_iter().for_each(|(label, value)| page.field(label, Style::new(), &value));
        page.finish()
    }
}
