//! The calls that PHP's executor is in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use monitor_model::{Code, Frame, Limitation};

use crate::runtimes::reading::{Cache, Image, StackReader, ThreadStack, is_address};

const DEEPEST_STACK: usize = 512;
/// The sizes of a page of the executor's stack, and of a fiber's. The field after that size is the current call.
const PAGE_SIZES: [u64; 2] = [256 << 10, 16 << 10];
const INSTRUCTION_BYTES: u64 = 32;
const MOST_REMEMBERED: usize = 4000;
const STRING: u8 = 6;
const BUILT_IN: u8 = 1;
/// A function's file is among these words of it, and its first and last lines come next.
const FILE_WITHIN: Range<usize> = 14..28;

/// A function, without the line that it is at.
#[derive(Clone)]
struct Function {
    frame: Frame,
    last_line: u32,
}

pub(crate) struct Reader {
    image: Rc<dyn Image>,
    thread: u32,
    /// Whether each script that it runs is a request.
    pub(crate) serves: bool,
    executor: u64,
    /// The address of the pointer to the current call, once a request has been run.
    current: Option<u64>,
    /// By its address, its name and its instructions: all are made anew in each request.
    functions: Cache<Vec<u64>, Function>,
    /// Gives the values of the register in which the executor keeps its instruction, oldest first.
    running: Box<dyn FnMut() -> Vec<u64>>,
    /// By where a function's instructions begin: where they end, its last line, and the last stack that ended in it.
    remembered: BTreeMap<u64, (u64, u32, Vec<Frame>)>,
}

impl Reader {
    pub(crate) fn of(
        image: Rc<dyn Image>,
        thread: u32,
        running: Box<dyn FnMut() -> Vec<u64>>,
    ) -> Result<Self, Limitation> {
        let executor = image.address_of("executor_globals").ok_or_else(|| {
            let message =
                "its PHP is a thread-safe build, or hides its symbols, so its frames cannot be read";
            Limitation::new(Code::Unsupported, message, "profile it with the Excimer extension")
        })?;
        Ok(Self {
            image,
            thread,
            serves: false,
            executor,
            current: None,
            functions: Cache::default(),
            running,
            remembered: BTreeMap::new(),
        })
    }

    /// The field moves between releases. Before it lie the stack's top, its end, its page, and that page's size.
    fn find_current(&self) -> Option<u64> {
        let words = self.image.words(self.executor, 0, 128);
        let is_it =
            |it: &[u64]| PAGE_SIZES.contains(&it[3]) && is_address(it[2]) && it[2] < it[0] && it[0] <= it[1];
        Some(self.executor + 8 * (words.windows(4).position(is_it)? as u64 + 4))
    }

    fn function(&mut self, at: u64) -> Option<Function> {
        let (image, words) = (&*self.image, self.image.words(at, 0, FILE_WITHIN.end + 1));
        let [kind, name, class] = *words.first_chunk()?;
        let text = |string: u64| {
            (is_address(string) && image.u8(string, 4)? & 0xf == STRING).then_some(())?;
            // The name of an anonymous class goes on after a zero.
            let length = image.word(string, 16)?;
            image
                .name(string, 24, length)
                .or_else(|| image.c_string(string + 24, 256).filter(|it| it.ends_with("@anonymous")))
        };
        let is_built_in = kind as u8 == BUILT_IN;
        let key = [at, name, class]
            .into_iter()
            .chain(words.iter().skip(FILE_WITHIN.start).copied().filter(|_| !is_built_in));
        self.functions.get_or_read(key.collect(), || {
            let name = if name == 0 { "{main}".into() } else { text(name)? };
            // From PHP 8.4 on, a closure's name holds its file and its line.
            let name = if name.contains("{closure") { "{closure}".into() } else { name };
            let class = is_address(class).then(|| text(image.pointer(class, 8)?)).flatten();
            let frame = Frame::named(class.map_or(name.clone(), |class| format!("{class}::{name}")));
            if is_built_in {
                return Some(Function { frame, last_line: 0 });
            }
            words.get(FILE_WITHIN.start..)?.windows(2).find_map(|pair| {
                let (first_line, last_line) = (pair[1] as u32, (pair[1] >> 32) as u32);
                let file = (1..=last_line).contains(&first_line).then(|| text(pair[0]))??;
                Some(Function {
                    frame: Frame {
                        file: Some(file.into()),
                        declared_line: Some(first_line),
                        ..frame.clone()
                    },
                    last_line,
                })
            })
        })
    }

