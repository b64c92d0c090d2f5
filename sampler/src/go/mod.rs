//! Go's own table of functions (`.gopclntab`), from Go 1.18 on. The runtime needs it for tracebacks, so
//! stripping leaves it in place, and it gives the names that Go's profiler gives.

mod allocations;
#[cfg(any(test, fuzzing))]
pub(crate) mod damaged;
mod frames;
mod goroutines;
mod layout;
mod locate;

use std::ops::Range;
use std::sync::OnceLock;

pub use self::allocations::GoAllocations;
pub(crate) use self::goroutines::GoroutineSampler;
pub use self::goroutines::go_http_descriptors;
use crate::binary::{Elf, string_at, u32_at, u64_at};

const FLAG_TOP_FRAME: u8 = 1;
const FLAG_WRITES_SP: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Version {
    Go118,
    Go120,
}

/// Where the table's parts lie. All but the addresses are offsets from its header.
pub(crate) struct GoTable {
    version: Version,
    address: u64,
    instruction_size: u64,
    function_count: usize,
    names: usize,
    units: usize,
    files: usize,
    pc_values: usize,
    functions: usize,
    /// The address that functions' entries are relative to.
    text: u64,
    /// The address that inline trees are relative to.
    function_data: u64,
    wrapper_kind: OnceLock<u8>,
}

/// How to get from a Go frame to its caller's.
#[derive(Clone, Copy, Debug)]
pub(crate) enum GoFrame {
    /// It has no caller.
    Outermost,
    /// It may have moved to another stack, and only its frame pointer leads back.
    SwitchesStack { size: u64 },
    /// `size` bytes are in use below the return address. The caller of an injected call was interrupted.
    Plain { size: u64, is_injected: bool },
}

/// One `runtime._func`.
struct Function<'a> {
    table: &'a GoTable,
    bytes: &'a [u8],
    record: &'a [u8],
    entry: u64,
}

/// Whether a Go program calls C through a package other than those of its standard library.
pub fn go_calls_c(process: &monitor_host::Process) -> bool {
    const STANDARD: [&[u8]; 4] = [b"net.", b"os/user.", b"plugin.", b"runtime/"];
    let calls_c = |name: &[u8]| {
        let is_stub =
            [b"._Cfunc_", b"._C2func"].iter().any(|mark| memchr::memmem::find(name, *mark).is_some());
        is_stub && !STANDARD.iter().any(|start| name.starts_with(start))
    };
    let search = || {
        let (module, ..) = crate::space::AddressSpace::of(process).executable()?;
        let (table, elf) = module.go.as_ref().zip(module.elf.as_ref())?;
        let names = elf.loaded_at(table.address)?.get(table.names..table.units)?;
        Some(names.split(|byte| *byte == 0).any(calls_c))
    };
    search().unwrap_or(false)
}

impl GoTable {
    fn parse_header(address: u64, header: &[u8]) -> Option<Self> {
        let (version, instruction_size) = match *header.first_chunk()? {
            [0xf0, 0xff, 0xff, 0xff, 0, 0, size @ (1 | 4), 8] => (Version::Go118, size),
            [0xf1, 0xff, 0xff, 0xff, 0, 0, size @ (1 | 4), 8] => (Version::Go120, size),
            _ => return None,
        };
        let word =
            |index: usize| u64_at(header, index * 8).map(|it| it as usize).filter(|&it| it < header.len());
        Some(Self {
            version,
            address,
            instruction_size: instruction_size.into(),
            function_count: word(1)?,
            names: word(4)?,
            units: word(5)?,
            files: word(6)?,
            pc_values: word(7)?,
            functions: word(8)?,
            text: 0,
            function_data: 0,
            wrapper_kind: OnceLock::new(),
        })
    }

