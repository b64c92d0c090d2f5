//! V8's CPU and sampling heap profiles, as files and as the inspector returns them.

mod cpu;
mod heap;
mod nested;
mod node;
mod snapshot;
pub(crate) mod trace;

use std::time::Duration;

use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
pub use snapshot::Snapshot;

use crate::input::{self, Input};
use crate::json::Object;
pub use crate::names::path_of_url;
use crate::{DecodeError, Format, names, unreadable};

pub(crate) const CPU_FORMAT: Format = Format {
    name: cpu::NAME,
    recognises: |input| input.object().is_some_and(cpu::recognises),
    decode: |input| Ok(cpu::parse(object(input)?)?.to_profile(ProfileKind::Cpu, Unit::Count)),
};

pub(crate) const HEAP_FORMAT: Format = Format {
    name: heap::NAME,
    recognises: |input| input.object().is_some_and(heap::recognises),
    decode: |input| Ok(heap::parse(object(input)?)?.to_profile(ProfileKind::Heap, Unit::Bytes)),
};

/// A V8 profile with its positions as V8 gave them, less `(root)`, `(idle)` and `(program)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallTree {
    /// Parents before children. Empty when the program was idle.
    pub nodes: Vec<CallNode>,
    /// How long the recording ran.
    pub duration: Option<Duration>,
    /// The samples that fell in `nodes`.
    pub samples: u64,
}

/// One function under one stack of callers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallNode {
    /// The caller's index in [`CallTree::nodes`].
    pub parent: Option<usize>,
    /// The function.
    pub frame: CallFrame,
    /// Its own samples or bytes, without its callees'.
    pub weight: f64,
    /// Lines, from 1, each with the ticks that fell on it.
    pub line_ticks: Vec<(u32, u32)>,
}

/// A function, and where it is declared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallFrame {
    /// Its name, or [`Frame::ANONYMOUS`].
    pub function: String,
    /// The script's URL as V8 gave it. Empty for built-ins.
    pub url: String,
    /// The inspector's id for the script.
    pub script_id: String,
    /// The line of the declaration, from 1.
    pub line: Option<u32>,
    /// The column of the declaration, from 0.
    pub column: Option<u32>,
}

/// Reads a `.cpuprofile`, or the `profile` in the reply to `Profiler.stop`.
pub fn parse_cpu(bytes: &[u8]) -> Result<CallTree, DecodeError> {
    input::with(bytes, None, |input| cpu::parse(object(input)?))
}

/// Reads a `.heapprofile`, or the `profile` in the reply to `HeapProfiler.stopSampling`.
pub fn parse_heap(bytes: &[u8]) -> Result<CallTree, DecodeError> {
    input::with(bytes, None, |input| heap::parse(object(input)?))
}

fn object<'i, 'a>(input: &'i Input<'a>) -> Result<&'i Object<'a>, DecodeError> {
    input.object().ok_or_else(|| unreadable::explain(input))
}

impl CallTree {
    /// The tree as a profile, with each node's weight split among its lines by their ticks.
    pub fn to_profile(&self, kind: ProfileKind, unit: Unit) -> Profile {
        let mut builder = ProfileBuilder::new(kind, unit);
        let mut stacks: Vec<NodeId> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let caller = node.parent.and_then(|parent| stacks.get(parent)).copied().unwrap_or(NodeId::ROOT);
            let frame = Frame {
                function: names::function(&node.frame.function),
                file: names::file(&node.frame.url),
                declared_line: node.frame.line,
                ..Frame::default()
            };
            let mut add = |line, weight| {
                let frame = builder.frame(Frame { line, ..frame.clone() });
                let stack = builder.child(caller, frame);
                builder.add(stack, weight, 0);
                stack
            };
            let total: f64 = node.line_ticks.iter().map(|(_, ticks)| f64::from(*ticks)).sum();
            stacks.push(add(None, if total > 0.0 { 0.0 } else { node.weight }));
            for (line, ticks) in &node.line_ticks {
                add(Some(*line), node.weight * f64::from(*ticks) / total);
            }
        }
        builder.set_samples(self.samples);
        let mut profile = builder.finish();
        profile.duration = self.duration;
        profile
    }
}
