//! Where a Go program keeps its goroutines, and where each keeps its state. A stripped binary has no symbol for
//! either, but it has the runtime's description of the type `g`, with the names and offsets of its fields.

use memchr::memmem;
use monitor_host::Memory;

use super::locate::{pointer_at, relocations};
use crate::binary::{Elf, u64_at};

/// No version has moved these: the top of the stack, and the saved stack pointer, instruction and `g` itself.
pub(super) const STACK_TOP: usize = 8;
pub(super) const SAVED_SP: usize = 56;
pub(super) const SAVED_PC: usize = 64;
pub(super) const SAVED_SELF: usize = 72;
/// A field's description is its name, its type and its offset.
const FIELD_BYTES: u64 = 24;
const FIELDS_AROUND: u64 = 64;
pub(super) const G_BYTES: usize = 512;
pub(super) const MOST_GOROUTINES: u64 = 4 << 20;
const LARGEST_GLOBALS: u64 = 64 << 20;

/// The offsets in `g` that differ between versions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// The next word is the instruction, and the one before is the saved frame pointer.
    pub(super) syscall_sp: usize,
    pub(super) status: usize,
    pub(super) id: usize,
    /// The `go` statement that started it.
    pub(super) creator: usize,
    /// A byte that counts the times that it has stopped running.
    pub(super) turns: Option<usize>,
}

impl Layout {
    pub(super) fn of(elf: &Elf) -> Option<Self> {
        let places = |needle: Vec<u8>| {
            let found = elf.data_segments().flat_map(|(start, bytes)| {
                memmem::find_iter(bytes, &needle)
                    .map(move |at| start.wrapping_add(at as u64))
                    .take(8)
                    .collect::<Vec<_>>()
            });
            found.collect::<Vec<_>>()
        };
        // A name is a byte of flags, its length and its letters.
        places(b"\x00\x0catomicstatus".into()).into_iter().find_map(|name| {
            let relocated = relocations(elf).filter(|&(_, value)| value == name).map(|(place, _)| place);
            places(name.to_le_bytes().into())
                .into_iter()
                .chain(relocated)
                .find_map(|field| Self::around(elf, field))
        })
    }

    fn around(elf: &Elf, field: u64) -> Option<Self> {
        let first = field.checked_sub(FIELDS_AROUND * FIELD_BYTES)?;
        let described = (0..2 * FIELDS_AROUND).filter_map(|index| {
            let field = first.checked_add(index * FIELD_BYTES)?;
            let (length, letters) = elf.loaded_at(pointer_at(elf, field)?)?.get(1..)?.split_first()?;
            Some((letters.get(..usize::from(*length))?, u64_at(elf.loaded_at(field)?, 16)?))
        });
        let fields: Vec<(&[u8], u64)> = described.collect();
        let raw = |name: &str| Some(fields.iter().find(|(letters, _)| *letters == name.as_bytes())?.1);
        // Go 1.18 keeps a flag in the lowest bit.
        let shift = u32::from(raw("stackguard0")? == 32);
        let offset = |name| {
            raw(name)
                .map(|offset| (offset >> shift) as usize)
                .filter(|it| (SAVED_SELF..G_BYTES - 16).contains(it))
        };
        Some(Self {
            syscall_sp: offset("syscallsp")?,
            status: offset("atomicstatus")?,
            id: offset("goid")?,
            creator: offset("gopc")?,
            turns: offset("trackingSeq"),
        })
    }
}

/// The address of `allgs`: the one slice among the globals whose items point to something that points to itself.
pub(super) fn find_all_goroutines(elf: &Elf, shift: u64, memory: Memory) -> Option<u64> {
    let section = elf.zeroed_globals()?;
    let start = section.address.wrapping_add(shift) & !7;
    let words = memory.run_of_words(start, section.size.min(LARGEST_GLOBALS) as usize / 8);
    let is_goroutine = |item: u64| {
        memory.word(item).is_some_and(|g| g > 0 && memory.word(g.wrapping_add(SAVED_SELF as u64)) == Some(g))
    };
    let is_it = |slice: &[u64]| {
        let &[items, length, room] = slice else { return false };
        items > MOST_GOROUTINES
            && (2..=room).contains(&length)
            && room <= 2 * MOST_GOROUTINES
            && is_goroutine(items)
            && is_goroutine(items.wrapping_add(8))
    };
    Some(start + 8 * words.windows(3).position(is_it)? as u64)
}
