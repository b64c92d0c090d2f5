//! Recorded images of runtimes, to try their readers on damaged memory. Tests record them from real processes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use monitor_model::{Frame, Limitation, NoFiles};
use monitor_sampler::{FrameReader, RawFrame};
use serde::{Deserialize, Serialize};

use super::{Image, StackReader};
use crate::runtimes::inspector::Scripts;
use crate::runtimes::{jvm, node, php, python, ruby};

/// Memory is recorded in pieces of this size.
const PIECE: u64 = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    pieces: BTreeMap<u64, Vec<u8>>,
    variables: BTreeMap<String, Range<u64>>,
    globals: Vec<Range<u64>>,
    threads: BTreeMap<u32, u32>,
    /// Of a runtime that is sampled.
    pub(super) samples: Vec<Sample>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sample {
    pub(super) at: [u64; 3],
    pub(super) is_innermost: bool,
    pub(super) is_generated: bool,
    pub(super) registers: Vec<u64>,
    pub(super) stack: (Vec<u8>, u64),
}

/// A recording, which grows by what it lacks for as long as there is a `source`.
pub(super) struct Recorded {
    pub(super) recording: RefCell<Recording>,
    pub(super) source: Option<Rc<dyn Image>>,
}

impl Image for Recorded {
    fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let (pieces, mut done) = (&mut self.recording.borrow_mut().pieces, 0);
        while let Some(at) = address.checked_add(done as u64).filter(|_| done < buffer.len()) {
            let start = at - at % PIECE;
            if let Some(source) = self.source.as_ref().filter(|_| !pieces.contains_key(&start)) {
                pieces.extend(source.bytes(start, 0, PIECE, usize::MAX).map(|piece| (start, piece)));
            }
            let Some(rest) = pieces.get(&start).map(|piece| &piece[(at - start) as usize..]) else { break };
            let count = rest.len().min(buffer.len() - done);
            buffer[done..done + count].copy_from_slice(&rest[..count]);
            done += count;
        }
        done
    }

    fn variable(&self, name: &str) -> Option<Range<u64>> {
        let variables = &mut self.recording.borrow_mut().variables;
        variables.extend(self.source.as_ref().and_then(|source| Some((name.into(), source.variable(name)?))));
        variables.get(name).cloned()
    }

    fn globals(&self) -> Vec<Range<u64>> {
        let globals = &mut self.recording.borrow_mut().globals;
        self.source.iter().for_each(|source| *globals = source.globals());
        globals.clone()
    }

    fn thread(&self, inner_id: u32) -> Option<u32> {
        let threads = &mut self.recording.borrow_mut().threads;
        threads.extend(self.source.as_ref().and_then(|source| Some((inner_id, source.thread(inner_id)?))));
        threads.get(&inner_id).copied()
    }
}

/// All the frames that a runtime's reader finds in an image.
pub(super) fn frames(
    runtime: &str,
    image: Rc<dyn Image>,
    samples: &[Sample],
) -> Result<Vec<Frame>, Limitation> {
    let polled = |reader: &mut dyn StackReader| {
        reader.stacks(&|_| true).into_iter().flatten().flat_map(|it| it.frames).collect()
    };
    let sampled = |reader: &mut dyn FrameReader| {
        let read =
            samples.iter().filter_map(|Sample { at, is_innermost, is_generated, registers, stack }| {
                reader.read(&RawFrame {
                    at: *at,
                    is_innermost: *is_innermost,
                    is_generated: *is_generated,
                    registers,
                    stack: (&stack.0, stack.1),
                })
            });
        read.flat_map(|it| it.frames).collect()
    };
    Ok(match runtime {
        "node" => sampled(&mut node::memory::Reader::of(image, Scripts::new(Arc::new(NoFiles)))?),
        "jvm" => sampled(&mut jvm::memory::Reader::of(image)?),
        "ruby" => polled(&mut ruby::stacks::Reader::of(image)?),
        "php" => polled(&mut php::stacks::Reader::of(image, 1, Box::new(Vec::new))?),
        _ => polled(&mut python::free_threaded::Reader::of(image)?),
    })
}

impl Recording {
    /// The frames that are left after some damage.
    pub(crate) fn frames_after(&self, runtime: &str, damage: &[u8]) -> Vec<Frame> {
        let (mut damaged, starts) = (self.clone(), Vec::from_iter(self.pieces.keys().copied()));
        for (at, value) in monitor_test_support::changed_words(damage, &starts, PIECE / 8) {
            if let Some(piece) = damaged.pieces.get_mut(&(at - at % PIECE)) {
                piece[(at % PIECE) as usize..][..8].copy_from_slice(&value.to_ne_bytes());
            }
        }
        let image = Recorded { recording: damaged.into(), source: None };
        frames(runtime, Rc::new(image), &self.samples).unwrap_or_default()
    }
}
