//! Function names and paths, from what a profiler printed to what a [`Frame`] holds.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use cpp_demangle::{DemangleOptions, Symbol};
use monitor_model::{Frame, clip, plain_rust_name};
use percent_encoding::percent_decode_str;

/// Many frames can share one name, and each of them pays for its length.
const MAX_NAME_CHARS: usize = 8192;

/// The path of a `file://` URL, percent-decoded. Anything else is returned as it is.
pub fn path_of_url(url: &str) -> Cow<'_, str> {
    let Some(rest) = url.strip_prefix("file://") else {
        return Cow::Borrowed(url);
    };
    let rest = rest.split(['?', '#']).next().unwrap_or(rest);
    let path = rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest);
    let path = match path.as_bytes() {
        [b'/', drive, b':', b'/', ..] if drive.is_ascii_alphabetic() => &path[1..],
        _ => path,
    };
    percent_decode_str(path).decode_utf8_lossy()
}

/// `text` as it is, unless it is empty.
pub(crate) fn verbatim(text: &str) -> Option<Arc<str>> {
    match text.len() {
        0 => None,
        1..=MAX_NAME_CHARS => Some(text.into()),
        _ => Some(clip(text, MAX_NAME_CHARS).into()),
    }
}

pub(crate) fn file(path_or_url: &str) -> Option<Arc<str>> {
    verbatim(&path_of_url(path_or_url))
}

pub(crate) fn function(name: &str) -> Arc<str> {
    let demangled = if name.len() <= MAX_NAME_CHARS { demangle(name) } else { None };
    verbatim(&plain_rust_name(demangled.as_deref().unwrap_or(name)))
        .unwrap_or_else(|| Frame::ANONYMOUS.into())
}

/// Profilers write 0 or -1 for a line that they do not know.
pub(crate) fn line(number: i64) -> Option<u32> {
    u32::try_from(number).ok().filter(|line| *line > 0)
}

/// Splits `path:line`.
pub(crate) fn split_location(location: &str) -> Option<(&str, Option<u32>)> {
    let (path, number) = location.rsplit_once(':')?;
    Some((path, line(number.parse().ok()?)))
}

/// Splits `text (note)`. The note can hold parentheses of its own.
pub(crate) fn split_parenthesised(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_suffix(')')?;
    let mut depth = 1;
    let opening = text.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    let before = &text[..opening];
    (before.is_empty() || before.ends_with(' ')).then(|| (before.trim_end(), &text[opening + 1..]))
}

/// `name` without a trailing `+0x1f`.
pub(crate) fn without_offset(name: &str) -> &str {
    name.rsplit_once("+0x").filter(|(_, offset)| is_hex(offset)).map_or(name, |(name, _)| name)
}

pub(crate) fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn demangle(name: &str) -> Option<String> {
    if ["_Z", "__Z", "_R", "__R"].iter().any(|prefix| name.starts_with(prefix)) {
        return demangle_rust(name).or_else(|| demangle_cpp(name));
    }
    finish_rust(name)
}

fn demangle_rust(symbol: &str) -> Option<String> {
    let mut name = Bounded::default();
    write!(name, "{:#}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    Some(name.0)
}

/// Leaves out parameters and return types, as perf and pprof do.
fn demangle_cpp(symbol: &str) -> Option<String> {
    let symbol = symbol.split(['@', '.']).next()?;
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut name = Bounded::default();
    Symbol::new(symbol).ok()?.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// A C++ demangler leaves a Rust name half done: `_$LT$T$GT$::join::hca6aa63e512626da (.llvm.78)`.
/// Mangled again, it is fit for the Rust one.
fn finish_rust(name: &str) -> Option<String> {
    let (path, tail) = name.rsplit_once("::h")?;
    let (hash, suffix) = tail.split_at_checked(16)?;
    if !is_hex(hash) || !(suffix.is_empty() || suffix.contains(".llvm.")) {
        return None;
    }
    if !path.contains('$') {
        return Some(path.to_owned());
    }
    let segments: String = path.split("::").map(|segment| format!("{}{segment}", segment.len())).collect();
    demangle_rust(&format!("_ZN{segments}E")).or_else(|| Some(path.to_owned()))
}

/// Back-references let a short symbol stand for an enormous name.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 8 * MAX_NAME_CHARS { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rust_and_cpp_names_are_demangled() {
        for (printed, expected) in [
            ("_ZN4shop5totalEl", "shop::total"),
            ("__ZN4shop5totalEl.cold", "shop::total"),
            ("_ZN4shop4rank17h0123456789abcdefE", "shop::rank"),
            ("_RNvCs1234_4shop4rank", "shop::rank"),
            ("_RNvMCs1234_4shopNtB2_4Cart5total", "shop::Cart::total"),
            ("<shop::Cart>::total", "shop::Cart::total"),
            ("shop::rank::h0123456789abcdef (.llvm.42)", "shop::rank"),
            ("_$LT$shop..Cart$u20$as$u20$Sum$GT$::sum::h0123456789abcdef", "<shop::Cart as Sum>::sum"),
            ("shop::handle_everything", "shop::handle_everything"),
            ("_Zebra", "_Zebra"),
            ("", Frame::ANONYMOUS),
        ] {
            assert_eq!(&*function(printed), expected);
        }
    }

    #[test]
    fn only_file_urls_become_paths() {
        for (url, expected) in [
            ("file:///srv/a%C3%B1o%20nuevo/app.mjs?v=2", "/srv/año nuevo/app.mjs"),
            ("file://localhost/srv/app.js", "/srv/app.js"),
            ("file:///C:/app/main.js", "C:/app/main.js"),
            ("/srv/100%25.js", "/srv/100%25.js"),
            ("node:fs", "node:fs"),
        ] {
            assert_eq!(path_of_url(url), expected);
        }
    }
}
