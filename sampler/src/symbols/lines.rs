//! One compilation unit's table of source lines.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use gimli::UnitRef;

use super::debug_file::Slice;

const MOST_ROWS: usize = 4 << 20;
const END_OF_SEQUENCE: u32 = u32::MAX;

struct Row {
    address: u64,
    file: u32,
    line: u32,
}

/// Rows by address. Each holds until the next.
pub(super) struct Lines(Vec<Row>);

impl Lines {
    pub(super) fn of(unit: UnitRef<'_, Slice<'_>>) -> Self {
        let mut rows: Vec<Row> = Vec::new();
        let Some(program) = unit.line_program.clone() else { return Self(rows) };
        let (mut program, mut complete) = (program.rows(), 0);
        while let Ok(Some((_, row))) = program.next_row()
            && rows.len() < MOST_ROWS
        {
            if rows.len() > complete {
                rows.pop_if(|last| last.address == row.address());
            }
            let file = if row.end_sequence() { END_OF_SEQUENCE } else { row.file_index() as u32 };
            rows.push(Row { address: row.address(), file, line: row.line().map_or(0, |it| it.get() as u32) });
            if row.end_sequence() {
                // Code that the linker discarded is left at address 0, where it would cover real code.
                if rows.get(complete).is_some_and(|first| first.address == 0) {
                    rows.truncate(complete);
                }
                complete = rows.len();
            }
        }
        rows.truncate(complete);
        rows.sort_unstable_by_key(|row| (row.address, row.file != END_OF_SEQUENCE));
        rows.shrink_to_fit();
        Self(rows)
    }

    /// The file's number and the line, which is 0 where the compiler merged several.
    pub(super) fn at(&self, address: u64) -> Option<(u64, u64)> {
        let row = self.0.get(self.0.partition_point(|row| row.address <= address).checked_sub(1)?)?;
        (row.file != END_OF_SEQUENCE).then_some((row.file.into(), row.line.into()))
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// A file's path, joined with its folder and the folder of the compilation.
pub(super) fn file_path(unit: UnitRef<'_, Slice<'_>>, number: u64) -> Option<Arc<str>> {
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(number)?;
    let text = |slice: Slice<'_>| String::from_utf8_lossy(slice.slice()).into_owned();
    let mut path = PathBuf::from(unit.comp_dir.map(text).unwrap_or_default());
    // Folder 0 is the folder of the compilation over again.
    if file.directory_index() != 0 || unit.comp_dir.is_none() {
        path.extend(file.directory(header).and_then(|folder| unit.attr_string(folder).ok()).map(text));
    }
    path.push(text(unit.attr_string(file.path_name()).ok()?));
    Some(monitor_model::clip(&normalized(&path).to_string_lossy(), 4096).into())
}

fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match (part, plain.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_resolved_as_far_as_the_path_allows() {
        for (path, plain) in
            [("/a/build/../src/./x.c", "/a/src/x.c"), ("./a/../../x.c", "../x.c"), ("/../x", "/x")]
        {
            assert_eq!(normalized(Path::new(path)).to_str(), Some(plain));
        }
    }
}
