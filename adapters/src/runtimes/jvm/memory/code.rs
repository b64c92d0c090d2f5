//! HotSpot's cache of generated code, and the Java methods that a compiled instruction is in.

use std::ops::Range;
use std::rc::Rc;

use super::{Vm, numbers::Numbers};
use crate::runtimes::reading::Cache;

const MOST_HEAPS: usize = 8;
const MOST_JUMPS: usize = 1024;
const LARGEST_TABLE: usize = 4 << 20;
const DEEPEST_INLINING: usize = 128;

struct CodeHeap {
    reserved: Range<u64>,
    /// One byte for each segment, which says how far back its block starts.
    map: u64,
    log_of_segment: u32,
}

/// A piece of generated code.
#[derive(Clone, Copy)]
pub(super) struct Blob {
    at: u64,
    pub(super) sort: Sort,
    pub(super) frame_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Interpreter,
    Method,
    Stub,
}

/// The offsets in some code that are described, each with that of its scope.
type Described = Rc<[(u64, u64)]>;

pub(super) struct Code {
    heaps: Vec<CodeHeap>,
    sorts: Cache<u64, Sort>,
    /// By the blob and its compilation.
    described: Cache<(u64, u64), Described>,
}

impl Code {
    pub(super) fn of(vm: &Vm) -> Option<Self> {
        let heaps = vm.pointer(0, "CodeCache::_heap").map(|only| vec![only]).or_else(|| {
            let list = vm.pointer(0, "CodeCache::_heaps")?;
            let count = vm
                .number(list, "GrowableArrayBase::_len")
                .or_else(|| vm.number(list, "GenericGrowableArray::_len"))?;
            Some(vm.image.words(
                vm.pointer(list, "GrowableArray<int>::_data")?,
                0,
                MOST_HEAPS.min(count as usize),
            ))
        })?;
        let heaps = heaps.into_iter().map(|heap| {
            let space = |space: &str, end: &str| vm.pointer(heap.checked_add(vm.layout.place(space)?)?, end);
            Some(CodeHeap {
                reserved: space("CodeHeap::_memory", "VirtualSpace::_low")?
                    ..space("CodeHeap::_memory", "VirtualSpace::_high_boundary")?,
                map: space("CodeHeap::_segmap", "VirtualSpace::_low")?,
                log_of_segment: vm.number(heap, "CodeHeap::_log2_segment_size").filter(|log| *log < 16)?
                    as u32,
            })
        });
        Some(Self {
            heaps: heaps.collect::<Option<_>>()?,
            sorts: Cache::default(),
            described: Cache::default(),
        })
    }

    pub(super) fn holds(&self, address: u64) -> bool {
        self.heaps.iter().any(|heap| heap.reserved.contains(&address))
    }

    pub(super) fn blob_at(&mut self, vm: &Vm, pc: u64) -> Option<Blob> {
        let heap = self.heaps.iter().find(|heap| heap.reserved.contains(&pc))?;
        let mut segment = (pc - heap.reserved.start) >> heap.log_of_segment;
        (0..MOST_JUMPS)
            .find_map(|_| match vm.image.u8(heap.map, segment) {
                Some(0) => Some(true),
                // 0xff is a segment that is free.
                Some(back @ 1..=0xfe) if u64::from(back) <= segment => {
                    segment -= u64::from(back);
                    None
                }
                _ => Some(false),
            })?
            .then_some(())?;
        let at = heap.reserved.start + (segment << heap.log_of_segment) + vm.layout.size("HeapBlock")?;
        let name = vm.pointer(at, "CodeBlob::_name")?;
        let sort = self.sorts.get_or_read(name, || {
            Some(match &*vm.image.c_string(name, 256)? {
                "Interpreter" => Sort::Interpreter,
                "nmethod" | "native nmethod" => Sort::Method,
                _ => Sort::Stub,
            })
        })?;
        Some(Blob { at, sort, frame_bytes: 8 * vm.number(at, "CodeBlob::_frame_size").unwrap_or(0) })
    }

