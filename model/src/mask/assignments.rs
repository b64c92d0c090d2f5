//! Values that are given to a secret's name, in any language's syntax or in a connection string.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::{Secrecy, secrecy};
use super::{Secret, closing, is_placeholder, line_before, line_end, looks_generated, pattern};

/// How far an expression is followed, not counting its literals.
const LONGEST_EXPRESSION: usize = 300;
const LONGEST_NAME: usize = 80;
const LONGEST_VALUE: usize = 1000;
/// An expression is left after this many literals that are no secret.
const MOST_PLAIN_LITERALS: usize = 4;

/// The end of a name, and how it gets its value. [`secrecy`] then judges the whole name.
static GIVING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i) (?<name> (?:key|token|secret|pass|pw|auth|credential|salt) [\w-]{0,40} )
        (?: (?: \\?["'`] )? [\])]* (?: \[\w*\] | [\ ]string )? [\ \t]*
            (?: (?<compared> [=!]==? | \.equals\( )
              | (?<assigned> := | => | \|\|=? | \?\?=? | \?: | = | : | \bor\b | \.unwrap_or\( ) )
          | (?<called> \( )
          | (?<paired> ["'] [\ ]* , )
          | (?<defined> [\ \t]+ ") )"#,
    )
});

/// A literal's prefix and its opening quote.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^ (?i:[bfrul]{1,2}\#*|u8|@)? ("{3}|'{3}|\\?"|'|`)"#));

pub(super) fn find(text: &str, secrets: &mut Vec<Secret>) {
    let mut done = 0;
    while let Some(giving) = GIVING.captures_at(text.as_bytes(), done) {
        let (Some(end), Some(whole)) = (giving.name("name"), giving.get(0)) else { return };
        done = end.end();
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        let before = text.as_bytes()[..end.start()].iter().rev().take(LONGEST_NAME).take_while(is_in_name);
        let start = end.start() - before.count();
        let Some(secrecy) = secrecy(&text[start..end.end()]) else { continue };
        let (before, has) = (line_before(text, start), |part| giving.name(part).is_some());
        let mut found = Vec::new();
        if has("assigned") {
            // `Token::new` is a path.
            if text[whole.end()..].starts_with(':') {
                continue;
            }
            found = assigned(text, whole.end(), secrecy);
            let is_bare = found.is_empty() && matches!(&text[end.end()..whole.end()], "=" | ":");
            found.extend(is_bare.then(|| unquoted(text, start..whole.end(), secrecy)).flatten());
        } else if has("defined") {
            let value = Literal::at(text, whole.end() - 1).filter(|_| before.trim_end().ends_with("define"));
            found.extend(value.filter(|value| value.is_secret(text, secrecy)).map(|value| value.inside));
        } else if let Some(value) = Literal::at(text, after_spaces(text, whole.end())) {
            // A list of fields, `["password", "email"]`, gives nothing to anything.
            let is_listed = has("paired") && !before.trim_end_matches(['"', '\'']).ends_with('(');
            let is_sure = secrecy == Secrecy::Certain && !is_listed && value.is_secret(text, secrecy);
            found.extend((is_sure || looks_generated(&text[value.inside.clone()])).then_some(value.inside));
        }
        done = found.last().map_or(done, |secret| secret.end.max(done));
        secrets.extend(found);
    }
}

struct Literal {
    inside: Secret,
    end: usize,
}

impl Literal {
    fn at(text: &str, at: usize) -> Option<Self> {
        let opening = OPENING.captures(&text.as_bytes()[at..])?.get(1)?;
        let (quote, from) = (&text[at + opening.start()..at + opening.end()], at + opening.end());
        // In `print("token: ", token)` the quote ends a literal.
        let ends_one = line_before(text, from).matches(quote).count().is_multiple_of(2)
            && text[from..].chars().next().is_none_or(|next| " \n,)+;.%]}".contains(next));
        if ends_one || text[from..].starts_with("static") {
            return None;
        }
        Some(match closing(text, from, quote, quote.len() == 3 || quote == "`") {
            Some(end) => Self { inside: from..end, end: end + quote.len() },
            // The line was cut short.
            None => Self { inside: from..line_end(text, from), end: line_end(text, from) },
        })
    }

    /// For a literal that is the name's whole value.
    fn is_secret(&self, text: &str, secrecy: Secrecy) -> bool {
        let value = &text[self.inside.clone()];
        let is_template = value.contains('{') && value.contains('}') || value.contains("%s");
        match secrecy {
            _ if !value.contains(char::is_alphanumeric) || is_placeholder(value) => false,
            Secrecy::Certain => true,
            Secrecy::Likely if is_template => looks_generated(value),
            Secrecy::Likely => {
                value.len() >= 6 || (value.len() >= 4 && value.contains(|c: char| c.is_ascii_digit()))
            }
        }
    }

    /// For one that is only a part of it, and may as well say where the value is looked up.
    fn is_secret_part(&self, text: &str, secrecy_of_name: Secrecy) -> bool {
        let value = &text[self.inside.clone()];
        let names_a_place = value.contains([' ', '/', '_'])
            || value.bytes().all(|byte| byte.is_ascii_uppercase())
            || secrecy(value).is_some()
            || value.len() < 6;
        looks_generated(value)
            || (secrecy_of_name == Secrecy::Certain && !names_a_place && !is_placeholder(value))
    }
}

fn is_prefix(bytes: &[u8]) -> bool {
    bytes
        .iter()
        .take(5)
        .find(|byte| !b"bfrulBFRUL@#8".contains(byte))
        .is_some_and(|byte| b"\"'".contains(byte))
}

fn after_spaces(text: &str, at: usize) -> usize {
    at + text.as_bytes()[at..]
        .iter()
        .take(LONGEST_EXPRESSION)
        .take_while(|byte| byte.is_ascii_whitespace())
        .count()
}

/// The secret literals of the expression that starts at `from`.
fn assigned(text: &str, from: usize, secrecy: Secrecy) -> Vec<Secret> {
    let (bytes, mut at, mut found) = (text.as_bytes(), after_spaces(text, from), Vec::new());
    // After the colon of a block comes a statement or a docstring, and after that of a field its value.
    if text[..from].ends_with(':') && text[from..at].contains('\n') {
        let value = Literal::at(text, at).filter(|value| value.end == value.inside.end + 1);
        return Vec::from_iter(
            value.filter(|value| value.is_secret(text, secrecy)).map(|value| value.inside),
        );
    }
    let (mut depth, mut is_whole_value, mut last, mut plain) = (0_usize, true, b'=', 0);
    for _ in 0..LONGEST_EXPRESSION {
        let Some(&byte) = bytes.get(at) else { break };
        if matches!(byte, b'"' | b'\'' | b'`') || (byte == b'\\' && bytes.get(at + 1) == Some(&b'"')) {
            let Some(value) = Literal::at(text, at) else { break };
            let is_secret = if is_whole_value { Literal::is_secret } else { Literal::is_secret_part };
            match is_secret(&value, text, secrecy) {
                true => found.push(value.inside),
                false if plain == MOST_PLAIN_LITERALS => break,
                false => plain += 1,
            }
            (at, last) = (value.end, b'"');
            continue;
        }
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' if depth > 0 => depth -= 1,
            b')' | b']' | b'{' | b'}' | b';' => break,
            b',' if depth == 0 => break,
            b'\n' if depth == 0 && !b"=+\\".contains(&last) => break,
            // What came before was a type, as in `password: str = "…"`.
            b'=' if depth == 0 && text[..from].ends_with(':') && last != b'"' => is_whole_value = true,
            b'+' | b'\\' => {}
            _ if byte.is_ascii_whitespace() || is_prefix(&bytes[at..]) => {}
            _ => is_whole_value = false,
        }
        last = if byte.is_ascii_whitespace() { last } else { byte };
        at += 1;
    }
    found
}

/// `password=hunter2` in a connection string, a mount's options or a name, but not `connect(password=given)`.
fn unquoted(text: &str, giving: Secret, secrecy_of_name: Secrecy) -> Option<Secret> {
    let rest = &text[giving.end..text.floor_char_boundary(giving.end + LONGEST_VALUE)];
    let (value, after) = rest
        .split_at(rest.find(|c: char| c.is_whitespace() || "\"'`;&,()[]".contains(c)).unwrap_or(rest.len()));
    let is_variable = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    let is_quoted =
        ['"', '\''].iter().any(|quote| line_before(text, giving.start).matches(*quote).count() % 2 == 1);
    let is_argument = after.starts_with(['(', '['])
        || (is_variable && (after == "," || [")", ", ", ",\n"].iter().any(|end| after.starts_with(end))));
    let is_code = secrecy(value).is_some()
        || ["None", "null", "nil", "true", "false", "True", "False"].contains(&value);
    let is_secret = match secrecy_of_name {
        Secrecy::Certain if text[..giving.end].ends_with('=') => !is_code && (is_quoted || !is_argument),
        _ => looks_generated(value) && !is_argument && !value.contains('.'),
    };
    (is_secret && value.contains(char::is_alphanumeric) && !is_placeholder(value))
        .then(|| giving.end..giving.end + value.len())
}
