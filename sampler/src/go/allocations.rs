//! The allocations that Go's runtime samples itself, read from its memory.
//!
//! A stripped binary has no symbol for the rate or for the list of buckets, so they are found among the addresses
//! that two of the runtime's functions refer to.

use foldhash::{HashMap, HashSet};
use monitor_host::{Memory, Process, tracing_denied};
use monitor_model::{Code, Limitation, ProfileKind, Unit, Window};

use crate::binary::{Elf, u32_at, u64_at};
use crate::module::Module;
use crate::recorder::Recorder;
use crate::symbols::table::SymbolTable;
use crate::{Sampled, denial};

/// What the file holds for `MemProfileRate`, before the runtime zeroes that in a program with no pprof.
const RATE_AS_BUILT: u64 = 512 << 10;
const LONGEST_FUNCTION: usize = 64 << 10;
/// A bucket is two links, its sort, a hash, the objects' size and the stack's depth, then the stack and the counts.
const HEADER_WORDS: u64 = 6;
const OF_MEMORY: u64 = 1;
const DEEPEST: u64 = 1024;
const MOST_BUCKETS: usize = 50_000;

/// Allocations and frees: those that are published, and those of the three cycles that are not yet.
type Counts = [[u64; 2]; 4];

struct Bucket {
    address: u64,
    size: u64,
    stack: Vec<u64>,
    counts: Counts,
}

/// A Go program's own samples of its allocations.
pub struct GoAllocations {
    recorder: Recorder,
    memory: Memory,
    /// The address of `MemProfileRate`.
    pub rate_at: u64,
    /// The globals of which one is the list.
    lists: Vec<u64>,
    /// By bucket, the objects that were live at the first look.
    first: HashMap<u64, u64>,
}

/// The address of a global by its symbol, else all that a function may refer to relative to its instructions.
fn candidates(module: &Module, elf: &Elf, symbol: &str, function: &str) -> Option<Vec<u64>> {
    if let Some(address) = SymbolTable::global_in(elf, symbol) {
        return Some(vec![address]);
    }
    let code = module.go.as_ref()?.code_of(elf, function).filter(|_| cfg!(target_arch = "x86_64"))?;
    let bytes = elf
        .loaded_at(code.start)?
        .get(..((code.end.checked_sub(code.start)?) as usize).min(LONGEST_FUNCTION))?;
    // A prefix for 64 bits, an opcode, and a byte that says "relative". Only a store of a constant goes on after it.
    let targets = (0..).zip(bytes.windows(7)).filter_map(|(offset, bytes)| {
        (bytes[0] & 0xf8 == 0x48 && bytes[2] & 0xc7 == 5).then_some(())?;
        let end = code.start.checked_add(offset + if bytes[1] == 0xc7 { 11 } else { 7 })?;
        end.checked_add_signed((u32_at(bytes, 3)? as i32).into()).filter(|address| address % 8 == 0)
    });
    let mut targets: Vec<u64> = targets.collect();
    targets.sort_unstable();
    targets.dedup();
    Some(targets)
}

impl GoAllocations {
    /// Changes nothing in the target.
    pub fn open(process: &Process) -> Result<Self, Limitation> {
        let (mut recorder, memory) = (Recorder::new(process)?, process.memory());
        let (module, shift, code) = recorder.space.executable().ok_or_else(|| denial::exited(process))?;
        memory.word(code).ok_or_else(tracing_denied)?;
        let found = module.elf.as_ref().and_then(|elf| {
            let mut rates = candidates(&module, elf, "runtime.MemProfileRate", "runtime.schedinit")?;
            rates.retain(|it| elf.loaded_at(*it).and_then(|bytes| u64_at(bytes, 0)) == Some(RATE_AS_BUILT));
            // It may be written to, so there must be no doubt.
            let [rate] = rates[..] else { return None };
            Some((rate, candidates(&module, elf, "runtime.mbuckets", "runtime.stkbucket")?))
        });
        let (rate, lists) = found.ok_or_else(|| {
            let message = "its runtime's samples of allocations were not found in its memory";
            Limitation::new(Code::Unsupported, message, "build it with its symbols, or serve net/http/pprof")
        })?;
        let lists = lists.into_iter().map(|list| list.wrapping_add(shift)).collect();
        let mut allocations =
            Self { recorder, memory, rate_at: rate.wrapping_add(shift), lists, first: HashMap::default() };
        allocations.first = allocations.buckets().iter().map(|it| (it.address, live(it.counts[0]))).collect();
        Ok(allocations)
    }

