//! Source maps: from a position in generated JavaScript to the source that people wrote.

mod decode;
mod load;

use std::io;
use std::path::{Path, PathBuf};

use monitor_model::Files;
use sourcemap::Token;

use crate::file::SourceFile;

/// Why a script's source map cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SourceMapError {
    /// The script or its map is missing, too large or no regular file.
    #[error("cannot read {path:?}: {cause}")]
    Unreadable {
        /// The script or the map.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The map is on another machine.
    #[error(
        "the source map of {script:?} is not a local file, and is not fetched; deploy it beside the script"
    )]
    Remote {
        /// The script that names it.
        script: PathBuf,
    },
    /// The map cannot be decoded, or is past a limit.
    #[error("the source map of {script:?} cannot be used: {reason}; build it again")]
    Corrupt {
        /// The script that names it.
        script: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
}

/// A position in the original source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Original {
    /// Absolute and normalised, unless the map gives a bundler's URL, which
    /// [`Codebase::place`](crate::Codebase::place) understands.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 0.
    pub column: u32,
}

/// A function in the original source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OriginalFunction {
    /// Nothing for an anonymous function or a module's top level, or when the name cannot be recovered.
    pub name: Option<String>,
    /// As in [`Original`].
    pub file: String,
    /// The line on which it begins, from 1.
    pub declared_line: u32,
}

#[derive(Debug)]
struct Source {
    path: String,
    content: Option<SourceFile>,
}

/// A decoded source map, with the sources that it embeds or that were found on disk.
#[derive(Debug)]
pub struct SourceMap {
    map: sourcemap::SourceMap,
    sources: Vec<Source>,
    /// The script itself, kept only when some source is not to be had.
    generated: Option<SourceFile>,
}

impl SourceMap {
    /// The map that a script's `sourceMappingURL` comment names, if it has one.
    pub fn for_script(files: &dyn Files, script: &Path) -> Result<Option<Self>, SourceMapError> {
        let text = load::read(files, script)?;
        Self::from_url(files, script, load::url_in(&text).unwrap_or_default())
    }

    /// The map at a URL that an inspector reported for `script`: `data:`, `file:` or relative. An empty
    /// URL means that there is none. A map may have 64 MiB, 8 million mappings and 100,000 sources.
    pub fn from_url(files: &dyn Files, script: &Path, url: &str) -> Result<Option<Self>, SourceMapError> {
        if url.is_empty() { Ok(None) } else { load::from_url(files, script, url).map(Some) }
    }

    /// Where a generated position comes from. Lines count from 1 and columns from 0.
    pub fn position(&self, line: u32, column: u32) -> Option<Original> {
        self.original(self.token_at(line, column)?)
    }

    /// Where a generated line comes from, if all of it comes from one line.
    pub fn line(&self, line: u32) -> Option<Original> {
        let row = line.checked_sub(1)?;
        let mut tokens = (self.tokens_before(|token| token.get_dst_line() < row)..)
            .map_while(|index| self.map.get_token(index).filter(|token| token.get_dst_line() == row))
            .filter(Token::has_source)
            .peekable();
        let mut first = tokens.next()?;
        // esbuild maps a line's indentation to wherever the line before it ended.
        let previous = self.token_at(row, u32::MAX);
        let place = |token: &Token<'_>| (token.get_src_id(), token.get_src());
        if first.get_dst_col() == 0 && previous.is_some_and(|previous| place(&previous) == place(&first)) {
            first = tokens.peek().copied().unwrap_or(first);
        }
        let source_line = |token: Token<'_>| (token.get_src_id(), token.get_src_line());
        tokens.all(|token| source_line(token) == source_line(first)).then(|| self.original(first))?
    }

    /// The original of the function that V8 declares at a position, or whose body holds it. A constructor
    /// has its class's name, as in V8. A module's top level is a nameless function on line 1.
    pub fn function_at(&self, line: u32, column: u32) -> Option<OriginalFunction> {
        let token = self.token_at(line, column)?;
        let original = self.original(token)?;
        let content = self.sources.get(token.get_src_id() as usize)?.content.as_ref();
        let Some((content, outline)) = content.and_then(|content| Some((content, content.outline()?))) else {
            let unknown =
                || OriginalFunction { name: None, file: original.file, declared_line: original.line };
            return self.function_by_names(line, column).or_else(|| Some(unknown()));
        };
        let offset = content.offset(original.line, original.column)?;
        // V8 declares the script itself at its very start, where its first function may begin too.
        let function = outline.at(offset).filter(|_| (line, column) != (1, 0));
        let name = function.and_then(|function| match function.name.as_deref() {
            Some("constructor") => outline.type_of(function),
            name => name,
        });
        Some(OriginalFunction {
            name: name.map(str::to_owned),
            file: original.file,
            declared_line: function.map_or(1, |function| function.start_line),
        })
    }

    /// Without the source: finds the function in the script, and asks the map what its name was.
    fn function_by_names(&self, line: u32, column: u32) -> Option<OriginalFunction> {
        let generated = self.generated.as_ref()?;
        let function = generated.outline()?.at(generated.offset(line, column)?)?;
        let (line, column) = generated.position(function.name_offset.unwrap_or(function.bytes.start))?;
        let token = self.token_at(line, column)?;
        let Original { file, line: declared_line, .. } = self.original(token)?;
        let name = function.name.as_deref().and_then(|written| {
            // A map leaves out a name that was not changed. A very short one is a minifier's.
            let mapped = token.get_name().filter(|_| token.get_dst_col() == column);
            mapped.or((written.len() > 2).then_some(written))
        });
        Some(OriginalFunction { name: name.map(str::to_owned), file, declared_line })
    }

    /// The mapping that covers a position. One on an earlier line does not.
    fn token_at(&self, line: u32, column: u32) -> Option<Token<'_>> {
        let row = line.checked_sub(1)?;
        let index = self.tokens_before(|token| token.get_dst() <= (row, column)).checked_sub(1)?;
        self.map.get_token(index).filter(|token| token.get_dst_line() == row)
    }

    /// A binary search over the mappings, which are sorted by generated position.
    fn tokens_before(&self, is_before: impl Fn(Token<'_>) -> bool) -> usize {
        let (mut low, mut high) = (0, self.map.get_token_count() as usize);
        while low < high {
            let middle = low.midpoint(high);
            if self.map.get_token(middle).is_some_and(&is_before) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    fn original(&self, token: Token<'_>) -> Option<Original> {
        let source =
            self.sources.get(token.get_src_id() as usize).filter(|source| !source.path.is_empty())?;
        let line = token.get_src_line().checked_add(1)?;
        Some(Original { file: source.path.clone(), line, column: token.get_src_col() })
    }
}
