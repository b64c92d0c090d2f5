//! V8's tables from an offset in code to a place in a script.

/// A place in a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    /// In characters from its start.
    pub(super) offset: Option<u64>,
    /// Which of the calls that were inlined it is in.
    pub(super) inlining: Option<u64>,
}

impl Position {
    pub(super) fn of(packed: u64) -> Self {
        Self {
            offset: (packed >> 1 & ((1 << 30) - 1)).checked_sub(1).filter(|_| packed & 1 == 0),
            inlining: (packed >> 31 & 0xffff).checked_sub(1),
        }
    }
}

/// Numbers of seven bits to the byte, the lowest first.
fn numbers(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(number)
}

/// Each offset from which a position holds, with that.
pub(super) struct Positions(Vec<(i64, u64)>);

impl Positions {
    /// Each entry is a step in the code with `flag_bits` below it, and a step in the script.
    pub(super) fn decode(bytes: &[u8], flag_bits: u32) -> Self {
        const IS_ABSOLUTE: u64 = 4;
        let (mut numbers, mut entries, (mut offset, mut position)) =
            (numbers(bytes), Vec::new(), (-1_i64, 0_u64));
        while let Some((step, change)) = numbers.next().zip(numbers.next()) {
            offset = offset.saturating_add((step >> flag_bits) as i64);
            let from = if flag_bits > 2 && step & IS_ABSOLUTE != 0 { 0 } else { position };
            position = from.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
            entries.push((offset, position));
        }
        Self(entries)
    }

    /// V8's versions differ in them. The right number makes the last entry of bytecode that of its last byte, a return.
    pub(super) fn flag_bits(bytes: &[u8], bytecode_length: u64) -> Option<u32> {
        let fits = |bits: &u32| {
            Self::decode(bytes, *bits).0.last().is_some_and(|last| last.0 == bytecode_length as i64 - 1)
        };
        (1..=3).find(fits).filter(|_| bytecode_length >= 8)
    }

    pub(super) fn at(&self, offset: u64) -> Option<Position> {
        let before = self.0.partition_point(|(start, _)| *start <= offset as i64).checked_sub(1)?;
        Some(Position::of(self.0[before].1))
    }
}

/// The offset of the bytecode that baseline code runs at `offset`. Its table has the length of the prologue, and
/// then that of each bytecode's instructions.
pub(super) fn bytecode_offset(table: &[u8], offset: u64, bytecode: &[u8], sizes: &[u8]) -> Option<u64> {
    let mut lengths = numbers(table);
    let (mut end, mut at) = (lengths.next()?, 0);
    let size = |width: usize, code: u8| {
        sizes.chunks_exact((sizes.len() / 3).max(1)).nth(width)?.get(usize::from(code)).copied()
    };
    for length in lengths {
        end = end.checked_add(length)?;
        if offset < end {
            return Some(at as u64);
        }
        at += match *bytecode.get(at)? {
            // The prefixes for wider operands, and the same under a debugger.
            prefix @ 0..4 => 1 + usize::from(size(1 + usize::from(prefix % 2), *bytecode.get(at + 1)?)?),
            code => size(0, code)?.into(),
        };
    }
    None
}
