//! The frames of coroutines and greenlets that are not running. Nothing lists them, so the heap is searched.

use std::collections::{HashMap, HashSet};

use monitor_host::Memory;
use monitor_model::Window;

use super::code::Codes;
use super::layout::{FIRST_FIELD, InlineFrames, Layout, TYPE};

const DEEPEST: usize = 256;
const LARGEST_FRAME_WORDS: u64 = 512;
/// From 3.14 on, a reference on a frame's stack has flags in these bits.
const FLAGS: u64 = 3;
/// In a frame object before 3.11.
const BACK: u64 = 24;
const CODE: u64 = 32;
const VALUES: u64 = 64;

/// The names of the types that [`Heap`] needs, in the order of its fields.
pub(super) const TYPES: [&str; 7] = [
    "PyCode_Type",
    "PyFrame_Type",
    "PyCoro_Type",
    "PyGen_Type",
    "PyAsyncGen_Type",
    "_PyAsyncGenASend_Type",
    "_PyCoroWrapper_Type",
];

/// A code object, and an offset in its bytecode.
pub(super) type Place = (u64, u64);

#[derive(Clone)]
pub(super) struct Suspended {
    pub(super) id: u64,
    /// How many tasks it stands for.
    pub(super) count: u32,
    pub(super) frames: Vec<u64>,
}