    /// The instructions of the function that has this one. Their number comes just before them.
    fn instructions(&self, function: u64, one: u64) -> Option<Range<u64>> {
        self.image.words(function, 0, FILE_WITHIN.start).windows(2).find_map(|pair| {
            let count = if pair[0] >> 32 == 0 { pair[0] } else { pair[0] >> 32 };
            let all = pair[1]..pair[1].checked_add(count * INSTRUCTION_BYTES)?;
            (all.contains(&one) && (one - all.start).is_multiple_of(INSTRUCTION_BYTES)).then_some(all)
        })
    }

    fn line_in(&self, function: &Frame, last_line: u32, instruction: u64) -> Option<u32> {
        self.image
            .u32(instruction, 24)
            .filter(|line| function.declared_line.is_some_and(|first| (first..=last_line).contains(line)))
    }

    /// Innermost first.
    fn frames(&mut self, mut call: u64) -> Option<Vec<Frame>> {
        let (mut frames, mut innermost) = (Vec::new(), None);
        for _ in 0..DEEPEST_STACK {
            if call == 0 {
                break;
            }
            let [saved, _, _, at, _, _, caller] = *self.image.words(call, 0, 7).first_chunk()?;
            // A generator, and a call from C, leave a frame with no function.
            if at != 0 {
                let Function { frame, last_line } = self.function(at)?;
                if innermost.is_none() && frame.file.is_some() {
                    innermost = Some((frames.len(), self.instructions(at, saved), last_line));
                }
                frames.push(Frame { line: self.line_in(&frame, last_line, saved), ..frame });
            }
            call = caller;
        }
        let Some((depth, Some(instructions), last_line)) = innermost else { return Some(frames) };
        if self.remembered.len() >= MOST_REMEMBERED {
            self.remembered.clear();
        }
        self.remembered.insert(instructions.start, (instructions.end, last_line, frames[depth..].to_vec()));
        // A built-in that takes its time is seen as it is.
        let sampled = self.sampled().filter(|sampled| sampled.first() != frames.get(depth));
        Some(sampled.unwrap_or(frames))
    }

    /// The stack at the last sample of the register. A frame has its instruction only as of its last call, and a brief
    /// call is over before its frame is read.
    fn sampled(&mut self) -> Option<Vec<Frame>> {
        let instruction = (self.running)().pop()?;
        let (start, (end, last_line, stack)) = self.remembered.range(..=instruction).next_back()?;
        (instruction < *end && (instruction - start).is_multiple_of(INSTRUCTION_BYTES)).then_some(())?;
        let mut stack = stack.clone();
        stack[0].line = Some(self.line_in(&stack[0], *last_line, instruction)?);
        Some(stack)
    }
}

impl StackReader for Reader {
    fn stacks(&mut self, is_wanted: &dyn Fn(u32) -> bool) -> Option<Vec<ThreadStack>> {
        if !is_wanted(self.thread) {
            return Some(Vec::new());
        }
        self.current = self.current.or_else(|| self.find_current());
        let mut frames = self.frames(self.current.map_or(Some(0), |current| self.image.word(current, 0))?)?;
        frames.extend((self.serves && !frames.is_empty()).then(|| Frame::named("{request}")));
        frames.reverse();
        Some(vec![ThreadStack { thread: self.thread, frames, is_ready: false }])
    }
}
