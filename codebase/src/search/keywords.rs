//! The words to search for, taken from the culprit's name and line.

use std::path::Path;

use monitor_model::Window;

use super::Query;
use crate::file::{SourceFile, Usage};
use crate::symbol::Symbol;
use crate::text::{self, is_identifier_char};

const CALL_LIMIT: usize = 6;
/// A longer line is minified: its calls say nothing about the culprit.
pub(super) const LINE_LIMIT: usize = 500;
/// Calls so common that sharing one makes no two lines alike.
const COMMONPLACE: &[&str] = &[
    "Err",
    "Error",
    "Errorf",
    "Ok",
    "Printf",
    "Println",
    "Some",
    "String",
    "add",
    "append",
    "as_ref",
    "as_str",
    "begin",
    "bool",
    "byte",
    "cap",
    "clone",
    "collect",
    "dict",
    "end",
    "enumerate",
    "expect",
    "filter",
    "float",
    "float64",
    "forEach",
    "from",
    "get",
    "int",
    "int64",
    "into",
    "into_iter",
    "isinstance",
    "items",
    "iter",
    "len",
    "length",
    "list",
    "log",
    "make",
    "map",
    "max",
    "min",
    "new",
    "print",
    "printf",
    "println",
    "push",
    "put",
    "range",
    "require",
    "set",
    "size",
    "str",
    "string",
    "then",
    "toString",
    "to_owned",
    "to_string",
    "uint64",
    "unwrap",
];

/// A call on the culprit line.
pub(super) struct Call {
    pub(super) name: String,
    /// As written with what it is called on, such as `JSON.stringify`.
    pub(super) path: String,
}

pub(super) struct Keywords {
    pub(super) function: Option<String>,
    /// Words by which another file would refer to the function's type or module.
    pub(super) owners: Vec<String>,
    pub(super) calls: Vec<Call>,
}

impl Keywords {
    pub(super) fn of(query: &Query<'_>, culprit: Option<&SourceFile>, window: &Window) -> Self {
        let in_source = || {
            let function = culprit.filter(|file| file.tree(window).is_some())?.enclosing(query.line)?;
            Symbol::parse(&function.qualified_name).filter(|symbol| symbol.name == function.name)
        };
        let (function, owner) = Symbol::parse(query.function)
            .or_else(in_source)
            .map(|symbol| (symbol.name, symbol.owner))
            .unzip();
        let module = Path::new(query.file).file_stem().map(|stem| stem.to_string_lossy().into_owned());
        let mut calls = culprit.and_then(|file| calls_on(file, query.line, window)).unwrap_or_default();
        calls.retain(|call| Some(&call.name) != function.as_ref());
        Self { function, owners: owner.flatten().into_iter().chain(module).collect(), calls }
    }
}

fn calls_on(file: &SourceFile, line: u32, window: &Window) -> Option<Vec<Call>> {
    let (code, start) = (file.line(line).filter(|code| code.len() <= LINE_LIMIT)?, file.line_start(line)?);
    let mut calls: Vec<Call> = Vec::new();
    for word in code.split(|c| !is_identifier_char(c)) {
        if word.len() < 3 || COMMONPLACE.contains(&word) || calls.iter().any(|call| call.name == word) {
            continue;
        }
        let is_called =
            |&at: &usize| file.usage(start + at, start + at + word.len(), window) == Usage::Called;
        if let Some(at) = text::occurrences(code, word).find(is_called) {
            let from = code[..at].trim_end_matches(|c| is_identifier_char(c) || c == '.' || c == ':').len();
            calls.push(Call { name: word.to_owned(), path: code[from..at + word.len()].to_owned() });
        }
    }
    calls.truncate(CALL_LIMIT);
    Some(calls)
}
