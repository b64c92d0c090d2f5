//! Lines that fit a width. All text enters through here, and is made printable on the way.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use monitor_model::{clip, printable};
use unicode_width::UnicodeWidthStr;

pub(super) const PLAIN: Style = Style::new();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default().bold();
pub(super) const WARN: Style = AnsiColor::Yellow.on_default();
pub(super) const PLACE: Style = AnsiColor::Cyan.on_default();

/// The columns that a field's label takes.
const LABEL: usize = 10;
const LONGEST_PARAGRAPH: usize = 2_000;

pub(super) fn width_of(text: &str) -> usize {
    printable(text).width()
}

/// `text` in at most `width` columns, without its end if need be.
pub(super) fn fit(text: &str, width: usize) -> String {
    let mut text = printable(&clip(text, LONGEST_PARAGRAPH)).into_owned();
    if text.width() <= width {
        return text;
    }
    let ends = text.char_indices().map(|(at, _)| at);
    text.truncate(ends.take_while(|end| text[..*end].width() < width).last().unwrap_or(0));
    text.extend((width > 0).then_some('…'));
    text
}

/// A path in at most `width` columns, without its start if need be.
pub(super) fn fit_path(path: &str, width: usize) -> String {
    let path = printable(path);
    if path.width() <= width {
        return path.into_owned();
    }
    let starts = path.char_indices().rev().take(LONGEST_PARAGRAPH).map(|(at, _)| at);
    let start = starts.take_while(|start| path[*start..].width() < width).last().unwrap_or(path.len());
    format!("…{}", &path[start..])
}

/// A function and its location in `width` columns together. The location keeps at least half.
pub(super) fn fit_place(func: &str, location: &str, width: usize) -> (String, String) {
    let location = fit_path(location, width.saturating_sub(width_of(func)).max(width / 2));
    (fit(func, width.saturating_sub(location.width())), location)
}

/// A label that is too long still ends in a space.
fn padded(label: &str) -> String {
    format!("{label:0$} ", LABEL - 1)
}

pub(super) struct Page {
    pub(super) width: usize,
    text: String,
}

impl Page {
    pub(super) fn new(width: usize) -> Self {
        Self { width, text: String::new() }
    }

    /// One line. What does not fit is cut off.
    pub(super) fn line(&mut self, spans: &[(Style, &str)]) {
        let mut room = self.width;
        for (style, text) in spans.iter().filter(|(_, text)| !text.is_empty()) {
            let text = fit(text, room);
            room = room.saturating_sub(text.width());
            let _ = write!(self.text, "{style}{text}{style:#}");
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    /// A blank line, unless there is one already.
    pub(super) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Wrapped text that hangs after `lead`.
    pub(super) fn paragraph(&mut self, lead: &[(Style, &str)], style: Style, text: &str) {
        let indent = " ".repeat(lead.iter().map(|(_, text)| width_of(text)).sum());
        let options = textwrap::Options::new(self.width.saturating_sub(indent.len()).max(2))
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        let (text, hanging) = (clip(text, LONGEST_PARAGRAPH), [(PLAIN, indent.as_str())]);
        for (index, line) in textwrap::wrap(&printable(&text), options).iter().enumerate() {
            self.line(&[if index == 0 { lead } else { &hanging }, &[(style, line)]].concat());
        }
    }

    /// The width that is left beside a label.
    pub(super) fn field_width(&self) -> usize {
        self.width - LABEL
    }

    /// One line beside a label, which may be empty.
    pub(super) fn labelled(&mut self, label: &str, spans: &[(Style, &str)]) {
        self.line(&[&[(DIM, padded(label).as_str())], spans].concat());
    }

    /// Wrapped text beside a label, which may be empty.
    pub(super) fn field(&mut self, label: &str, style: Style, text: &str) {
        self.paragraph(&[(DIM, &padded(label))], style, text);
    }

    /// Items beside one label, with bullets when there are several.
    pub(super) fn list(&mut self, label: &str, items: &[String]) {
        let bullet = if items.len() > 1 { "- " } else { "" };
        for (index, item) in items.iter().enumerate() {
            let label = if index == 0 { label } else { "" };
            self.paragraph(&[(DIM, &(padded(label) + bullet))], PLAIN, item);
        }
    }

    pub(super) fn finish(mut self) -> String {
        self.text.truncate(self.text.trim_end_matches('\n').len());
        self.text + "\n"
    }
}
