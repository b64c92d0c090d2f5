//! Frames that only their runtime can name, such as those of an interpreter or of code that it has compiled.

use monitor_model::Frame;

use crate::binary::u64_at;

/// Names a runtime's frames while a sample is unwound. The target has run on since the sample.
pub trait FrameReader {
    /// It is asked about every frame that no unwind table describes. `None` leaves one to the sampler.
    fn read(&mut self, frame: &RawFrame<'_>) -> Option<ReadFrame>;

    /// What stands for all that a thread of this name does, if it is one of the runtime's own.
    fn label(&self, _thread: &str) -> Option<&'static str> {
        None
    }

    /// Whether the main thread's sleeps under a line of the language count as work, as they hold up an event loop.
    fn counts_sleeps(&self) -> bool {
        false
    }
}

/// One frame of a sample.
#[derive(Clone, Copy, Debug)]
pub struct RawFrame<'a> {
    /// Its next instruction, its stack pointer and its frame pointer.
    pub at: [u64; 3],
    /// Whether it was running, and not waiting for a call to return.
    pub is_innermost: bool,
    /// Whether its code was made at run time.
    pub is_generated: bool,
    /// The thread's registers at the sample, by their DWARF numbers.
    pub registers: &'a [u64],
    /// The copy of the thread's stack, and the address of its first byte.
    pub stack: (&'a [u8], u64),
}

impl RawFrame<'_> {
    /// A word of the stack, as it was at the sample.
    pub fn slot(&self, address: u64) -> Option<u64> {
        u64_at(self.stack.0, usize::try_from(address.checked_sub(self.stack.1)?).ok()?)
    }
}

/// What a frame turned out to be.
#[derive(Clone, Debug, Default)]
pub struct ReadFrame {
    /// Innermost first, with those that were inlined. There are none for the runtime's glue.
    pub frames: Vec<Frame>,
    /// The [`RawFrame::at`] of its caller, where the frame pointer does not lead there.
    pub caller: Option<[u64; 3]>,
}