    /// Whether an instruction lies between those that make a blob's frame and those that give it up.
    pub(super) fn has_frame(&self, vm: &Vm, blob: Blob, pc: u64) -> bool {
        let made = vm.number(blob.at, "CodeBlob::_frame_complete_offset").zip(code_of(vm, blob.at));
        // pop rbp, the poll at a return and its jump, and ret.
        let is_leaving = cfg!(target_arch = "x86_64")
            && matches!(
                vm.image.up_to(pc, 0, 7)[..],
                [0x5d | 0xc3, ..] | [0x49, 0x3b, 0xa7 | 0x67, ..] | [0x0f, 0x87, _, _, _, _, 0xc3]
            );
        made.is_some_and(|(offset, code)| pc >= code + offset) && !is_leaving
    }

    /// The methods at an instruction, innermost first, each with the index of its bytecode. Only calls and safepoints
    /// are described, so a thread that was running is taken to be at the next of those.
    pub(super) fn methods_at(&mut self, vm: &Vm, blob: Blob, pc: u64) -> Option<Vec<(u64, Option<u64>)>> {
        let own = vm.pointer(blob.at, "nmethod::_method")?;
        Some(
            self.scopes(vm, blob.at, pc)
                .filter(|scopes| scopes.last().is_some_and(|last| last.0 == own))
                .unwrap_or(vec![(own, None)]),
        )
    }

    fn scopes(&mut self, vm: &Vm, blob: u64, pc: u64) -> Option<Vec<(u64, Option<u64>)>> {
        let from = |base: u64, offset: &str| Some(base + vm.number(blob, offset)?);
        // From JDK 23 on, the tables lie apart from the code.
        let apart = vm.pointer(blob, "nmethod::_immutable_data");
        let tables = apart.unwrap_or(blob);
        let scopes = vm
            .pointer(blob, "nmethod::_scopes_data_begin")
            .or_else(|| from(tables, "nmethod::_scopes_data_offset"))?;
        let described =
            self.described.get_or_read((blob, vm.number(blob, "nmethod::_compile_id")?), || {
                let start = from(tables, "nmethod::_scopes_pcs_offset")?;
                let end = if apart.is_some() { scopes } else { from(blob, "nmethod::_dependencies_offset")? };
                let table = vm.image.bytes(start, 0, end.checked_sub(start)?, LARGEST_TABLE)?;
                let places = [
                    vm.layout.place("PcDesc::_pc_offset")?,
                    vm.layout.place("PcDesc::_scope_decode_offset")?,
                ];
                let entries = table.chunks_exact(vm.layout.size("PcDesc")? as usize).filter_map(|entry| {
                    let [offset, scope] = places.map(|at| {
                        u64::try_from(i32::from_ne_bytes(*entry.get(at as usize..)?.first_chunk()?)).ok()
                    });
                    offset.zip(scope.filter(|scope| *scope > 0))
                });
                Some(entries.collect())
            })?;
        let offset = pc.checked_sub(code_of(vm, blob)?)?;
        let mut scope = described.get(described.partition_point(|(at, _)| *at < offset))?.1;
        let methods = match vm.pointer(blob, "CodeBlob::_mutable_data") {
            Some(data) => from(data, "CodeBlob::_relocation_size")?,
            None if apart.is_some() => {
                from(from(blob, "CodeBlob::_data_offset")?, "nmethod::_metadata_offset")?
            }
            None => from(blob, "nmethod::_metadata_offset")?,
        };
        let mut found = Vec::new();
        while scope > 0 && found.len() < DEEPEST_INLINING {
            let bytes = vm.image.up_to(scopes, scope, 15);
            let mut numbers = Numbers::new(&bytes, vm.feature);
            let (caller, method, bytecode) = (numbers.next()?, numbers.next()?, numbers.next()?);
            found.push((
                vm.image.pointer(methods, 8 * method.checked_sub(1)?)?,
                Some(bytecode.saturating_sub(1)),
            ));
            scope = caller;
        }
        Some(found)
    }
}

/// A blob's first instruction.
fn code_of(vm: &Vm, blob: u64) -> Option<u64> {
    vm.pointer(blob, "CodeBlob::_code_begin")
        .or_else(|| Some(blob + vm.number(blob, "CodeBlob::_code_offset")?))
}
