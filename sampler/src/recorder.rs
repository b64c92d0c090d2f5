//! Collects stacks as they are sampled, and turns them into a profile.

use std::time::Duration;

use foldhash::HashMap;
use monitor_host::Process;
use monitor_model::{
    Code, Cut, FrameId, Limitation, NodeId, ProfileBuilder, ProfileKind, Task, Unit, Window,
};

use crate::Sampled;
use crate::space::{AddressSpace, Location};
use crate::symbols::{Gaps, Symbolizer};
use crate::unwind::{Snapshot, Unwinder};

/// Once the tree has this many nodes, new stacks keep only this many of their innermost frames.
const DEPTH_BY_TREE_SIZE: [(usize, usize); 3] = [(200_000, 16), (250_000, 1), (300_000, 0)];
/// How long names may take after the window, and how long once the user has asked to stop.
const PATIENCE: Duration = Duration::from_secs(15);
const PATIENCE_WHEN_INTERRUPTED: Duration = Duration::from_millis(300);

/// A stack that the recorder has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StackId(pub(crate) u32);

struct Node {
    parent: Option<StackId>,
    /// The symbolizer's number for the location.
    location: u32,
    weight: f64,
    samples: u64,
}

pub(crate) struct Recorder {
    pub(crate) space: AddressSpace,
    pub(crate) lost_samples: u64,
    process: Process,
    unwinder: Unwinder,
    symbolizer: Symbolizer,
    nodes: Vec<Node>,
    node_ids: HashMap<(Option<StackId>, Location), StackId>,
    tasks: Vec<(Task, StackId)>,
}

impl Recorder {
    pub(crate) fn new(process: &Process) -> Result<Self, Limitation> {
        Ok(Self {
            space: AddressSpace::of(process),
            lost_samples: 0,
            process: process.clone(),
            unwinder: Unwinder::default(),
            symbolizer: Symbolizer::start().map_err(|error| crate::denial::of_thread_start(&error))?,
            nodes: Vec::new(),
            node_ids: HashMap::default(),
            tasks: Vec::new(),
        })
    }

    /// Unwinds a snapshot. Locations that are new go to the symbolizer at once.
    pub(crate) fn stack_of(&mut self, snapshot: &Snapshot<'_>) -> Option<StackId> {
        let mut locations = self.unwinder.unwind(&mut self.space, snapshot);
        if let Some(&(_, depth)) = DEPTH_BY_TREE_SIZE.iter().rfind(|&&(size, _)| self.nodes.len() >= size) {
            locations.truncate(depth);
        }
        self.lost_samples += u64::from(locations.is_empty());
        locations.into_iter().rev().fold(None, |parent, location| {
            Some(*self.node_ids.entry((parent, location)).or_insert_with(|| {
                let location = self.symbolizer.request(&self.space, location);
                self.nodes.push(Node { parent, location, weight: 0.0, samples: 0 });
                StackId(self.nodes.len() as u32 - 1)
            }))
        })
    }

    pub(crate) fn add(&mut self, stack: StackId, weight: f64, samples: u64) {
        let node = &mut self.nodes[stack.0 as usize];
        node.weight += weight;
        node.samples += samples;
    }

    pub(crate) fn add_thread(&mut self, id: u32, name: Option<String>, stack: StackId) {
        self.add(stack, 1.0, 1);
        let task = Task {
            id: id.into(),
            name,
            stack: NodeId::ROOT,
            state: String::new(),
            waits_for: None,
            held_by: None,
        };
        self.tasks.push((task, stack));
    }

    pub(crate) fn finish(self, kind: ProfileKind, unit: Unit, window: &Window) -> Sampled {
        let patience = || match window.cut_by() {
            Some(Cut::Interrupted) => PATIENCE_WHEN_INTERRUPTED,
            _ => PATIENCE,
        };
        let (named, late) = self.symbolizer.finish(&self.process, patience);
        let mut builder = ProfileBuilder::new(kind, unit);
        let mut frame_ids: Vec<Option<Vec<FrameId>>> = vec![None; named.len()];
        let mut gaps = Gaps::default();
        // For each node: its stack in the profile, and the innermost location that a finding could blame.
        let mut built: Vec<(NodeId, Option<usize>)> = Vec::with_capacity(self.nodes.len());
        for (node, is_needed) in self.nodes.iter().zip(needed(&self.nodes)) {
            let (parent, blamed) = node.parent.map_or((NodeId::ROOT, None), |id| built[id.0 as usize]);
            if !is_needed {
                built.push((parent, blamed));
                continue;
            }
            let index = node.location as usize;
            let place = &named[index];
            let frames = frame_ids[index].get_or_insert_with(|| {
                place.frames.iter().rev().map(|it| builder.frame(it.clone())).collect()
            });
            let stack = frames.iter().fold(parent, |parent, &frame| builder.child(parent, frame));
            let blamed =
                if place.takes_blame_from(blamed.map(|it| &named[it])) { Some(index) } else { blamed };
            built.push((stack, blamed));
            if node.weight > 0.0 {
                let stack = if stack == NodeId::ROOT { builder.stack_of([place.unknown()]) } else { stack };
                builder.add(stack, node.weight, node.samples);
                gaps.add(blamed.map(|index| &named[index]), node.weight);
            }
        }
        let mut profile = builder.finish();
        profile.lost_samples = self.lost_samples;
        profile.tasks =
            self.tasks.into_iter().map(|(task, id)| Task { stack: built[id.0 as usize].0, ..task }).collect();
        let mut limitations = late.map_or_else(|| gaps.limitations(), |late| vec![late]);
        // A stray loss changes no answer; the count is in the profile either way.
        if self.lost_samples > profile.samples() / 100 && kind == ProfileKind::Cpu {
            limitations.push(Limitation::new(
                Code::LostSamples,
                format!("{} samples were lost because they came faster than they could be read", self.lost_samples),
                "give monitor more CPU (`nice -n -10`) or locked memory (`ulimit -l`), or use a shorter window",
            ));
        }
        Sampled { profile, limitations }
    }
}

/// Which nodes have weight at or below them.
fn needed(nodes: &[Node]) -> Vec<bool> {
    let mut needed = vec![false; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        needed[index] |= node.weight > 0.0;
        if let Some(parent) = node.parent {
            needed[parent.0 as usize] |= needed[index];
        }
    }
    needed
}
