//! Paths and URLs as text.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;

/// Where `path` is for a thread to which the owner's root appears at `prefix`.
pub(crate) fn under(prefix: &Path, path: &Path) -> PathBuf {
    prefix.join(path.strip_prefix("/").unwrap_or(path))
}

/// `path` with `.` and `..` worked out, without asking the file system.
pub(crate) fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Splits `webpack://name/a.ts` into `webpack` and `name/a.ts`.
pub(crate) fn split_scheme(url: &str) -> Option<(&str, &str)> {
    let is_scheme = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    url.split_once("://").filter(|(scheme, _)| scheme.len() > 1 && is_scheme(scheme))
}

/// The path in a URL's text: without its query and fragment, and unescaped.
pub(crate) fn url_path(text: &str) -> String {
    percent_decode_str(text.split(['?', '#']).next().unwrap_or(text)).decode_utf8_lossy().into_owned()
}

/// The path of a `file:` URL on this machine.
pub(crate) fn file_url_path(url: &str) -> Option<String> {
    let rest = url.strip_prefix("file://")?;
    Some(url_path(rest.strip_prefix("localhost").unwrap_or(rest))).filter(|path| path.starts_with('/'))
}

/// The folder of a `/`-separated relative path, which is empty at the top.
pub(crate) fn folder_of(relative: &str) -> &str {
    relative.rsplit_once('/').map_or("", |(folder, _)| folder)
}
