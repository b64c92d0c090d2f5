//! Asks a runtime's reader about frames, and numbers what it names.

use std::rc::Rc;

use foldhash::HashMap;
use monitor_model::Frame;

use super::Snapshot;
use crate::reading::{FrameReader, RawFrame};
use crate::registers::Registers;
use crate::space::Location;

const MOST_NAMED: usize = 200_000;

#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) reader: Option<Box<dyn FrameReader>>,
    /// How many frames with a line it has named.
    pub(crate) lines: u64,
    pub(crate) named: Vec<Rc<[Frame]>>,
    numbers: HashMap<Rc<[Frame]>, usize>,
}

impl Reading {
    /// The location that stands for a frame, and its caller if the reader knows that.
    pub(super) fn read(
        &mut self,
        now: &Registers,
        snapshot: &Snapshot<'_>,
        is_innermost: bool,
        is_generated: bool,
    ) -> Option<(Location, Option<Registers>)> {
        let read = self.reader.as_mut()?.read(&RawFrame {
            at: [now.pc(), now.sp(), now.fp()],
            is_innermost,
            is_generated,
            registers: snapshot.registers.all(),
            stack: (snapshot.stack, snapshot.registers.sp()),
        })?;
        self.lines += u64::from(read.frames.iter().any(|frame| frame.line.is_some()));
        Some((self.location(read.frames)?, read.caller.map(|[pc, sp, fp]| now.at(pc, sp, fp))))
    }

    pub(crate) fn location(&mut self, frames: Vec<Frame>) -> Option<Location> {
        if !self.numbers.contains_key(&frames[..]) && self.named.len() < MOST_NAMED {
            self.named.push(frames.as_slice().into());
            self.numbers.insert(Rc::clone(self.named.last()?), self.named.len() - 1);
        }
        self.numbers.get(&frames[..]).copied().map(Location::read)
    }
}
