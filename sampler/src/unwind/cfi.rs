//! Finds the unwinding rule for an address in `.eh_frame` or `.debug_frame`.

use gimli::{
    BaseAddresses, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, UnwindContext, UnwindSection, Vendor,
};

use super::rule::Rule;
use crate::binary::{Bytes, Elf};

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;

const VENDOR: Vendor = if cfg!(target_arch = "aarch64") { Vendor::AArch64 } else { Vendor::Default };
const MOST_INDEXED_FUNCTIONS: usize = 1 << 20;

/// Each function's start, and the offset of its entry.
type Index = Vec<(u64, usize)>;

/// What has been worked out about one file. Most have an index of their own, and need none of this.
#[derive(Default)]
pub(super) struct CallFrameInfo {
    eh_index: Option<Index>,
    debug_index: Option<Index>,
    inflated: Option<Bytes>,
}

impl CallFrameInfo {
    pub(super) fn rule_at(&mut self, elf: &Elf, address: u64) -> Option<Rule> {
        match elf.unwind_index {
            Some(index) => by_own_index(elf, index, address),
            None => self.by_eh_frame(elf, address),
        }
        .or_else(|| self.by_debug_frame(elf, address))
    }

    fn by_eh_frame(&mut self, elf: &Elf, address: u64) -> Option<Rule> {
        let bases = BaseAddresses::default().set_eh_frame(elf.section(".eh_frame")?.address);
        search(&eh_frame(elf.stored(".eh_frame")?), &bases, &mut self.eh_index, address)
    }

    fn by_debug_frame(&mut self, elf: &Elf, address: u64) -> Option<Rule> {
        let bytes = match (&mut self.inflated, &self.debug_index) {
            (Some(inflated), _) => &**inflated,
            (None, Some(index)) if index.is_empty() => return None,
            (slot, _) => elf.debug_section(".debug_frame", |bytes| slot.insert(bytes)),
        };
        let mut section = DebugFrame::new(bytes, LittleEndian);
        section.set_vendor(VENDOR);
        search(&section, &BaseAddresses::default(), &mut self.debug_index, address)
    }
}

fn eh_frame(bytes: &[u8]) -> EhFrame<Slice<'_>> {
    let mut section = EhFrame::new(bytes, LittleEndian);
    section.set_vendor(VENDOR);
    section
}

fn by_own_index(elf: &Elf, index: u64, address: u64) -> Option<Rule> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(index);
    let header = EhFrameHdr::new(elf.loaded_at(index)?, LittleEndian).parse(&bases, 8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let (section, bases) = (eh_frame(elf.loaded_at(start)?), bases.set_eh_frame(start));
    let offset = header.table()?.lookup(address, &bases).ok()?.direct().ok()?.checked_sub(start)?;
    let entry = section.fde_from_offset(&bases, (offset as usize).into(), EhFrame::cie_from_offset).ok()?;
    rule_of(&section, &bases, &entry, address)
}

fn search<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    index: &mut Option<Index>,
    address: u64,
) -> Option<Rule> {
    let index = index.get_or_insert_with(|| {
        let (mut index, mut entries) = (Vec::new(), section.entries(bases));
        while let Ok(Some(entry)) = entries.next()
            && index.len() < MOST_INDEXED_FUNCTIONS
        {
            if let CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(S::cie_from_offset)
            {
                index.push((entry.initial_address(), entry.offset()));
            }
        }
        index.sort_unstable();
        index
    });
    let &(_, offset) = index.get(index.partition_point(|&(start, _)| start <= address).checked_sub(1)?)?;
    rule_of(section, bases, &section.fde_from_offset(bases, offset.into(), S::cie_from_offset).ok()?, address)
}

fn rule_of<'a, S: UnwindSection<Slice<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    entry: &FrameDescriptionEntry<Slice<'a>>,
    address: u64,
) -> Option<Rule> {
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(section, bases, &mut context, address).ok()?;
    Rule::of(section, entry.cie(), row, entry.initial_address())
}