/// Of very many, the same ones at each look, with the number that each stands for.
fn some_of(all: Vec<u64>) -> impl Iterator<Item = (u64, u32)> {
    const MOST_READ: usize = 2048;
    let count = all.len().div_ceil(MOST_READ).next_power_of_two() as u32;
    let is_read =
        move |id: &u64| ((id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as u32).is_multiple_of(count);
    all.into_iter().filter(is_read).take(2 * MOST_READ).map(move |id| (id, count))
}

#[derive(Clone, Copy)]
pub(super) struct Heap {
    pub(super) memory: Memory,
    pub(super) layout: Layout,
    pub(super) frame_type: u64,
    pub(super) coroutine_type: u64,
    /// The other types that are laid out as a coroutine is, and those that wrap one.
    pub(super) generator_types: [u64; 2],
    pub(super) wrapper_types: [u64; 2],
}

impl Heap {
    fn word(&self, base: u64, offset: u64) -> Option<u64> {
        self.memory.word(base.checked_add(offset)?)
    }

    fn byte(&self, base: u64, offset: u64) -> Option<i8> {
        self.memory.bytes(base.checked_add(offset)?).map(i8::from_ne_bytes)
    }

    fn place(&self, frame: u64) -> Option<Place> {
        let Some(inline) = self.layout.inline else {
            let (offset, unit) = if self.layout.minor == 10 { (96, 2) } else { (104, 1) };
            let instruction = self.memory.half_word(frame.checked_add(offset)?)?;
            return Some((self.word(frame, CODE)?, u64::from(instruction) * unit));
        };
        let words = self.memory.words::<8>(frame)?;
        let (code, instruction) =
            (words[inline.code as usize / 8] & !FLAGS, words[InlineFrames::INSTRUCTION as usize / 8]);
        Some((code, instruction.checked_sub(code.checked_add(inline.bytecode)?)?))
    }

    /// A suspended coroutine's frame, and the object on top of its stack, which is what it awaits.
    fn suspension(&self, coroutine: u64) -> Option<(u64, u64)> {
        let (frame, top) = match self.layout.inline {
            Some(inline) => {
                let frame = self
                    .byte(coroutine, inline.state)
                    .filter(|state| *state == -1)
                    .map(|_| coroutine + inline.frame)?;
                let top = self.word(frame, InlineFrames::TOP)?;
                (
                    frame,
                    if self.layout.minor >= 14 {
                        top
                    } else {
                        frame + inline.locals + 8 * u64::from(top as u32)
                    },
                )
            }
            None if self.layout.minor == 10 => {
                let frame = self.word(coroutine, FIRST_FIELD)?;
                self.byte(frame, 108).filter(|state| *state == -1)?;
                (frame, self.word(frame, VALUES)?.checked_add(8 * u64::from(self.word(frame, 80)? as u32))?)
            }
            None => {
                let frame = self.word(coroutine, FIRST_FIELD)?;
                (frame, self.word(frame, VALUES + 8).filter(|top| Some(*top) > self.word(frame, VALUES))?)
            }
        };
        Some((frame, self.memory.word(top.checked_sub(8)?)? & !FLAGS))
    }

    /// The coroutine or generator that an awaited object is, or wraps.
    fn as_coroutine(&self, object: u64) -> Option<u64> {
        let class = self.word(object, TYPE)?;
        match self.wrapper_types.contains(&class) {
            true => self.word(object, FIRST_FIELD),
            false => {
                (class == self.coroutine_type || self.generator_types.contains(&class)).then_some(object)
            }
        }
    }

    /// Chains of suspended coroutines, each by its outermost and as the frames from that one in.
    pub(super) fn chains(&self, coroutines: &[u64], patience: &Window) -> Vec<Suspended> {
        let mut links: HashMap<u64, (u64, Option<u64>)> = HashMap::new();
        for start in coroutines.iter().take_while(|_| patience.is_open()) {
            let mut next = Some(*start);
            while let Some(one) =
                next.filter(|one| !links.contains_key(one) && links.len() < 2 * coroutines.len() + DEEPEST)
            {
                let Some((frame, awaited)) = self.suspension(one) else { break };
                next = self.as_coroutine(awaited);
                links.insert(one, (frame, next));
            }
        }
        let awaited: HashSet<u64> = links.values().filter_map(|(_, next)| *next).collect();
        let chain = |(root, count): (u64, u32)| {
            let all = std::iter::successors(links.get(&root), |(_, next)| links.get(next.as_ref()?));
            Suspended { id: root, count, frames: all.take(DEEPEST).map(|(frame, _)| *frame).collect() }
        };
        some_of(links.keys().copied().filter(|one| !awaited.contains(one)).collect()).map(chain).collect()
    }

    /// The frame of a frame object, if that is in the middle of a call.
    fn calling(&self, object: u64) -> Option<u64> {
        match self.layout.inline {
            Some(inline) => self.word(object, InlineFrames::FRAME).filter(|frame| {
                self.word(*frame, inline.object) == Some(object) && self.byte(*frame, inline.owner) == Some(0)
            }),
            None if self.layout.minor == 10 => (self.byte(object, 108)? == 0).then_some(object),
            None => (self.byte(object, 116)? == 1).then_some(object),
        }
    }

    fn caller(&self, frame: u64, codes: &Codes<'_>) -> Option<u64> {
        let Some(inline) = self.layout.inline else { return self.word(frame, BACK).filter(|back| *back > 0) };
        let previous = self.word(frame, inline.previous).filter(|previous| *previous > 0)?;
        // From 3.12 on, a call from C has a frame on the C stack, which a greenlet gives up when it is suspended.
        if self.layout.minor < 12 || frame.wrapping_sub(previous) <= 8 * LARGEST_FRAME_WORDS {
            return Some(previous);
        }
        // Its caller's frame still lies directly before it, unless it is the first of its page.
        let ends_here = |words: &u64| {
            let code = self.memory.word(frame.wrapping_sub(8 * words)).map(|code| code & !FLAGS);
            let sizes = code
                .filter(|code| codes.is_code(*code))
                .and_then(|code| self.memory.words::<2>(code + inline.stack_size));
            sizes.is_some_and(|[stack, locals]| {
                u64::from(stack as u32) + u64::from(locals as u32) + inline.locals / 8 == *words
            })
        };
        let mut sizes = (inline.locals / 8..LARGEST_FRAME_WORDS).filter(|_| frame % 4096 > 32);
        sizes.find(ends_here).map(|words| frame - 8 * words)
    }

    /// Each greenlet's stack, by its outermost frame, from that one in. A greenlet makes an object of its top frame.
    pub(super) fn greenlets(
        &self,
        frame_objects: &[u64],
        codes: &Codes<'_>,
        patience: &Window,
    ) -> Vec<Suspended> {
        let tops: Vec<u64> = frame_objects.iter().filter_map(|object| self.calling(*object)).collect();
        let mut callers: HashMap<u64, Option<u64>> = HashMap::new();
        for top in tops.iter().take_while(|_| patience.is_open()) {
            let mut next = Some(*top);
            while let Some(frame) = next.filter(|frame| !callers.contains_key(frame)) {
                next = self.caller(frame, codes).filter(|_| callers.len() < DEEPEST * tops.len());
                callers.insert(frame, next);
            }
        }
        let are_callers: HashSet<u64> = callers.values().flatten().copied().collect();
        let stack = |(top, count): (u64, u32)| {
            let mut frames: Vec<u64> =
                std::iter::successors(Some(top), |frame| *callers.get(frame)?).take(DEEPEST).collect();
            frames.reverse();
            Suspended { id: frames[0], count, frames }
        };
        some_of(tops.into_iter().filter(|top| !are_callers.contains(top)).collect()).map(stack).collect()
    }

    pub(super) fn places(&self, frames: &[u64]) -> Vec<Place> {
        frames.iter().filter_map(|frame| self.place(*frame)).collect()
    }
}
