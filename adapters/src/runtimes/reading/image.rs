//! A runtime's memory and symbols, as its reader sees them. Every pointer may be wild, and every list a cycle.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

use monitor_host::{Memory, Process, Threads};
use monitor_model::{Limitation, mask_and_clip};
use monitor_sampler::Exports;

const LONGEST_NAME: usize = 1024;
/// Where a `pthread_t` keeps the kernel's id of its thread: in glibc, then in musl.
const THREAD_ID_OFFSETS: &[u64] = if cfg!(target_arch = "x86_64") { &[720, 48, 56] } else { &[208, 32] };

pub(crate) trait Image {
    /// Fills `buffer` as far as the memory is readable, and returns how far.
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize;

    /// Where a variable of the runtime's lies. `a*` is the first whose name starts so.
    fn variable(&self, name: &str) -> Option<Range<u64>>;

    /// Where all its variables lie.
    fn globals(&self) -> Vec<Range<u64>>;

    /// This machine's id of a living thread, by the target's.
    fn thread(&self, inner_id: u32) -> Option<u32>;
}

/// An address is given as a base and an offset, so that no sum can overflow.
impl dyn Image + '_ {
    fn exactly<const N: usize>(&self, base: u64, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        (self.read(base.checked_add(offset)?, &mut bytes) == N).then_some(bytes)
    }

    pub(crate) fn u8(&self, base: u64, offset: u64) -> Option<u8> {
        self.exactly(base, offset).map(u8::from_ne_bytes)
    }

    pub(crate) fn u16(&self, base: u64, offset: u64) -> Option<u16> {
        self.exactly(base, offset).map(u16::from_ne_bytes)
    }

    pub(crate) fn u32(&self, base: u64, offset: u64) -> Option<u32> {
        self.exactly(base, offset).map(u32::from_ne_bytes)
    }

    pub(crate) fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.exactly(base, offset).map(u64::from_ne_bytes)
    }

    /// A word that is an address. Sums with one cannot overflow.
    pub(crate) fn pointer(&self, base: u64, offset: u64) -> Option<u64> {
        self.word(base, offset).filter(|word| is_address(*word))
    }

    /// Up to `length` bytes, as far as the memory is readable.
    pub(crate) fn up_to(&self, base: u64, offset: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = base.checked_add(offset).map_or(0, |address| self.read(address, &mut bytes));
        bytes.truncate(read);
        bytes
    }

    /// Exactly `length` bytes, unless that is more than `most`.
    pub(crate) fn bytes(&self, base: u64, offset: u64, length: u64, most: usize) -> Option<Vec<u8>> {
        let length = usize::try_from(length).ok().filter(|length| *length <= most)?;
        Some(self.up_to(base, offset, length)).filter(|bytes| bytes.len() == length)
    }

    /// Up to `count` words, as far as the memory is readable.
    pub(crate) fn words(&self, base: u64, offset: u64, count: usize) -> Vec<u64> {
        let bytes = self.up_to(base, offset, 8 * count);
        bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
    }

    /// The text that ends at a zero, within `most` bytes.
    pub(crate) fn c_string(&self, address: u64, most: usize) -> Option<String> {
        let bytes = self.up_to(address, 0, most);
        Some(String::from_utf8_lossy(&bytes[..memchr::memchr(0, &bytes)?]).into_owned())
    }

    /// The name of a function or a file. What has been freed since the sample seldom reads as one.
    pub(crate) fn name(&self, base: u64, offset: u64, length: u64) -> Option<String> {
        let text = String::from_utf8_lossy(&self.bytes(base, offset, length, LONGEST_NAME)?).into_owned();
        Some(text).filter(|text| !text.contains(char::is_control))
    }

    /// The same as [`Image::thread`] for a `pthread_t`.
    pub(crate) fn thread_of_handle(&self, handle: u64) -> Option<u32> {
        let ids = THREAD_ID_OFFSETS.iter().filter_map(|offset| self.u32(handle, *offset));
        ids.filter(|id| (1..1 << 22).contains(id)).find_map(|id| self.thread(id))
    }

    pub(crate) fn address_of(&self, variable: &str) -> Option<u64> {
        Some(self.variable(variable)?.start).filter(|address| is_address(*address))
    }
}

pub(crate) fn is_address(word: u64) -> bool {
    (1 << 12..1 << 56).contains(&word)
}

/// For a runtime whose checks do not hold.
pub(crate) fn unknown_layout(runtime: &str) -> Limitation {
    let message = format!("its {} is not laid out as this monitor expects", mask_and_clip(runtime, 60));
    Limitation::new(
        monitor_model::Code::Unsupported,
        message,
        "upgrade monitor, or use the runtime's own profiler",
    )
}

/// That of a process that is running.
pub(crate) struct Live {
    process: Process,
    library: &'static str,
    memory: Memory,
    exports: Option<Exports>,
    /// And when they may next be listed.
    threads: RefCell<(Threads, Instant)>,
}

impl Live {
    /// The runtime is in the library whose name starts so, or else in the executable.
    pub(crate) fn of(process: &Process, library: &'static str) -> Result<Rc<Self>, Limitation> {
        let live = Self {
            process: process.clone(),
            library,
            memory: process.memory(),
            exports: Exports::of(process, library),
            threads: (process.threads(), Instant::now()).into(),
        };
        let is_readable = live.globals().first().is_some_and(|it| live.memory.word(it.start).is_some());
        if is_readable { Ok(Rc::new(live)) } else { Err(monitor_host::tracing_denied()) }
    }
}

impl Image for Live {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        self.memory.read(address, buffer)
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        self.exports.as_ref()?.variable(|found| match name.strip_suffix('*') {
            Some(start) => found.starts_with(start.as_bytes()),
            None => found == name.as_bytes(),
        })
    }

    fn globals(&self) -> Vec<Range<u64>> {
        self.process.globals(&[self.library]).into_iter().map(|region| region.start..region.end).collect()
    }

    fn thread(&self, inner_id: u32) -> Option<u32> {
        let (threads, next) = &mut *self.threads.borrow_mut();
        threads.outer_id(inner_id.into()).or_else(|| {
            let began = Some(Instant::now()).filter(|now| now >= next)?;
            threads.list();
            *next = Instant::now() + 20 * began.elapsed();
            threads.outer_id(inner_id.into())
        })
    }
}
