//! From an address in Go code to its frames, inlined ones too.

use monitor_model::Frame;

use super::{Function, GoTable, Version};
use crate::binary::{Elf, string_at, u32_at};

const INLINE_INDEX_PCDATA: usize = 2;
const INLINE_TREE_FUNCDATA: usize = 3;
const DEEPEST_INLINING: usize = 128;

/// A function as the source has it, whether or not it was inlined.
struct Called {
    name: u32,
    kind: u8,
    declared_line: Option<u32>,
    /// For an inlined one, an address whose line is that of the call.
    call_site: Option<u64>,
}

impl GoTable {
    /// Innermost first. Like Go's profiler, this leaves out the compiler's wrappers and `runtime.goexit`.
    pub(crate) fn frames_at(&self, elf: &Elf, mut address: u64) -> Option<Vec<Frame>> {
        let function = self.function_at(elf, address)?;
        function.line_at(address)?;
        let wrapper = *self.wrapper_kind.get_or_init(|| self.highest_kind(function.bytes).unwrap_or(0));
        let mut frames = Vec::new();
        for _ in 0..DEEPEST_INLINING {
            let called = function.inlined_at(elf, address).or_else(|| function.itself())?;
            let name = function.name_at(called.name)?;
            if (called.kind != wrapper || wrapper == 0) && name != b"runtime.goexit" {
                frames.push(Frame {
                    file: function.file_at(address).map(|file| String::from_utf8_lossy(file).into()),
                    line: function.line_at(address),
                    declared_line: called.declared_line.filter(|&line| line > 0),
                    ..Frame::named(String::from_utf8_lossy(name))
                });
            }
            let Some(call_site) = called.call_site else { break };
            address = call_site;
        }
        Some(frames)
    }

    /// The number that marks wrappers changes between releases, and is always the last.
    fn highest_kind(&self, bytes: &[u8]) -> Option<u8> {
        let index = self.index(bytes)?.split_last()?.1;
        index.iter().filter_map(|item| Some(self.function(bytes, item)?.itself()?.kind)).max()
    }
}

impl<'a> Function<'a> {
    fn itself(&self) -> Option<Called> {
        Some(Called {
            name: self.field(4)?,
            kind: *self.record.get(self.fixed_size() - 4)?,
            declared_line: self.field(36).filter(|_| self.table.version == Version::Go120),
            call_site: None,
        })
    }

    fn line_at(&self, address: u64) -> Option<u32> {
        self.value_at(self.field(24)?, address)?.try_into().ok()
    }

    fn file_at(&self, address: u64) -> Option<&'a [u8]> {
        let number = usize::try_from(self.value_at(self.field(20)?, address)?).ok()?;
        let offset = u32_at(self.bytes, self.table.units + (self.field(32)? as usize + number) * 4)?;
        string_at(self.bytes, self.table.files + offset as usize)
    }

    fn inlined_at(&self, elf: &Elf, address: u64) -> Option<Called> {
        let pcdata_count = self.field(28)? as usize;
        let funcdata_count = usize::from(*self.record.get(self.fixed_size() - 1)?);
        if pcdata_count <= INLINE_INDEX_PCDATA || funcdata_count <= INLINE_TREE_FUNCDATA {
            return None;
        }
        let trailing = |index: usize| self.field(self.fixed_size() + index * 4);
        let index = usize::try_from(self.value_at(trailing(INLINE_INDEX_PCDATA)?, address)?).ok()?;
        let offset = trailing(pcdata_count + INLINE_TREE_FUNCDATA).filter(|&offset| offset != u32::MAX)?;
        let tree = elf.loaded_at(self.table.function_data.checked_add(offset.into())?)?;
        // The size of a `runtime.inlinedCall`, and the offsets of its fields.
        let (size, kind, name, parent, declared_line) = match self.table.version {
            Version::Go118 => (20, 2, 12, 16, None),
            Version::Go120 => (16, 0, 4, 8, Some(12)),
        };
        let call = tree.get(index * size..)?;
        Some(Called {
            name: u32_at(call, name)?,
            kind: *call.get(kind)?,
            declared_line: declared_line.and_then(|offset| u32_at(call, offset)),
            call_site: Some(self.entry.checked_add(u32_at(call, parent)?.into())?),
        })
    }
}
