//! The layout of a 64-bit ELF file. Unwinding needs only the program headers, which the loader has
//! vouched for, so a missing or damaged section table costs nothing else.

use std::fs::File;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};

use super::{Bytes, inflate::inflate, string_at};

/// A loaded part of the file.
struct Segment {
    address: u64,
    offset: u64,
    size: u64,
    is_writable: bool,
    is_code: bool,
}

#[derive(Clone)]
pub(crate) struct Section {
    name: Range<usize>,
    pub(crate) address: u64,
    /// The size in memory. A debug file gives one for sections whose bytes it leaves out.
    pub(crate) size: u64,
    contents: Range<usize>,
    is_compressed: bool,
    pub(crate) is_code: bool,
}

impl Section {
    pub(crate) fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.size
    }
}

/// Addresses here are the linker's, before the loader shifts them.
pub(crate) struct Elf {
    bytes: Bytes,
    segments: Vec<Segment>,
    sections: Vec<Section>,
    build_id: Option<Range<usize>>,
    /// The address of `.eh_frame_hdr`.
    pub(crate) unwind_index: Option<u64>,
}

impl Elf {
    pub(crate) fn open(file: &File) -> Option<Self> {
        Self::parse(Bytes::map(file).ok()?)
    }

    pub(crate) fn parse(bytes: Bytes) -> Option<Self> {
        let data = &*bytes;
        let header = FileHeader64::<LE>::parse(data).ok()?;
        let place = |part: &[u8]| match part.as_ptr().addr().checked_sub(data.as_ptr().addr()) {
            Some(start) if !part.is_empty() => start..start + part.len(),
            _ => 0..0,
        };
        let (mut segments, mut sections, mut unwind_index) = (Vec::new(), Vec::new(), None);
        let mut notes = Vec::new();
        for segment in header.program_headers(LE, data).unwrap_or_default().iter().take(256) {
            match segment.p_type(LE) {
                elf::PT_LOAD => segments.push(Segment {
                    address: segment.p_vaddr(LE),
                    offset: segment.p_offset(LE),
                    size: segment.p_filesz(LE),
                    is_writable: segment.p_flags(LE).contains(elf::PF_W),
                    is_code: segment.p_flags(LE).contains(elf::PF_X),
                }),
                elf::PT_GNU_EH_FRAME => unwind_index = Some(segment.p_vaddr(LE)),
                _ => notes.extend(segment.notes(LE, data).ok().flatten()),
            }
        }
        if let Ok(table) = header.sections(LE, data) {
            for section in table.iter().take(usize::from(u16::MAX)) {
                notes.extend(section.notes(LE, data).ok().flatten());
                sections.push(Section {
                    name: place(table.section_name(LE, section).unwrap_or_default()),
                    address: section.sh_addr(LE),
                    size: section.sh_size(LE),
                    contents: place(section.data(LE, data).unwrap_or_default()),
                    is_compressed: section.sh_flags(LE).contains(elf::SHF_COMPRESSED),
                    is_code: section.sh_flags(LE).contains(elf::SHF_EXECINSTR),
                });
            }
        }
        let build_id = notes
            .into_iter()
            .flat_map(|notes| notes.map_while(Result::ok).take(64))
            .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)
            .map(|note| place(note.desc()))
            .filter(|id| (2..=64).contains(&id.len()));
        Some(Self { bytes, segments, sections, build_id, unwind_index })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn slice(&self, range: &Range<usize>) -> &[u8] {
        self.bytes.get(range.clone()).unwrap_or_default()
    }

    pub(crate) fn build_id(&self) -> Option<&[u8]> {
        self.build_id.as_ref().map(|id| self.slice(id))
    }

    /// Where the build id lies once loaded.
    pub(crate) fn build_id_address(&self) -> Option<u64> {
        let offset = self.build_id.as_ref()?.start as u64;
        self.segments.iter().find_map(|segment| {
            let within = offset.checked_sub(segment.offset).filter(|&within| within < segment.size)?;
            segment.address.checked_add(within)
        })
    }

