//! From lists of location ids to stacks.

use std::ops::Range;

use monitor_model::{FrameId, NodeId, ProfileBuilder};

use super::wire::damaged;
use crate::DecodeError;

/// A location costs a byte in a sample and can stand for any number of inlined frames.
const MAX_FRAMES_PER_BYTE: usize = 64;

pub(super) struct Locations {
    /// Each location's id and its part of `frames`, by ascending id.
    spans: Vec<(u64, Range<usize>)>,
    /// Outermost first within a location.
    frames: Vec<FrameId>,
    frames_left: usize,
}

impl Locations {
    pub(super) fn new(mut spans: Vec<(u64, Range<usize>)>, frames: Vec<FrameId>, file_size: usize) -> Self {
        spans.sort_by_key(|(id, _)| *id);
        Self { spans, frames, frames_left: file_size.saturating_mul(MAX_FRAMES_PER_BYTE) }
    }

    /// The stack of these locations, given innermost first.
    pub(super) fn stack(&mut self, ids: &[u64], builder: &mut ProfileBuilder) -> Result<NodeId, DecodeError> {
        let mut stack = NodeId::ROOT;
        for id in ids.iter().rev() {
            let span = self.span(*id).ok_or_else(|| damaged(format_args!("location {id} is missing")))?;
            let left = self.frames_left.checked_sub(span.len());
            self.frames_left =
                left.ok_or_else(|| damaged("its stacks inline more calls than any program does"))?;
            stack = self.frames[span].iter().fold(stack, |caller, frame| builder.child(caller, *frame));
            if builder.is_full() {
                return Err(DecodeError::TooIntricate);
            }
        }
        Ok(stack)
    }

    fn span(&self, id: u64) -> Option<Range<usize>> {
        // Nearly every writer numbers its locations from 1.
        let in_place = self.spans.get((id as usize).wrapping_sub(1)).filter(|(found, _)| *found == id);
        let searched = || self.spans.get(self.spans.binary_search_by_key(&id, |(id, _)| *id).ok()?);
        in_place.or_else(searched).map(|(_, span)| span.clone())
    }
}
