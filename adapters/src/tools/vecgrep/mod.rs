//! vecgrep: code that resembles the culprit, from a semantic index.

mod client;
mod hits;

use std::path::Path;

use monitor_model::{Code, Limitation, SemanticHit, Window};

use self::client::Vecgrep;
use crate::tools::{Companion, Environment, resolve_root};

/// The most characters of a name that go into a query.
const QUERY_LIMIT: usize = 200;

/// The culprit. Either its name or its position is enough.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// The function's name.
    pub function: &'a str,
    /// Its file, relative to the codebase.
    pub file: Option<&'a str>,
    /// Its heaviest line.
    pub line: Option<u32>,
}

/// What vecgrep found.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// At most 12, each once: code like the position, then matches for the name.
    pub hits: Vec<SemanticHit>,
    /// Why the hits are fewer or poorer than they could be.
    pub limitation: Option<Limitation>,
}

/// Searches a fresh index of `root`. A stale one serves nothing.
pub fn search(root: &Path, query: &Query<'_>, window: &Window) -> Result<Found, Limitation> {
    search_in(&Environment::default(), root, query, window)
}

/// [`search`] in another environment.
pub fn search_in(
    environment: &Environment,
    root: &Path,
    query: &Query<'_>,
    window: &Window,
) -> Result<Found, Limitation> {
    let companion = Companion::open(environment, "vecgrep", "find similar code by meaning", window)?;
    let root = resolve_root(root)?;
    let vecgrep = Vecgrep::ready(companion.in_folder(&root))?;

    let like_position = query.position().map(|(file, line)| {
        let hits = vecgrep.similar(&root.join(file), line)?;
        Ok::<_, Limitation>((hits::convert(hits, &format!("similar:{file}"), &root), None))
    });
    let like_name = query.words().map(|words| {
        let (hits, limitation) = vecgrep.search(&words)?;
        Ok((hits::convert(hits, "search", &root), limitation))
    });

    let (mut served, mut limitations) = (Vec::new(), Vec::new());
    for result in [like_position, like_name].into_iter().flatten() {
        match result {
            Ok((hits, limitation)) => {
                served.push(hits);
                limitations.extend(limitation);
            }
            Err(stale) if stale.code == Code::IndexStale => return Err(stale),
            Err(limitation) => limitations.push(limitation),
        }
    }
    let limitation = Limitation::join(limitations);
    if served.is_empty() {
        return Err(limitation.unwrap_or_else(|| {
            let message = "the culprit has neither a name nor a line in the codebase for vecgrep to look up";
            Limitation::new(Code::NothingToDo, message, "name the program's source with --codebase")
        }));
    }
    Ok(Found { hits: hits::distinct(served.into_iter().flatten()), limitation })
}

impl Query<'_> {
    fn position(&self) -> Option<(&str, u32)> {
        self.file.filter(|file| hits::lies_inside(file)).zip(self.line.filter(|&line| line > 0))
    }

    /// The name as a query. A placeholder such as `(anonymous)` or `<lambda>` says nothing about the code.
    fn words(&self) -> Option<String> {
        let name = self.function.trim();
        let placeholder = [('(', ')'), ('<', '>')]
            .iter()
            .any(|&(open, close)| name.starts_with(open) && name.find(close) == Some(name.len() - 1));
        let words: String =
            name.chars().take(QUERY_LIMIT).map(|c| if c.is_control() { ' ' } else { c }).collect();
        (!placeholder && words.contains(char::is_alphanumeric)).then_some(words)
    }
}
