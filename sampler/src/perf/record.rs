//! The records in a ring, laid out as `event.rs` asks.

use perf_event_open_sys::bindings as sys;

use crate::binary::{string_at, u32_at, u64_at};
use crate::registers::{PERF_ORDER, Registers};
use crate::unwind::Snapshot;
use monitor_host::Region;

pub(super) struct Sample<'a> {
    pub(super) thread: u32,
    /// The event that took it. One that a new thread inherited goes by its parent's id.
    pub(super) event: u64,
    /// The address that faulted, and the size of its page, or 0.
    pub(super) address: u64,
    pub(super) page_size: u64,
    pub(super) registers: Registers,
    pub(super) stack: &'a [u8],
    pub(super) chain: Vec<u64>,
    /// The thread that its own started last.
    pub(super) newest_child: Option<u32>,
}

pub(super) enum Record<'a> {
    Sample(Box<Sample<'a>>),
    Mapped(Region),
    Exec,
    ThreadStart { child: u32, parent: u32 },
    ThreadExit(u32),
    Lost(u64),
}

/// When a record was written. A sample has that after its ids; the others end in it and an event id.
pub(super) fn time_of(record: &[u8]) -> Option<u64> {
    u64_at(
        record,
        if u32_at(record, 0)? == sys::PERF_RECORD_SAMPLE { 16 } else { record.len().checked_sub(16)? },
    )
}

impl<'a> Record<'a> {
    /// `None` for what does not matter, and that includes all about processes other than `pid`.
    pub(super) fn parse(record: &'a [u8], pid: u32, has_page_size: bool) -> Option<Self> {
        let (kind, flags) = (u32_at(record, 0)?, u32_at(record, 4)?);
        match kind {
            sys::PERF_RECORD_LOST => u64_at(record, 16).map(Self::Lost),
            _ if u32_at(record, 8)? != pid => None,
            sys::PERF_RECORD_SAMPLE => Sample::parse(record, has_page_size).map(Box::new).map(Self::Sample),
            sys::PERF_RECORD_MMAP2 => {
                let start = u64_at(record, 16)?;
                let inode = u64_at(record, 48)?;
                Some(Self::Mapped(Region {
                    start,
                    end: start.checked_add(u64_at(record, 24)?)?,
                    offset: if inode == 0 { 0 } else { u64_at(record, 32)? },
                    inode,
                    is_code: true,
                    is_private_data: false,
                    path: Region::path_of(string_at(record, 72)?),
                }))
            }
            sys::PERF_RECORD_COMM if flags & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => Some(Self::Exec),
            sys::PERF_RECORD_FORK => {
                Some(Self::ThreadStart { child: u32_at(record, 16)?, parent: u32_at(record, 20)? })
            }
            sys::PERF_RECORD_EXIT => u32_at(record, 16).map(Self::ThreadExit),
            _ => None,
        }
    }
}

impl<'a> Sample<'a> {
    pub(super) fn snapshot(&self) -> Snapshot<'_> {
        Snapshot { registers: self.registers, stack: self.stack, chain: &self.chain }
    }

    // header, pid and tid, time, address, id, chain length, chain, ABI, registers, size, stack, size used,
    // page size
    fn parse(record: &'a [u8], has_page_size: bool) -> Option<Self> {
        let words = |bytes: &'a [u8]| bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        let counted = |bytes: &'a [u8], unit: usize| {
            bytes.get(8..)?.split_at_checked((u64_at(bytes, 0)? as usize).checked_mul(unit)?)
        };
        let (chain, rest) = counted(record.get(40..)?, 8)?;
        u64_at(rest, 0).filter(|&abi| abi != u64::from(sys::PERF_SAMPLE_REGS_ABI_NONE))?;
        let (registers, rest) = rest.get(8..)?.split_at_checked(PERF_ORDER.len() * 8)?;
        let (stack, rest) = counted(rest, 1)?;
        let (used, rest) = if stack.is_empty() { (0, rest) } else { (u64_at(rest, 0)?, rest.get(8..)?) };
        Some(Self {
            thread: u32_at(record, 12)?,
            event: u64_at(record, 32)?,
            address: u64_at(record, 24)?,
            page_size: if has_page_size { u64_at(rest, 0)? } else { 0 },
            registers: Registers::of(PERF_ORDER, words(registers)),
            stack: stack.get(..used as usize)?,
            // The chain opens with a marker for user space, and the instruction pointer.
            chain: words(chain).filter(|&word| word < sys::PERF_CONTEXT_MAX).skip(1).collect(),
            newest_child: None,
        })
    }
}
