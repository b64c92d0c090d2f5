//! Keyword search for code that calls a function, or resembles one of its lines.
//!
//! One parallel pass ranks matching lines by their text alone. Only the best are then parsed, to make
//! sure that they are calls, so the cost of parsing does not grow with the codebase.

mod keywords;
mod reader;
mod scan;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use monitor_model::{SemanticHit, Window, clip};

use self::keywords::Keywords;
use self::reader::Reader;
use self::scan::{Candidate, Kind, Scan};
use crate::file::{SourceFile, Usage};
use crate::language::Language;
use crate::{Codebase, detached, text, walk};

const HIT_LIMIT: usize = 12;
/// Call sites leave this many places to similar code, if there is any.
const SIMILAR_SHARE: usize = 4;
const SNIPPET_LIMIT: usize = 200;
const PARSED_FILE_LIMIT: usize = 64;
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The culprit to search around.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// Its name as a profiler gives it, such as `main.(*Cart).Total` or `(anonymous)`.
    pub function: &'a str,
    /// Its file, relative to the codebase.
    pub file: &'a str,
    /// Its line, from 1.
    pub line: u32,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Search {
    /// At most 12: call sites and then similar code, each by score, file and line.
    pub hits: Vec<SemanticHit>,
    /// False when time ran out, a folder could not be listed, or the root is a system folder, where only
    /// the culprit's own file is searched.
    pub complete: bool,
}

impl Codebase {
    /// Finds where the function is called or passed as a callback, and lines that make the same calls as
    /// the culprit line, in languages that can call each other. Returns by the end of the window.
    pub fn search(&self, query: &Query<'_>, window: &Window) -> Search {
        let window = window.dependant(window.remaining().min(TIME_LIMIT));
        let culprit = self.read(query.file).ok();
        let keywords = Keywords::of(query, culprit.as_ref(), &window);
        let Some(scan) = Scan::new(query, keywords).map(Arc::new) else {
            return Search { hits: Vec::new(), complete: window.is_open() };
        };
        // Scanned apart from the walk, which may pass over its folder or run out of time before it.
        if let Some(culprit) = &culprit {
            scan.text(query.file, culprit.text());
        }
        let scanned_all = self.may_walk() && self.scan_tree(&scan, &window);

        let parsed = HashMap::from([(query.file.to_owned(), culprit)]);
        let mut check = Check {
            codebase: self,
            query,
            keywords: scan.keywords(),
            window: &window,
            parsed,
            gave_up: false,
        };
        let mut hits = check.best(scan.take(Kind::CallSite), &[]);
        let similar = check.best(scan.take(Kind::Similar), &hits);
        hits.truncate(HIT_LIMIT - similar.len().min(SIMILAR_SHARE));
        hits.extend(similar);
        hits.truncate(HIT_LIMIT);
        Search { hits, complete: scanned_all && !check.gave_up }
    }

    fn scan_tree(&self, scan: &Arc<Scan>, window: &Window) -> bool {
        // The rest of the time is for checking what was found.
        let window = window.dependant(window.remaining().mul_f32(0.75));
        let (root, scan, deadline) = (self.root().to_owned(), Arc::clone(scan), window.clone());
        let walked = detached::confined_until(self.files(), &window, move |files, prefix| {
            let (root, scan) = (&root, &scan);
            walk::source_files(files, prefix, root, &deadline, || {
                let mut reader = Reader::new(files, root);
                move |relative: &str, language| {
                    scan.file(&mut reader, relative, language);
                    true
                }
            })
        });
        matches!(walked, Ok(Some(true)))
    }
}

/// Holds candidates against the syntax of their files.
struct Check<'a> {
    codebase: &'a Codebase,
    query: &'a Query<'a>,
    keywords: &'a Keywords,
    window: &'a Window,
    parsed: HashMap<String, Option<SourceFile>>,
    gave_up: bool,
}

impl Check<'_> {
    fn best(&mut self, candidates: BTreeSet<Candidate>, taken: &[SemanticHit]) -> Vec<SemanticHit> {
        let mut hits = Vec::new();
        let file_limit = self.parsed.len() + PARSED_FILE_LIMIT;
        for candidate in candidates {
            if hits.len() == HIT_LIMIT {
                break;
            }
            if !self.window.is_open() || self.parsed.len() > file_limit {
                self.gave_up = true;
                break;
            }
            if !taken.iter().any(|hit| hit.file == candidate.file && hit.start_line == candidate.line) {
                hits.extend(self.confirm(candidate));
            }
        }
        hits
    }

    fn confirm(&mut self, Candidate { score, file: path, line, kind }: Candidate) -> Option<SemanticHit> {
        let file =
            self.parsed.entry(path.clone()).or_insert_with(|| self.codebase.read(&path).ok()).as_ref()?;
        let (code, start) = (file.line(line)?, file.line_start(line)?);
        let usage = |at: usize, word: &str| file.usage(start + at, start + at + word.len(), self.window);
        let is_confirmed = match kind {
            Kind::CallSite => {
                let name = self.keywords.function.as_deref()?;
                text::occurrences(code, name).any(|at| {
                    let is_used = match usage(at, name) {
                        Usage::Called => true,
                        Usage::Passed => !code[at + name.len()..].starts_with('('),
                        Usage::Other => false,
                    };
                    // A bare name in a file with its own function of that name means that function.
                    let is_bare = !code[..at].ends_with(['.', ':', '>']);
                    is_used && !(is_bare && path != self.query.file && file.defines(name))
                })
            }
            Kind::Similar => self.keywords.calls.iter().any(|call| {
                text::occurrences(code, &call.name).any(|at| usage(at, &call.name) == Usage::Called)
            }),
        };
        is_confirmed.then(|| SemanticHit {
            source: "keyword".to_owned(),
            start_line: line,
            end_line: line,
            score: f64::from(score.0) / 100.0,
            symbol: file.enclosing(line).map(|function| function.name).unwrap_or_default(),
            chunk_type: if kind == Kind::CallSite { "call_site" } else { "similar" }.to_owned(),
            language: Language::of(&path).map(Language::name).unwrap_or_default().to_owned(),
            snippet: clip(
                file.lines_around(line, 0).pop().map(|it| it.text).unwrap_or_default().trim(),
                SNIPPET_LIMIT,
            )
            .into_owned(),
            file: path,
        })
    }
}
