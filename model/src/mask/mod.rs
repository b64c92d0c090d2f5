//! Hides the secrets in a target's text. `docs/safety.md` says which.
//!
//! Nothing masks field by field. Whatever is stored or handed on goes through [`mask_json`] whole, so a new field
//! is covered without a thought.

mod assignments;
mod names;
mod shapes;
#[cfg(test)]
mod tests;
mod urls;

use std::borrow::Cow;
use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What stands in for a secret.
const HIDDEN: &str = "***";

/// The bytes of a text that are secret.
type Secret = Range<usize>;

/// `text` with its secrets replaced by `***`. Its lines keep their numbers, and masking it again changes nothing.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(text);
    // Hiding one secret can take away the quote or the colon that kept another from being seen.
    for _ in 0..4 {
        match mask_once(&masked) {
            Some(changed) => masked = Cow::Owned(changed),
            None => break,
        }
    }
    masked
}

fn mask_once(text: &str) -> Option<String> {
    let mut secrets = Vec::new();
    for find in [urls::find, shapes::find, assignments::find] {
        find(text, &mut secrets);
    }
    secrets
        .retain(|secret| !secret.is_empty() && text.get(secret.clone()).is_some_and(|found| found != HIDDEN));
    if secrets.is_empty() {
        return None;
    }
    secrets.sort_by_key(|secret| (secret.start, usize::MAX - secret.end));
    let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        if secret.end > done {
            masked.push_str(&text[done..secret.start.max(done)]);
            let lines = text[secret.start.max(done)..secret.end].split('\n');
            let lines: Vec<_> =
                lines.map(|line| if line.trim().is_empty() { line } else { HIDDEN }).collect();
            masked.push_str(&lines.join("\n"));
            done = secret.end;
        }
    }
    masked.push_str(&text[done..]);
    (masked != text).then_some(masked)
}

/// At most `limit` characters of the masked `text`. A secret that was cut first could no longer be recognised.
pub fn mask_and_clip(text: &str, limit: usize) -> String {
    // No secret that begins within the limit is told by text further on than this.
    let near = &text[..text.floor_char_boundary(limit.saturating_mul(4).saturating_add(4096))];
    crate::clip(&mask(near), limit).into_owned()
}

/// A JSON document with each of its strings masked, keys too. Every other byte stays.
pub fn mask_json(json: &str) -> Cow<'_, str> {
    let (mut masked, mut done, mut at) = (String::new(), 0, 0);
    while let Some(start) = json[at..].find('"').map(|offset| at + offset) {
        let Some(end) = closing(json, start + 1, "\"", true) else { break };
        at = end + 1;
        let inside = &json[start + 1..end];
        let text = match inside.contains('\\') {
            true => serde_json::from_str::<String>(&json[start..at]).map_or(inside.into(), Cow::Owned),
            false => Cow::Borrowed(inside),
        };
        if let Cow::Owned(changed) = mask(&text) {
            masked.push_str(&json[done..start]);
            masked.push_str(&serde_json::Value::String(changed).to_string());
            done = at;
        }
    }
    if done == 0 { Cow::Borrowed(json) } else { Cow::Owned(masked + &json[done..]) }
}

/// `value` with all of its text masked. If that changes anything, the fields that serde skips are reset.
pub fn masked<T: Serialize + DeserializeOwned>(value: T) -> serde_json::Result<T> {
    match mask_json(&serde_json::to_string(&value)?) {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(json) => serde_json::from_str(&json),
    }
}

/// Where `quote` ends the literal whose text starts at `from`.
fn closing(text: &str, from: usize, quote: &str, spans_lines: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), from);
    loop {
        match bytes.get(at)? {
            _ if bytes[at..].starts_with(quote.as_bytes()) => return Some(at),
            b'\n' if !spans_lines => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |offset| from + offset)
}

/// The line up to `at`, or as much of a long one as a rule needs.
fn line_before(text: &str, at: usize) -> &str {
    let near = &text[text.ceil_char_boundary(at.saturating_sub(200))..at];
    near.rsplit('\n').next().unwrap_or(near)
}

/// Whether code fills this in when it runs, as in `{password}`, `$1` and `%s`.
fn is_placeholder(text: &str) -> bool {
    let is_variable =
        |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    let ends = [("{", "}"), ("${", "}"), ("#{", "}"), ("<", ">"), ("%(", ")s")];
    ends.iter().any(|(open, close)| text.starts_with(open) && text.ends_with(close))
        || ["%s", "%d", "%v", "%q"].contains(&text)
        || text
            .strip_prefix('$')
            .is_some_and(|name| is_variable(name) || (name.len() == 1 && name.is_ascii()))
}

/// Whether it holds a word that no one would choose as a name: long, with both letters and digits.
fn looks_generated(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
        word.len() >= 8
            && word.contains(|c: char| c.is_ascii_digit())
            && word.contains(|c: char| c.is_alphabetic())
    })
}

/// A pattern over ASCII, in which spaces and comments are ignored.
#[allow(clippy::expect_used, reason = "the patterns are constants, and every test compiles them")]
fn pattern(source: &str) -> Regex {
    RegexBuilder::new(source).unicode(false).ignore_whitespace(true).build().expect("a pattern of the mask")
}
