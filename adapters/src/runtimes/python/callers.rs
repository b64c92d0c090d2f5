//! Who calls a function that takes only microseconds.
//!
//! From Python 3.11 on, the next call takes a frame's place as soon as it returns. A stack that is read frame by frame
//! then joins a callee to whatever came after its caller. So the frames are copied in one read.

use std::collections::HashMap;
use std::time::Duration;

use monitor_host::Memory;
use monitor_model::{Frame, Window};

use super::code::Codes;
use super::interpreter::Interpreter;
use super::layout::InlineFrames;

const PATIENCE: Duration = Duration::from_millis(800);
const GAP: Duration = Duration::from_micros(30);
const ENOUGH: u32 = 4;
const BYTES_BEFORE: u64 = 8 << 10;
const FRAME_WORDS: usize = 10;
const DEEPEST: usize = 128;
/// The size of the blocks in which frames lie. Each begins on a page, and has this as its second word.
const CHUNK: u64 = 16 << 10;
const FLAGS: u64 = 3;

/// The stack that `read` gives most often, outermost first.
fn commonest(run: &Window, mut read: impl FnMut() -> Option<Vec<Frame>>) -> Option<Vec<Frame>> {
    let (patience, mut seen) = (run.dependant(PATIENCE), HashMap::<Vec<Frame>, u32>::new());
    while seen.values().all(|count| *count < ENOUGH) && patience.wait(GAP) {
        read().into_iter().for_each(|stack| *seen.entry(stack).or_default() += 1);
    }
    seen.into_iter().max_by_key(|(_, count)| *count).map(|(stack, _)| stack)
}

/// From stacks that are read frame by frame, which is sound for frames that are objects of their own.
pub(super) fn by_sampling(
    callee: &Frame,
    interpreter: &mut Interpreter<'_>,
    run: &Window,
) -> Option<Vec<Frame>> {
    commonest(run, || {
        let mut stack = interpreter.gil_holder()?.frames;
        stack.truncate(
            stack.iter().rposition(|it| (&it.function, &it.file) == (&callee.function, &callee.file))?,
        );
        Some(stack)
    })
}

/// From copies of the frames around those of `addresses` at which the frame of `code` is found. One that has got past
/// `offset` may have returned, and its caller gone on to another line, so `is_sound` has to vouch for that.
pub(super) fn by_copying(
    (code, offset): (u64, u64),
    addresses: &[u64],
    memory: Memory,
    inline: InlineFrames,
    codes: &mut Codes<'_>,
    run: &Window,
    mut is_sound: impl FnMut(&[Frame]) -> bool,
) -> Option<Vec<Frame>> {
    let code_at = |frame: u64| memory.word(frame.checked_add(inline.code)?).map(|code| code & !FLAGS);
    // Another call's frame may lie across that place just now.
    let is_among_frames = |address: u64| {
        (0..CHUNK / 4096).any(|pages| {
            memory.word((address & !4095).wrapping_sub(4096 * pages).wrapping_add(8)) == Some(CHUNK)
        })
    };
    let mut frames: Vec<u64> = addresses.iter().copied().filter(|it| it.is_multiple_of(8)).collect();
    frames.sort_unstable();
    frames.dedup();
    frames.retain(|it| is_among_frames(*it) || code_at(*it).is_some_and(|code| codes.is_code(code)));
    frames.first()?;
    commonest(run, || {
        frames
            .iter()
            .filter(|it| code_at(**it) == Some(code))
            .find_map(|frame| callers_of(*frame, code, memory, inline, codes))
            .filter(|(callers, reached)| *reached <= offset || is_sound(callers))
            .map(|(callers, _)| callers)
    })
}

/// With the offset that the callee has reached.
pub(super) fn callers_of(
    callee: u64,
    its_code: u64,
    memory: Memory,
    inline: InlineFrames,
    codes: &mut Codes<'_>,
) -> Option<(Vec<Frame>, u64)> {
    let copy_from = |start: u64| {
        let words = (callee - start) as usize / 8 + FRAME_WORDS;
        Some((start, memory.run_of_words(start, words))).filter(|(_, copy)| copy.len() == words)
    };
    let (start, copy) =
        copy_from(callee.saturating_sub(BYTES_BEFORE)).or_else(|| copy_from(callee & !4095))?;
    let copied = |frame: u64| {
        copy.get(frame.checked_sub(start)? as usize / 8..)?.first_chunk::<FRAME_WORDS>().copied()
    };
    let field = |words: &[u64; FRAME_WORDS], offset: u64| words[offset as usize / 8];
    let mut words = copied(callee).filter(|words| field(words, inline.code) & !FLAGS == its_code)?;
    let reached =
        field(&words, InlineFrames::INSTRUCTION).saturating_sub(its_code.wrapping_add(inline.bytecode));
    let (mut above, mut callers) = (callee, Vec::new());
    for _ in 0..DEEPEST {
        // A coroutine's frame lies elsewhere, and so does the one that marks a call from C.
        let frame = field(&words, inline.previous);
        let Some(next) = copied(frame).or_else(|| memory.words(frame)) else { break };
        let code = field(&next, inline.code) & !FLAGS;
        if copied(frame).is_some() {
            let [stack, locals] = memory.words(code.checked_add(inline.stack_size)?)?;
            // A frame that has returned stays in place, but no longer directly after its caller's.
            (frame + inline.locals + 8 * (u64::from(stack as u32) + u64::from(locals as u32)) == above)
                .then_some(())?;
            above = frame;
        }
        let offset = field(&next, InlineFrames::INSTRUCTION).checked_sub(code.wrapping_add(inline.bytecode));
        callers.extend(
            offset
                .and_then(|offset| codes.frame(code, offset))
                .filter(|frame| &*frame.function != "<interpreter trampoline>"),
        );
        words = next;
    }
    callers.reverse();
    (!callers.is_empty()).then_some((callers, reached))
}
