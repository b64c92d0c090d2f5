//! Where the lines of a script start, by the text that V8 runs, which may be on no disk.

use super::heap::{Heap, Object, small_integer, unit};

const LONGEST_SCRIPT: usize = 64 << 20;
const MOST_LINES: usize = 2 << 20;
const LONGEST_MAP: usize = 16 << 20;
const MAP_MARK: &str = "//# sourceMappingURL=";

pub(super) struct Script {
    pub(super) url: String,
    /// Where the text says that its source map is.
    pub(super) map_url: Option<String>,
    /// Empty if the text cannot be read.
    line_starts: Vec<u32>,
    /// What the program asked to have added to its lines.
    first_line: i64,
}

impl Script {
    pub(super) fn read(heap: &Heap, script: Object, url: String) -> Self {
        let (mut line_starts, mut offset, mut line, mut map_url) = (vec![0], 0, Vec::new(), None);
        let mut end_line = |line: &mut Vec<u8>| {
            if let Some(url) = line.strip_prefix(MAP_MARK.as_bytes()) {
                map_url = Some(String::from_utf8_lossy(url).trim().to_owned());
            }
            line.clear();
        };
        let read = heap.field(script, 8).and_then(|source| {
            heap.characters(source, LONGEST_SCRIPT, |bytes, width| {
                for character in bytes.chunks_exact(width).map(unit) {
                    offset += 1;
                    if matches!(character, 0x0a | 0x2028 | 0x2029) && line_starts.len() < MOST_LINES {
                        line_starts.push(offset);
                        end_line(&mut line);
                    } else if line.len() < MAP_MARK.len() || (line[0] == b'/' && line.len() < LONGEST_MAP) {
                        line.push(character as u8);
                    }
                }
            })
        });
        end_line(&mut line);
        if read.is_none() || line_starts.len() >= MOST_LINES {
            line_starts.clear();
        }
        let first_line = heap.image.word(script.at, 24).and_then(small_integer).unwrap_or(0);
        Self { url, map_url, line_starts, first_line }
    }

    /// The line, from 1, and the column, from 0.
    pub(super) fn place(&self, offset: u64) -> Option<(u32, u32)> {
        let offset = u32::try_from(offset).ok()?;
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let column = offset - self.line_starts.get(line.checked_sub(1)?)?;
        Some(((line as i64 + self.first_line).try_into().ok()?, column))
    }
}
