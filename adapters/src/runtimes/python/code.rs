//! From a code object and a place in its bytecode to a function, a file and a line.

use std::collections::HashMap;
use std::ops::Range;

use monitor_host::{Memory, Process};
use monitor_model::Frame;

use super::layout::{BYTES_DATA, FIRST_FIELD, Layout, STRING_FLAGS, TYPE};
use super::paths::Paths;

/// The C function that runs bytecode.
pub(super) const INTERPRETER: &str = "_PyEval_EvalFrameDefault";
const LONGEST_TEXT: u64 = 4096;
const LARGEST_TABLE: u64 = 1 << 20;
/// In a code object before 3.11, the `bytes` that hold it.
const OLD_BYTECODE: u64 = 48;
const MOST_KNOWN: usize = 50_000;

pub(super) struct Codes<'a> {
    memory: Memory,
    layout: Layout,
    /// The address of the type `code`.
    class: u64,
    paths: Paths<'a>,
    known: HashMap<(u64, u64), Option<Frame>>,
}

/// Where the bytecode of each code object lies.
pub(super) struct Bytecodes(Vec<(Range<u64>, u64)>);

impl Bytecodes {
    /// The code and the offset that an interpreter is at, if `value` is its next instruction. Of the values that a
    /// C call's callers have kept, the first that points into any bytecode is that.
    pub(super) fn place_of(&self, value: u64) -> Option<(u64, u64)> {
        let (range, code) =
            self.0.get(self.0.partition_point(|(range, _)| range.start < value).checked_sub(1)?)?;
        (value <= range.end && value.is_multiple_of(2))
            .then(|| (*code, (value - range.start).saturating_sub(2)))
    }
}

impl<'a> Codes<'a> {
    pub(super) fn of(process: &'a Process, layout: Layout, class: u64) -> Self {
        Self { memory: process.memory(), layout, class, paths: Paths::of(process), known: HashMap::new() }
    }

    pub(super) fn is_code(&self, object: u64) -> bool {
        self.memory.word(object.wrapping_add(TYPE)) == Some(self.class)
    }

    /// `offset` is in bytes.
    pub(super) fn frame(&mut self, code: u64, offset: u64) -> Option<Frame> {
        if let Some(known) = self.known.get(&(code, offset)) {
            return known.clone();
        }
        let frame = self.read(code, offset);
        if self.known.len() < MOST_KNOWN {
            self.known.insert((code, offset), frame.clone());
        }
        frame
    }

    fn read(&mut self, code: u64, offset: u64) -> Option<Frame> {
        let (memory, fields) = (self.memory, Some(self.layout.code).filter(|_| self.is_code(code))?);
        let field = |offset| memory.word(code + offset);
        let (name, file, table) =
            (self.text(field(fields.name)?)?, self.text(field(fields.file)?)?, field(fields.lines)?);
        let mut lines = vec![0; memory.word(table.checked_add(FIRST_FIELD)?)?.min(LARGEST_TABLE) as usize];
        memory.read(table + BYTES_DATA, &mut lines);
        let past_first = match self.layout.minor {
            ..=9 => line_by_starts(&lines, offset),
            10 => line_by_lengths(&lines, offset),
            _ => line_by_locations(&lines, offset),
        };
        let line =
            u32::try_from(past_first.checked_add(memory.half_word(code + fields.first_line)?.into())?).ok();
        let mut frame = Frame { file: Some(file.into()), line, ..Frame::named(name) };
        self.paths.place(&mut frame);
        Some(frame)
    }

    /// A string that Python has interned is a name in the code, and no value.
    pub(super) fn name(&self, string: u64) -> Option<String> {
        self.memory.half_word(string.checked_add(STRING_FLAGS)?).filter(|flags| flags & 3 != 0)?;
        self.text(string)
            .filter(|text| !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || it == '_'))
    }

    pub(super) fn bytecodes(&self, objects: &[u64]) -> Bytecodes {
        let mut all: Vec<_> =
            objects.iter().filter_map(|code| Some((self.bytecode(*code)?, *code))).collect();
        all.sort_unstable_by_key(|(range, _)| range.start);
        Bytecodes(all)
    }

    fn bytecode(&self, code: u64) -> Option<Range<u64>> {
        let (start, length) = match self.layout.inline {
            Some(inline) => (code + inline.bytecode, self.memory.word(code + FIRST_FIELD)?.checked_mul(2)?),
            None => {
                let bytes = self.memory.word(code + OLD_BYTECODE)?;
                (bytes.checked_add(BYTES_DATA)?, self.memory.word(bytes + FIRST_FIELD)?)
            }
        };
        Some(start..start.checked_add(length.min(LARGEST_TABLE))?)
    }

    fn text(&self, string: u64) -> Option<String> {
        let length =
            self.memory.word(string.checked_add(FIRST_FIELD)?).filter(|length| *length <= LONGEST_TEXT)?;
        let flags = self.memory.half_word(string + STRING_FLAGS)?;
        let (width, is_ascii) =
            (Some((flags >> 2 & 7) as usize).filter(|it| [1, 2, 4].contains(it))?, flags >> 6 & 1 == 1);
        let mut bytes = vec![0; length as usize * width];
        self.memory.read(string + self.layout.letters[usize::from(!is_ascii)], &mut bytes);
        let letter =
            |unit: &[u8]| char::from_u32(unit.iter().rev().fold(0, |sum, byte| sum << 8 | u32::from(*byte)));
        bytes.chunks(width).map(letter).collect()
    }
}

/// Pairs of the bytes up to where a line starts, and its distance from the line before.
fn line_by_starts(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let has_started = |[bytes, _]: &&[u8; 2]| {
        start += u64::from(*bytes);
        start <= offset
    };
    table.as_chunks().0.iter().take_while(has_started).map(|[_, lines]| i64::from(*lines as i8)).sum()
}

/// Pairs of the bytes that a line has, and its distance from the line before. -128 is no line.
fn line_by_lengths(table: &[u8], offset: u64) -> i64 {
    let mut end = 0;
    let has_started = |[bytes, _]: &&[u8; 2]| {
        let start = end;
        end += u64::from(*bytes);
        start <= offset
    };
    let steps = table.as_chunks().0.iter().take_while(has_started).map(|[_, lines]| i64::from(*lines as i8));
    steps.filter(|lines| *lines != -128).sum()
}

/// Each entry begins with the only byte that has its high bit set, which gives its form and its instructions.
pub(super) fn line_by_locations(table: &[u8], offset: u64) -> i64 {
    let (mut line, mut end) = (0_i64, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line += match entry[0] >> 3 & 15 {
            form @ 10..=12 => i64::from(form - 10),
            13 | 14 => {
                let length =
                    entry[1..].iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1).min(5);
                let number =
                    entry[1..=length].iter().rev().fold(0, |sum, byte| sum << 6 | i64::from(byte & 0x3f));
                if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
            }
            _ => 0,
        };
        end += 2 * (u64::from(entry[0] & 7) + 1);
        if end > offset {
            break;
        }
    }
    line
}
