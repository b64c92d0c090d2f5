//! Finds the function table in a Go binary, and the runtime's `moduledata`, which holds the two addresses
//! that its offsets are relative to. Neither has a symbol or, in every kind of build, a section.

use memchr::memmem;

use super::{GoTable, Version};
use crate::binary::{Elf, u64_at};

const MOST_CANDIDATES: usize = 64;
const NAMES_WORD: u64 = 1;
const TEXT_WORD: u64 = 22;

impl GoTable {
    pub(crate) fn find(elf: &Elf) -> Option<Self> {
        let at = |address| Self::parse_header(address, elf.loaded_at(address)?)?.with_module_data(elf);
        if let Some(section) = elf.section(".gopclntab").or_else(|| elf.section(".data.rel.ro.gopclntab")) {
            return at(section.address);
        }
        // An outside linker merges the table into its own sections.
        elf.section(".go.buildinfo").or_else(|| elf.section(".note.go.buildid"))?;
        let headers = elf.data_segments().flat_map(|(start, bytes)| {
            memmem::find_iter(bytes, b"\xff\xff\xff\0\0")
                .filter_map(|offset| offset.checked_sub(1))
                .filter(move |&offset| {
                    bytes.get(offset..).and_then(|rest| Self::parse_header(0, rest)).is_some()
                })
                .map(move |offset| start.wrapping_add(offset as u64))
        });
        headers.take(MOST_CANDIDATES).find_map(at)
    }

    /// `moduledata` starts with a pointer to the table, and then one to its names.
    fn with_module_data(mut self, elf: &Elf) -> Option<Self> {
        let pointer = self.address.to_le_bytes();
        let stored = elf.data_segments().flat_map(|(start, bytes)| {
            memmem::find_iter(bytes, &pointer).map(move |offset| start.wrapping_add(offset as u64))
        });
        let relocated = relocations(elf).filter(|&(_, value)| value == self.address).map(|(place, _)| place);
        let word = |start: u64, index: u64| pointer_at(elf, start.wrapping_add(index * 8));
        let names = self.address.checked_add(self.names as u64);
        let start =
            relocated.chain(stored).take(MOST_CANDIDATES).find(|&start| word(start, NAMES_WORD) == names)?;
        self.text = word(start, TEXT_WORD)?;
        // Go 1.27 moved it, under the same magic number.
        let place = match self.version {
            Version::Go118 => 38,
            Version::Go120 if minor_release(elf) >= Some(27) => 43,
            Version::Go120 => 40,
        };
        self.function_data = word(start, place)?;
        Some(self)
    }
}

/// 27, for a program that `go1.27.1` built. The version follows a header of 32 bytes and its own length.
fn minor_release(elf: &Elf) -> Option<u32> {
    let after = elf.stored(".go.buildinfo")?.get(33..)?.strip_prefix(b"go1.")?;
    str::from_utf8(after.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
}

/// A pointer as it will be once loaded. A position-independent file may leave it to a relocation.
pub(super) fn pointer_at(elf: &Elf, address: u64) -> Option<u64> {
    let stored = u64_at(elf.loaded_at(address)?, 0).filter(|&value| value != 0);
    stored.or_else(|| relocations(elf).find(|&(place, _)| place == address).map(|(_, value)| value))
}

/// The place and addend of each dynamic relocation.
pub(super) fn relocations(elf: &Elf) -> impl Iterator<Item = (u64, u64)> {
    let table = elf.stored(".rela.dyn").or_else(|| elf.stored(".rela")).unwrap_or_default();
    table.chunks_exact(24).filter_map(|entry| Some((u64_at(entry, 0)?, u64_at(entry, 16)?)))
}
