//! The stacks of a Python without the GIL, which py-spy cannot read, by the offsets that it keeps for debuggers.

use std::rc::Rc;

use monitor_model::{Frame, Limitation};

use super::code::line_by_locations;
use crate::runtimes::reading::{Cache, Image, StackReader, ThreadStack, unknown_layout};

const MOST_THREADS: usize = 4096;
const DEEPEST_STACK: usize = 512;
const LARGEST_TABLE: usize = 1 << 20;
/// A frame that is owned so, or by anything later, stands for a call from C.
const FIRST_SHIM: u8 = 3;

pub(crate) struct Reader {
    image: Rc<dyn Image>,
    runtime: u64,
    offsets: Vec<u64>,
    /// Where in `offsets` those of each of these begin.
    thread: usize,
    frame: usize,
    code: usize,
    bytes: usize,
    /// From 3.14 on, each thread runs a copy of the bytecode.
    has_copies: bool,
    frames: Cache<(u64, u64), Frame>,
}

/// The address of the runtime and its table of offsets, if it is free-threaded.
pub(super) fn offsets(image: &dyn Image) -> Option<(u64, Vec<u64>)> {
    let runtime = image.address_of("_PyRuntime")?;
    let words = image.words(runtime, 0, 96);
    (words.len() == 96 && words[0].to_ne_bytes() == *b"xdebugpy" && words[2] == 1).then_some((runtime, words))
}

impl Reader {
    pub(crate) fn of(image: Rc<dyn Image>) -> Result<Self, Limitation> {
        let (runtime, offsets) = offsets(&*image).ok_or_else(|| unknown_layout("Python"))?;
        let minor = offsets[1] >> 16 & 0xff;
        let (thread, frame, code, bytes) = match minor {
            13 => (19, 28, 34, 64),
            14 => (22, 31, 39, 74),
            _ => return Err(unknown_layout(&format!("free-threaded Python 3.{minor}"))),
        };
        Ok(Self {
            image,
            runtime,
            offsets,
            thread,
            frame,
            code,
            bytes,
            has_copies: minor >= 14,
            frames: Cache::default(),
        })
    }

    /// Outermost first.
    fn frames(&mut self, thread: u64) -> Option<Vec<Frame>> {
        let (image, of_frame) = (Rc::clone(&self.image), self.offsets[self.frame..].to_vec());
        let chain = std::iter::successors(image.pointer(thread, self.offsets[self.thread + 4]), |it| {
            image.pointer(*it, of_frame[1])
        });
        let mut frames = Vec::new();
        for frame in chain
            .take(DEEPEST_STACK)
            .filter(|it| image.u8(*it, of_frame[5]).is_some_and(|owner| owner < FIRST_SHIM))
        {
            let code = image.pointer(frame, of_frame[2])? & !3;
            let bytecode = match self.has_copies {
                true => image.pointer(
                    image.pointer(code, self.offsets[self.code + 10])?,
                    8 + 8 * u64::from(image.u32(frame, of_frame[7])?),
                )?,
                false => code.checked_add(self.offsets[self.code + 9])?,
            };
            let offset = image.pointer(frame, of_frame[3])?.checked_sub(bytecode)?;
            let known = self.frames.get(&(code, offset));
            frames.push(
                known.or_else(|| {
                    self.read(code, offset).map(|frame| self.frames.keep((code, offset), frame))
                })?,
            );
        }
        frames.reverse();
        Some(frames)
    }

    fn read(&self, code: u64, offset: u64) -> Option<Frame> {
        let (image, of_code, of_bytes) =
            (&*self.image, &self.offsets[self.code..], &self.offsets[self.bytes..]);
        let table = image.pointer(code, of_code[4])?;
        let table = image.bytes(table, of_bytes[2], image.word(table, of_bytes[1])?, LARGEST_TABLE)?;
        let line = line_by_locations(&table, offset).checked_add(image.u32(code, of_code[5])?.into())?;
        let text = |field: usize| self.text(image.pointer(code, of_code[field])?);
        Some(Frame::named(text(2)?).at(text(1)?, line.try_into().ok()?))
    }

    fn text(&self, string: u64) -> Option<String> {
        let [state, length, letters] = *self.offsets[self.bytes + 4..].first_chunk()?;
        let flags = self.image.u32(string, state)? >> if self.has_copies { 8 } else { 2 };
        let (width, is_ascii) =
            (Some(u64::from(flags & 7)).filter(|it| [1, 2, 4].contains(it))?, flags >> 4 & 1 == 1);
        let length = self.image.word(string, length)?.checked_mul(width)?;
        let bytes =
            self.image.bytes(string, letters.checked_add(if is_ascii { 0 } else { 16 })?, length, 4096)?;
        let letter =
            |unit: &[u8]| char::from_u32(unit.iter().rev().fold(0, |sum, byte| sum << 8 | u32::from(*byte)));
        bytes.chunks(width as usize).map(letter).collect()
    }
}

impl StackReader for Reader {
    fn stacks(&mut self, is_wanted: &dyn Fn(u32) -> bool) -> Option<Vec<ThreadStack>> {
        let (image, next, id) =
            (Rc::clone(&self.image), self.offsets[self.thread + 2], self.offsets[self.thread + 5]);
        let first = image.pointer(image.pointer(self.runtime, self.offsets[5])?, self.offsets[9]);
        let mut stacks = Vec::new();
        for state in std::iter::successors(first, |it| image.pointer(*it, next)).take(MOST_THREADS) {
            let thread = image.pointer(state, id).and_then(|handle| image.thread_of_handle(handle));
            if let Some(thread) = thread.filter(|thread| is_wanted(*thread)) {
                stacks.push(ThreadStack { thread, frames: self.frames(state)?, is_ready: false });
            }
        }
        Some(stacks)
    }
}
