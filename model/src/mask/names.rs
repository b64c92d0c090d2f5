//! Which names say that their value is a secret.

/// How surely a name holds a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Secrecy {
    /// `key` and `token` also name a map's keys and a parser's tokens.
    Likely,
    /// `password`, `api_key`.
    Certain,
}

/// A word that ends in one of these, as `PGPASSWORD` does, names a secret.
const ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
    "authtoken",
    "accesstoken",
    "authorization",
];
/// These do only as a whole word.
const WORDS: &[&str] = &["pwd", "pw"];
const AMBIGUOUS: &[&str] = &["key", "token", "pass", "auth", "salt"];
/// Before an ambiguous word, these settle it one way or the other.
const SECRET_KINDS: &[&str] = &[
    "access",
    "account",
    "admin",
    "api",
    "app",
    "auth",
    "aws",
    "bearer",
    "bot",
    "client",
    "db",
    "encryption",
    "hmac",
    "jwt",
    "license",
    "master",
    "oauth",
    "private",
    "refresh",
    "shared",
    "signing",
    "smtp",
];
const PLAIN_KINDS: &[&str] = &[
    "cache",
    "foreign",
    "group",
    "lookup",
    "map",
    "partition",
    "primary",
    "public",
    "routing",
    "sort",
    "unique",
];
/// A name that ends in one of these holds something about a secret, and not the secret.
const ABOUT: &[&str] = &[
    "algorithm",
    "attr",
    "class",
    "column",
    "description",
    "dir",
    "endpoint",
    "env",
    "error",
    "field",
    "file",
    "format",
    "header",
    "help",
    "kind",
    "label",
    "len",
    "length",
    "message",
    "method",
    "mode",
    "msg",
    "name",
    "param",
    "path",
    "pattern",
    "prefix",
    "prompt",
    "regex",
    "scheme",
    "size",
    "suffix",
    "template",
    "title",
    "type",
    "uri",
    "url",
    "var",
    "view",
];

/// `None` for an ordinary name.
pub(super) fn secrecy(name: &str) -> Option<Secrecy> {
    let words = words(name);
    let is_among =
        |list: &[&str], word: &str| list.contains(&word) || list.contains(&word.trim_end_matches('s'));
    if is_among(ABOUT, words.last()?) {
        return None;
    }
    let is_certain = |word: &String| {
        is_among(WORDS, word) || ENDINGS.iter().any(|ending| word.trim_end_matches('s').ends_with(ending))
    };
    if words.iter().any(is_certain) {
        return Some(Secrecy::Certain);
    }
    let kinds =
        &words[..words.iter().rposition(|word| is_among(AMBIGUOUS, word) || word.ends_with("token"))?];
    if kinds.iter().any(|kind| is_among(SECRET_KINDS, kind)) {
        return Some(Secrecy::Certain);
    }
    (!kinds.last().is_some_and(|kind| is_among(PLAIN_KINDS, kind))).then_some(Secrecy::Likely)
}

/// `X-APIKey2` is `x`, `api` and `key`.
fn words(name: &str) -> Vec<String> {
    let (bytes, mut words) = (name.as_bytes(), vec![String::new()]);
    for (at, byte) in bytes.iter().enumerate() {
        let is_lower =
            |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_lowercase);
        let starts_word =
            byte.is_ascii_uppercase() && (is_lower(at.checked_sub(1)) || is_lower(Some(at + 1)));
        if starts_word || !byte.is_ascii_alphabetic() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| byte.is_ascii_alphabetic()) {
            word.push(byte.to_ascii_lowercase().into());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}
