//! The pass over every file's text, which keeps the most promising lines.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use super::Query;
use super::keywords::{Keywords, LINE_LIMIT};
use super::reader::Reader;
use crate::file::Usage;
use crate::language::Language;
use crate::{paths, text};

const CANDIDATE_LIMIT: usize = 512;
const MINIFIED_LINE_AVERAGE: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    CallSite,
    Similar,
}

/// Ordered best first, and totally, so that what is kept does not depend on the order of the walk.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    /// In percent.
    pub(super) score: Reverse<u8>,
    pub(super) file: String,
    pub(super) line: u32,
    pub(super) kind: Kind,
}

pub(super) struct Scan {
    keywords: Keywords,
    matcher: RegexMatcher,
    culprit_file: String,
    culprit_line: u32,
    family: Option<&'static str>,
    call_sites: Mutex<BTreeSet<Candidate>>,
    similar: Mutex<BTreeSet<Candidate>>,
}

impl Scan {
    /// Nothing when there is no word to look for.
    pub(super) fn new(query: &Query<'_>, keywords: Keywords) -> Option<Self> {
        let words: Vec<_> =
            keywords.function.iter().chain(keywords.calls.iter().map(|call| &call.name)).collect();
        if words.is_empty() {
            return None;
        }
        Some(Self {
            matcher: RegexMatcherBuilder::new().fixed_strings(true).build_many(&words).ok()?,
            keywords,
            culprit_file: query.file.to_owned(),
            culprit_line: query.line,
            family: Language::of(query.file).map(Language::family),
            call_sites: Mutex::default(),
            similar: Mutex::default(),
        })
    }

    pub(super) fn keywords(&self) -> &Keywords {
        &self.keywords
    }

    pub(super) fn take(&self, kind: Kind) -> BTreeSet<Candidate> {
        std::mem::take(&mut *self.kept(kind))
    }

    pub(super) fn file(&self, reader: &mut Reader<'_>, relative: &str, language: Language) {
        let is_related = self.family.is_none_or(|family| family == language.family());
        if is_related
            && relative != self.culprit_file
            && !relative.contains(".min.")
            && let Some(bytes) = reader.read(relative)
        {
            self.text(relative, &monitor_model::decode_text(bytes));
        }
    }

    pub(super) fn text(&self, relative: &str, text: &str) {
        let next_match = |from| self.matcher.find_at(text.as_bytes(), from).ok().flatten();
        let Some(first) = next_match(0) else { return };
        if text::is_binary(text) || text.len() / (newlines(text) + 1) > MINIFIED_LINE_AVERAGE {
            return;
        }
        let closeness = self.closeness(relative, text);
        let (mut found, mut counted, mut line) = (Some(first), 0, 1);
        while let Some(at) = found.map(|found| found.start()) {
            let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
            let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
            line += newlines(&text[counted..start]) as u32;
            counted = start;
            let code = &text[start..end];
            if code.len() <= LINE_LIMIT {
                self.keep(Kind::CallSite, self.call_score(code, closeness), relative, line);
                if line != self.culprit_line || relative != self.culprit_file {
                    self.keep(Kind::Similar, self.similarity(code), relative, line);
                }
            }
            found = next_match(end);
        }
    }

    /// How likely the name in this file is to mean the culprit, and not another function of that name.
    fn closeness(&self, relative: &str, text: &str) -> u8 {
        if relative == self.culprit_file {
            return 100;
        }
        let names_owner = self.keywords.owners.iter().any(|owner| text::mentions(text, owner));
        let is_neighbour = paths::folder_of(relative) == paths::folder_of(&self.culprit_file);
        let is_test =
            relative.split(['/', '.', '_', '-']).any(|word| matches!(word, "test" | "tests" | "spec"));
        60 + 20 * u8::from(names_owner) + 10 * u8::from(is_neighbour) - 15 * u8::from(is_test)
    }

    fn call_score(&self, code: &str, closeness: u8) -> Option<u8> {
        let name = self.keywords.function.as_deref()?;
        uses(code, name)
            .filter_map(|at| {
                let after = code[at + name.len()..].trim_start();
                if after.starts_with(['(', '<', '[', '?'])
                    || after.starts_with("::<")
                    || code[..at].ends_with('<')
                {
                    return Some(closeness);
                }
                // Far from the culprit, a bare word is more likely a variable than a callback.
                (closeness >= 70 && (after.is_empty() || after.starts_with([',', ')'])))
                    .then(|| closeness - 30)
            })
            .max()
    }

    /// The share of the culprit's calls that the line makes too. The same receiver counts as much again.
    fn similarity(&self, code: &str) -> Option<u8> {
        let calls = &self.keywords.calls;
        let shared = calls.iter().filter(|call| uses(code, &call.name).next().is_some());
        let points: usize = shared.map(|call| 1 + usize::from(code.contains(&call.path))).sum();
        u8::try_from((45 * points).checked_div(calls.len())?).ok().filter(|&score| score > 0)
    }

    fn keep(&self, kind: Kind, score: Option<u8>, file: &str, line: u32) {
        let Some(score) = score.map(Reverse) else { return };
        let mut kept = self.kept(kind);
        if kept.len() == CANDIDATE_LIMIT {
            if kept.last().is_some_and(|worst| (worst.score, &*worst.file, worst.line) < (score, file, line))
            {
                return;
            }
            kept.pop_last();
        }
        kept.insert(Candidate { score, file: file.to_owned(), line, kind });
    }

    fn kept(&self, kind: Kind) -> MutexGuard<'_, BTreeSet<Candidate>> {
        let kept = if kind == Kind::CallSite { &self.call_sites } else { &self.similar };
        kept.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn uses<'a>(code: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    text::occurrences(code, word).filter(|&at| !Usage::is_ruled_out(&code[..at]))
}

fn newlines(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}