    /// The list of (entry, record) offsets, by entry. One more than there are functions marks the end.
    fn index<'a>(&self, bytes: &'a [u8]) -> Option<&'a [[u8; 8]]> {
        bytes.get(self.functions..)?.as_chunks().0.get(..=self.function_count)
    }

    fn function<'a>(&'a self, bytes: &'a [u8], item: &[u8; 8]) -> Option<Function<'a>> {
        let record = bytes.get(self.functions + u32_at(item, 4)? as usize..)?;
        Some(Function { table: self, bytes, record, entry: self.text.checked_add(u32_at(item, 0)?.into())? })
    }

    fn function_at<'a>(&'a self, elf: &'a Elf, address: u64) -> Option<Function<'a>> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let bytes = elf.loaded_at(self.address)?;
        let index = self.index(bytes)?;
        let next = index.partition_point(|item| u32_at(item, 0) <= Some(offset));
        index.get(next).and_then(|_| self.function(bytes, index.get(next.checked_sub(1)?)?))
    }

    /// Where the code of the function of this name lies. A wrapper may have its name too, and is shorter.
    pub(crate) fn code_of(&self, elf: &Elf, name: &str) -> Option<Range<u64>> {
        let bytes = elf.loaded_at(self.address)?;
        let named = self.index(bytes)?.windows(2).filter_map(|pair| {
            let function = self.function(bytes, &pair[0])?;
            (function.name_at(function.field(4)?)? == name.as_bytes()).then_some(())?;
            Some(function.entry..self.text.checked_add(u32_at(&pair[1], 0)?.into())?)
        });
        named.max_by_key(|code| code.end.saturating_sub(code.start))
    }

    /// `None` for an address that is not Go's, such as C code under cgo.
    pub(crate) fn frame_at(&self, elf: &Elf, address: u64) -> Option<GoFrame> {
        let function = self.function_at(elf, address)?;
        let size = u64::try_from(function.value_at(function.field(16)?, address)?).ok()?;
        let name = function.name_at(function.field(4)?).unwrap_or_default();
        let flags = *function.record.get(function.fixed_size() - 3)?;
        // The goroutine that called these two may by now be running on another thread.
        Some(if flags & FLAG_TOP_FRAME != 0 || matches!(name, b"runtime.mcall" | b"runtime.morestack") {
            GoFrame::Outermost
        } else if flags & FLAG_WRITES_SP != 0 {
            GoFrame::SwitchesStack { size }
        } else {
            GoFrame::Plain {
                size,
                is_injected: matches!(name, b"runtime.asyncPreempt" | b"runtime.sigpanic"),
            }
        })
    }
}

impl<'a> Function<'a> {
    // Offsets: entry 0, name 4, pcsp 16, pcfile 20, pcln 24, npcdata 28, unit 32, and from 1.20 the start
    // line at 36. Kind, flags, padding and nfuncdata follow, a byte each, then pcdata and funcdata.
    fn field(&self, offset: usize) -> Option<u32> {
        u32_at(self.record, offset)
    }

    fn fixed_size(&self) -> usize {
        match self.table.version {
            Version::Go118 => 40,
            Version::Go120 => 44,
        }
    }

    fn name_at(&self, offset: u32) -> Option<&'a [u8]> {
        string_at(self.bytes, self.table.names + offset as usize)
    }

    /// Runs a table of (change of value, change of address) pairs up to `address`.
    fn value_at(&self, offset: u32, address: u64) -> Option<i32> {
        const LONGEST: usize = 4 << 20;
        let start = self.table.pc_values + (offset != 0).then_some(offset)? as usize;
        let mut bytes = self.bytes.get(start..)?.iter().take(LONGEST);
        let mut varint = || {
            let mut number = 0;
            for shift in (0..32).step_by(7) {
                let byte = *bytes.next()?;
                number |= u32::from(byte & 0x7f) << shift;
                if byte < 0x80 {
                    return Some(number);
                }
            }
            None
        };
        let (mut value, mut end) = (-1i32, self.entry);
        loop {
            let zigzag = varint().filter(|&change| change != 0 || end == self.entry)?;
            value = value.wrapping_add((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
            end = end.checked_add(u64::from(varint()?) * self.table.instruction_size)?;
            if address < end {
                return Some(value);
            }
        }
    }
}
