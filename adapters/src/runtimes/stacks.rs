//! One copy of each stack, however many spans of a timeline it is in.

use std::collections::HashSet;
use std::rc::Rc;

use monitor_model::Frame;

const MOST_FRAMES: usize = 100_000;

/// Outermost frame first.
pub(crate) type Stack = Rc<[Frame]>;

#[derive(Default)]
pub(crate) struct Stacks {
    known: HashSet<Stack>,
    frames: usize,
}

impl Stacks {
    pub(crate) fn share(&mut self, frames: Vec<Frame>) -> Stack {
        if let Some(known) = self.known.get(&frames[..]) {
            return Rc::clone(known);
        }
        self.frames += frames.len();
        if self.frames > MOST_FRAMES {
            *self = Self::default();
        }
        let stack = Stack::from(frames);
        self.known.insert(Rc::clone(&stack));
        stack
    }
}
