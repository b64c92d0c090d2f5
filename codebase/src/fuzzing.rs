//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing is amiss.

use std::hint::black_box;
use std::path::Path;

use monitor_model::Window;

use crate::symbol::Symbol;
use crate::tree::project;
use crate::{SourceFile, text};

/// A manifest of any kind, or a folder's path.
pub fn project_name(bytes: &[u8]) {
    let text = text::decode(bytes);
    black_box((
        project::MANIFESTS.iter().filter_map(|(_, name)| name(&text)).count(),
        project::folder_name(Path::new(&text)),
    ));
}

/// A function's name in a profile.
pub fn function_name(name: &str) {
    let is_identifier = |name: &str| !name.is_empty() && name.chars().all(text::is_identifier_char);
    assert!(Symbol::parse(name).is_none_or(|symbol| is_identifier(&symbol.name)));
}

/// A file's name, and from the next line on its text. A line's function holds that line.
pub fn source_file(bytes: &[u8]) {
    let text = text::decode(bytes);
    let (name, code) = text.split_once('\n').unwrap_or_default();
    let file = SourceFile::parse(name, code.to_owned());
    for line in 0..40 {
        if let Some(function) = file.enclosing(line) {
            assert!((function.start_line..=function.end_line).contains(&line), "{line}: {function:?}");
        }
        black_box(file.lines_around(line, 1));
        if let Some(start) = file.offset(line, line % 7) {
            assert_eq!(file.position(start).map(|(line, _)| line), Some(line));
            black_box(file.usage(start, file.offset(line, 8).unwrap_or(start), &Window::endless()));
        }
    }
}

/// A delta of a git pack, against a base of 100 bytes. In a pack, zlib's checksum would shield it.
pub fn git_delta(delta: &[u8]) {
    black_box(crate::history::store::delta::apply(&[7; 100], delta).ok());
}