    /// The mean number of bytes between two samples. At 0 it takes none.
    pub fn rate(&self) -> u64 {
        self.memory.word(self.rate_at).unwrap_or(0)
    }

    fn bucket(&self, address: u64) -> Option<(Bucket, u64)> {
        let [_, next, sort, _, size, depth] = self.memory.words(address)?;
        (sort == OF_MEMORY && (1..=DEEPEST).contains(&depth) && size > 0).then_some(())?;
        let mut stack = self.memory.run_of_words(address + 8 * HEADER_WORDS, depth as usize + 16);
        let words = Some(stack.split_off(stack.len().min(depth as usize))).filter(|it| it.len() >= 8)?;
        // Up to Go 1.26 each pair of counts is followed by the same in bytes.
        let has_bytes = words.len() == 16 && words.chunks(4).all(|it| it[0].checked_mul(size) == Some(it[2]));
        let step = if has_bytes { 4 } else { 2 };
        let counts = std::array::from_fn(|cycle| [words[step * cycle], words[step * cycle + 1]]);
        Some((Bucket { address, size, stack, counts }, next))
    }

    fn buckets(&self) -> Vec<Bucket> {
        let first = self.lists.iter().find_map(|list| self.bucket(self.memory.word(*list)?));
        let all = std::iter::successors(first, |(_, next)| self.bucket(*next));
        let mut seen = HashSet::default();
        all.map(|(bucket, _)| bucket).take_while(|it| seen.insert(it.address)).take(MOST_BUCKETS).collect()
    }

    /// The addresses of the buckets.
    #[cfg(any(test, fuzzing))]
    pub(super) fn objects(&self) -> Vec<u64> {
        self.buckets().iter().map(|bucket| bucket.address).collect()
    }

    /// The bytes that were gained since it was opened, and whether collections have told them from garbage. The
    /// runtime publishes a sample only at the second collection after it.
    pub fn gained(&mut self, by: &Window) -> (Sampled, bool) {
        let (buckets, rate) = (self.buckets(), self.rate().max(1) as f64);
        let published =
            |it: &Bucket| live(it.counts[0]).saturating_sub(*self.first.get(&it.address).unwrap_or(&0));
        let is_collected = buckets.iter().any(|it| published(it) > 0);
        let swept = (1..4).find(|cycle| buckets.iter().any(|it| it.counts[*cycle][1] > 0));
        self.recorder.clear();
        for bucket in &buckets {
            let count = match swept {
                _ if is_collected => published(bucket),
                Some(cycle) => live(bucket.counts[cycle]),
                None => bucket.counts[1..].iter().copied().map(live).fold(0, u64::saturating_add),
            };
            let size = bucket.size as f64;
            if let Some(stack) = (count > 0).then(|| self.recorder.stack_noted_by_go(&bucket.stack)).flatten()
            {
                self.recorder.add(stack, count as f64 * size / -(-size / rate).exp_m1(), count.min(1 << 32));
            }
        }
        self.recorder.await_all_names(by);
        (self.recorder.profile(ProfileKind::Heap, Unit::Bytes), is_collected)
    }
}

fn live([allocations, frees]: [u64; 2]) -> u64 {
    allocations.saturating_sub(frees)
}
