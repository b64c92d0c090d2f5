//! The control frames of each of Ruby's threads.

use std::rc::Rc;

use monitor_model::{Frame, Limitation};

use super::object::Objects;
use super::threads::{Vm, kernel_id};
use crate::runtimes::reading::{Cache, Image, StackReader, ThreadStack, unknown_layout};

const OLDEST: (u32, u32) = (3, 0);
const DEEPEST_STACK: u64 = 512;
/// In the flags of a frame's environment.
const MAGIC_MASK: u64 = 0x7fff_0001;
const C_FUNCTION: u64 = 0x5555_0001;
/// The methods in which a thread waits for something other than its turn at the interpreter.
const WAITING: &str = "sleep pop shift deq push enq << lock synchronize enter mon_enter mon_synchronize wait \
    wait_for_cond join value stop receive recv take select wait_readable wait_writable getaddrinfo initialize";

pub(crate) struct Reader {
    image: Rc<dyn Image>,
    version: (u32, u32),
    vm: Vm,
    ids: Option<u64>,
    kernel_ids: Cache<u64, u32>,
    /// By the instructions and the place in them, or by the id of a method that is written in C.
    frames: Cache<(u64, u64), Frame>,
}

impl Reader {
    pub(crate) fn of(image: Rc<dyn Image>) -> Result<Self, Limitation> {
        let at = image.address_of("ruby_api_version");
        let version =
            at.and_then(|at| image.u32(at, 0).zip(image.u32(at, 4))).ok_or_else(|| unknown_layout("Ruby"))?;
        let unknown = || unknown_layout(&format!("Ruby {}.{}", version.0, version.1));
        let vm = Vm::find(&*image).filter(|_| version >= OLDEST).ok_or_else(unknown)?;
        let ids = Objects { image: &*image, version }.find_ids();
        let mut reader =
            Self { image, version, vm, ids, kernel_ids: Cache::default(), frames: Cache::default() };
        // Its stacks change as they are read, so one that makes no sense proves nothing.
        (0..20).any(|_| reader.stacks(&|_| true).is_some()).then_some(reader).ok_or_else(unknown)
    }

    /// Frames are pushed from the end of its stack of values: a place in some instructions, those, and an environment.
    fn frames(&mut self, context: u64) -> Option<Vec<Frame>> {
        let size = if matches!(self.version, (3, 1 | 2)) { 8 } else { 7 };
        let [start, length, innermost] = *self.image.words(context, 0, 3).first_chunk()?;
        let bytes = start
            .checked_add(length.checked_mul(8)?)?
            .checked_sub(innermost)
            .filter(|it| it % (8 * size) == 0)?;
        let words = self.image.words(innermost, 0, (bytes / 8).min(DEEPEST_STACK * size) as usize);
        let mut frames = Vec::new();
        for frame in words.chunks_exact(size as usize).rev() {
            match (frame[0], frame[2]) {
                (0, 0) => frames.extend(self.c_function(frame[4])),
                (0, _) | (_, 0) => {}
                (place, instructions) => frames.extend(self.ruby_frame(instructions, place)?),
            }
        }
        Some(frames)
    }

    fn c_function(&mut self, environment: u64) -> Option<Frame> {
        let [entry, _, flags] = *self.image.words(environment.checked_sub(16)?, 0, 3).first_chunk()?;
        let id = (flags & MAGIC_MASK == C_FUNCTION).then(|| self.image.word(entry, 24))??;
        let (objects, ids) = (Objects { image: &*self.image, version: self.version }, self.ids?);
        self.frames.get_or_read((0, id), || Some(Frame::named(objects.name_of(ids, id)?)))
    }

    /// The inner `None` is for the frame at the bottom, which runs no code.
    fn ruby_frame(&mut self, instructions: u64, place: u64) -> Option<Option<Frame>> {
        let (image, version) = (&*self.image, self.version);
        let frame = self.frames.get_or_read((instructions, place), || {
            let (objects, body) = (Objects { image, version }, image.pointer(instructions, 16)?);
            let [path, name, _, first_line] = *image.words(body, 64, 4).first_chunk()?;
            // A path as it was given, or that and the real one.
            let file = [1, 0]
                .into_iter()
                .filter_map(|index| objects.element(path, index))
                .chain([path])
                .find_map(|it| objects.text(it))?;
            let position = place
                .checked_sub(image.pointer(body, 8)?)
                .filter(|it| it / 8 <= image.u32(body, 4).unwrap_or(0).into())?
                / 8;
            let declared_line = if version < (3, 2) { (first_line >> 1) as u32 } else { first_line as u32 };
            Some(Frame {
                file: Some(file.into()),
                line: line_at(image, version, body, position.saturating_sub(1)).filter(|line| *line > 0),
                declared_line: Some(declared_line).filter(|line| *line > 0),
                ..Frame::named(objects.text(name)?)
            })
        })?;
        Some(Some(frame).filter(|frame| frame.line.is_some() || &*frame.function != "<main>"))
    }
}

/// The entry of the last instruction that has one. Their positions are a set of bits, with running counts.
fn line_at(image: &dyn Image, version: (u32, u32), body: u64, position: u64) -> Option<u32> {
    const COUNTED_AT_ONCE: u64 = 54;
    let [entries, _, count, set] =
        *image.words(body, if version < (3, 2) { 120 } else { 112 }, 4).first_chunk()?;
    let rank = match position.checked_sub(COUNTED_AT_ONCE) {
        _ if count as u32 == 1 => 1,
        None => image.word(set, position / 9 * 8)? >> (position % 9 * 7) & 0x7f,
        Some(later) => {
            let (block, bit) = (image.words(set, 48 + later / 512 * 80, 10), later % 512);
            let before = (bit / 64)
                .checked_sub(1)
                .map_or(Some(0), |word| Some(block.get(1)? >> (9 * word) & 0x1ff))?;
            let in_word = (block.get(2 + bit as usize / 64)? << (63 - bit % 64)).count_ones();
            u64::from(block[0] as u32) + before + u64::from(in_word)
        }
    };
    let index = rank.checked_sub(1).filter(|index| *index < u64::from(count as u32))?;
    image.u32(entries, index * if version < (3, 1) { 8 } else { 12 })
}

impl StackReader for Reader {
    fn stacks(&mut self, is_wanted: &dyn Fn(u32) -> bool) -> Option<Vec<ThreadStack>> {
        let (image, mut stacks) = (Rc::clone(&self.image), Vec::new());
        for at in self.vm.threads(&*image)? {
            let holder = self.vm.holder_of_handle(&*image, at);
            let thread =
                holder.and_then(|holder| self.kernel_ids.get_or_read(holder, || kernel_id(&*image, holder)));
            let Some(thread) = thread.filter(|thread| is_wanted(*thread)) else { continue };
            let frames = self.frames(self.vm.context(&*image, at)?)?;
            let is_rubys =
                |frame: &&Frame| frame.file.as_deref().is_none_or(|file| file.starts_with("<internal:"));
            let waits = |frame: &Frame| WAITING.split_ascii_whitespace().any(|name| name == &*frame.function);
            let is_ready =
                self.ids.is_some() && frames.last().is_some_and(|last| !(is_rubys(&last) && waits(last)));
            stacks.push(ThreadStack { thread, frames, is_ready });
        }
        Some(stacks)
    }
}
