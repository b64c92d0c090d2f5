//! One source file: its lines, and the functions in it.

mod naming;
mod outline;
mod usage;

use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use monitor_model::{Files, SourceLine, Window, clip, mask};
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use self::outline::Outline;
pub(crate) use self::usage::Usage;
use crate::language::Language;
use crate::text;

pub(crate) const SIZE_LIMIT: u64 = 16 << 20;
const PARSE_TIME_LIMIT: Duration = Duration::from_secs(3);
const LINE_WIDTH: usize = 240;
const LINES_OF_A_SECRET: u32 = 60;
/// Masking sees this much of a line, which is far more than is quoted.
const MASKED_BYTES: usize = 8192;

/// A function in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// Its own name or the one that it is assigned to, else `(anonymous)`.
    pub name: String,
    /// The name after those of the types, modules and functions around it in the file.
    pub qualified_name: String,
    /// `function` or `method`.
    pub kind: &'static str,
    /// Its first line, from 1.
    pub start_line: u32,
    /// Its last line.
    pub end_line: u32,
}

/// The text of a source file. It is parsed when a function is first asked for, for at most 3 seconds.
#[derive(Debug)]
pub struct SourceFile {
    language: Option<Language>,
    text: String,
    is_ascii: bool,
    line_starts: Vec<usize>,
    tree: OnceLock<Option<Tree>>,
    outline: OnceLock<Option<Outline>>,
}

/// The text at `path`, if the file that it leads to has a source extension.
pub(crate) fn read_source(files: &dyn Files, path: &Path) -> io::Result<String> {
    let real = files.canonical(path)?;
    if Language::of(&real.to_string_lossy()).is_none() {
        return Err(io::Error::new(
            io::ErrorKind::PermissionDenied,
            "its extension is not that of source code",
        ));
    }
    let text = text::decode(&files.read(&real, SIZE_LIMIT)?);
    if text::is_binary(&text) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not text"));
    }
    Ok(text)
}

impl SourceFile {
    /// Takes `text` to be in the language of `path`'s extension.
    pub fn parse(path: &str, text: String) -> Self {
        let text = text::normalise(text);
        let line_ends = text.match_indices('\n').map(|(at, _)| at + 1);
        Self {
            language: Language::of(path),
            is_ascii: text.is_ascii(),
            line_starts: [0].into_iter().chain(line_ends).filter(|&start| start < text.len()).collect(),
            text,
            tree: OnceLock::new(),
            outline: OnceLock::new(),
        }
    }

    /// `line` and up to `radius` lines on each side, masked and clipped to 240 characters. Empty when the file
    /// has no such line.
    pub fn lines_around(&self, line: u32, radius: u32) -> Vec<SourceLine> {
        if self.line(line).is_none() {
            return Vec::new();
        }
        let (first, last) = (line.saturating_sub(radius).max(1), line.saturating_add(radius));
        // A key can begin many lines above the one that is quoted.
        let from = first.saturating_sub(LINES_OF_A_SECRET).max(1);
        let near = (from..=last.saturating_add(LINES_OF_A_SECRET)).map_while(|line| self.line(line));
        let near: Vec<_> = near.map(|text| &text[..text.floor_char_boundary(MASKED_BYTES)]).collect();
        let quote =
            |(line, text)| SourceLine { line, text: clip(text, LINE_WIDTH).into_owned(), weight: None };
        (from..=last)
            .zip(mask(&near.join("\n")).split('\n'))
            .filter(|(line, _)| *line >= first)
            .map(quote)
            .collect()
    }

    /// The innermost named function that holds `line`, else the innermost nameless one. Nothing where
    /// several functions share the line, as in minified code.
    pub fn enclosing(&self, line: u32) -> Option<Definition> {
        let outline = self.outline()?;
        Some(outline.describe(outline.on_line(line)?))
    }

    /// Whether a profile's `function` can have been at `line`. It cannot past the end, or inside a function of another
    /// name when its own is declared elsewhere or nowhere. Only Python and Go name every frame as its source does.
    pub fn may_have(&self, function: &str, line: u32) -> bool {
        let is_exact = matches!(self.language, Some(Language::Python | Language::Go));
        let name = crate::symbol::Symbol::parse(function)
            .map(|symbol| symbol.name)
            .filter(|name| is_exact && name != "init" && name != "glob");
        let is_in = |name: &str| {
            let around = self.enclosing(line);
            crate::text::mentions(&self.text, name)
                && around.is_none_or(|it| {
                    it.qualified_name.split('.').any(|part| part == name) || !self.defines(name)
                })
        };
        self.line(line).is_some() && name.is_none_or(|name| is_in(&name))
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn line(&self, line: u32) -> Option<&str> {
        let index = (line as usize).checked_sub(1)?;
        let end = self.line_starts.get(index + 1).copied().unwrap_or(self.text.len());
        Some(self.text.get(*self.line_starts.get(index)?..end)?.trim_end_matches('\n'))
    }

    pub(crate) fn line_start(&self, line: u32) -> Option<usize> {
        self.line_starts.get((line as usize).checked_sub(1)?).copied()
    }

    /// The byte offset of a line and a column, which counts UTF-16 units from 0, as V8 and source maps do.
    pub(crate) fn offset(&self, line: u32, column: u32) -> Option<usize> {
        let (text, column) = (self.line(line)?, column as usize);
        if self.is_ascii {
            return Some(self.line_start(line)? + column.min(text.len()));
        }
        let mut units = 0;
        let within = text.find(|c: char| {
            units += c.len_utf16();
            units > column
        });
        Some(self.line_start(line)? + within.unwrap_or(text.len()))
    }

    /// The line and the column in UTF-16 units of a byte offset.
    pub(crate) fn position(&self, offset: usize) -> Option<(u32, u32)> {
        let line = u32::try_from(self.line_starts.partition_point(|&start| start <= offset)).ok()?;
        let before = self.text.get(self.line_start(line)?..offset)?;
        let column = if self.is_ascii { before.len() } else { before.encode_utf16().count() };
        Some((line, u32::try_from(column).ok()?))
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.outline().is_some_and(|outline| outline.defines(name))
    }

    /// Nothing for a language without a grammar, or when parsing took too long.
    pub(crate) fn outline(&self) -> Option<&Outline> {
        let build = || Some(Outline::of(self.tree(&Window::endless())?, &self.text, self.language?));
        self.outline.get_or_init(build).as_ref()
    }

    pub(crate) fn tree(&self, window: &Window) -> Option<&Tree> {
        let parse = || {
            let mut parser = Parser::new();
            parser.set_language(&self.language?.grammar()?).ok()?;
            let window = window.dependant(window.remaining().min(PARSE_TIME_LIMIT));
            let mut watch = |_: &ParseState| {
                if window.is_open() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            };
            let mut input = |offset: usize, _| self.text.as_bytes().get(offset..).unwrap_or_default();
            parser.parse_with_options(
                &mut input,
                None,
                Some(ParseOptions::new().progress_callback(&mut watch)),
            )
        };
        self.tree.get_or_init(parse).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_counts_utf16_units() {
        let file = SourceFile::parse("a.js", "\n'😀é'+b".into());
        assert_eq!((file.offset(2, 6), file.position(10)), (Some(10), Some((2, 6))));
    }
}