    /// The address of the start of an executable mapping of `size` bytes from `offset`. The two differ
    /// by an amount that is each segment's own, and segments can share a page of the file.
    pub(crate) fn address_of_mapping(&self, offset: u64, size: u64) -> Option<u64> {
        let overlaps = |segment: &&Segment| {
            segment.offset < offset.saturating_add(size)
                && offset < segment.offset.saturating_add(segment.size)
        };
        let segment = self.segments.iter().filter(overlaps).min_by_key(|segment| !segment.is_code)?;
        Some(segment.address.wrapping_sub(segment.offset).wrapping_add(offset))
    }

    /// Where its first segment begins.
    pub(crate) fn first_address(&self) -> u64 {
        self.segments.first().map_or(0, |segment| segment.address)
    }

    /// The bytes from `address` to the end of its segment.
    pub(crate) fn loaded_at(&self, address: u64) -> Option<&[u8]> {
        let holds =
            |segment: &&Segment| address.checked_sub(segment.address).is_some_and(|at| at < segment.size);
        let segment = self.segments.iter().find(holds)?;
        self.segment_bytes(segment).get((address - segment.address) as usize..)
    }

    fn segment_bytes(&self, segment: &Segment) -> &[u8] {
        let rest = self.bytes.get(segment.offset as usize..).unwrap_or_default();
        rest.get(..segment.size as usize).unwrap_or(rest)
    }

    /// The address and bytes of each segment that is not code, the writable ones first.
    pub(crate) fn data_segments(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let writable = self.segments.iter().filter(|segment| segment.is_writable);
        let constant = self.segments.iter().filter(|segment| !segment.is_writable && !segment.is_code);
        writable.chain(constant).map(|segment| (segment.address, self.segment_bytes(segment)))
    }

    pub(crate) fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// The section of this name, if the file holds its bytes.
    pub(crate) fn section(&self, name: &str) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| !section.contents.is_empty() && self.slice(&section.name) == name.as_bytes())
    }

    /// The globals that start as zeros, of which the file holds no bytes.
    pub(crate) fn zeroed_globals(&self) -> Option<&Section> {
        self.sections.iter().find(|section| self.slice(&section.name) == b".bss")
    }

    /// A section's bytes as they are stored.
    pub(crate) fn stored(&self, name: &str) -> Option<&[u8]> {
        self.section(name).map(|section| self.slice(&section.contents))
    }

    /// A debug section's bytes. If they have to be decompressed, `keep` is given them to own.
    pub(crate) fn debug_section<'a>(&'a self, name: &str, keep: impl FnOnce(Bytes) -> &'a [u8]) -> &'a [u8] {
        let packed = match self.section(name) {
            Some(section) if !section.is_compressed => return self.slice(&section.contents),
            Some(section) => Some(self.slice(&section.contents)),
            None => self.stored(&name.replacen(".debug", ".zdebug", 1)),
        };
        packed.and_then(inflate).map(keep).unwrap_or_default()
    }

    /// Whether an address is in the jumps to other files' functions.
    pub(crate) fn is_linker_stub(&self, address: u64) -> bool {
        [".plt", ".plt.sec", ".plt.got", ".iplt"]
            .iter()
            .any(|name| self.section(name).is_some_and(|it| it.contains(address)))
    }

    pub(crate) fn has_dwarf(&self) -> bool {
        self.section(".debug_info").or_else(|| self.section(".zdebug_info")).is_some()
    }

    /// A section that names another file, as that name and what follows its closing zero.
    pub(crate) fn link(&self, name: &str) -> Option<(&[u8], &[u8])> {
        let link = self.stored(name)?;
        let path = string_at(link, 0)?;
        Some((path, link.get(path.len() + 1..)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_that_wraps_around_holds_no_build_id() {
        let address_given = |offset, address| {
            let segments = vec![Segment { address, offset, size: 4096, is_writable: false, is_code: true }];
            let (bytes, build_id) = (Bytes::Owned(Vec::new()), Some(100..120));
            Elf { bytes, segments, sections: Vec::new(), build_id, unwind_index: None }.build_id_address()
        };
        assert_eq!(address_given(64, 1000), Some(1036));
        assert_eq!(address_given(u64::MAX, 1000), None);
        assert_eq!(address_given(0, u64::MAX), None);
    }
}
