//! One shape for every profiler's output: a call tree with a weight on each node.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the weights of a profile measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProfileKind {
    /// Time on a CPU.
    Cpu,
    /// Time on the clock: waiting threads count too.
    Wall,
    /// Memory, by the stack that allocated it.
    Heap,
    /// Goroutines or threads, counted by where they are.
    #[serde(rename = "goroutine")]
    Tasks,
    /// Threads that wait, or time spent waiting for locks.
    Blocked,
}

/// The unit of a profile's weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Samples, objects or tasks.
    Count,
    /// Nanoseconds.
    Nanoseconds,
    /// Bytes.
    Bytes,
}

/// A position in a function. An inlined call is a frame of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Demangled, with no module, offset or location. [`Frame::UNKNOWN`] when there is no name.
    pub function: Arc<str>,
    /// The source path or URL, as the profiler gave it.
    pub file: Option<Arc<str>>,
    /// The line that was executing, from 1.
    pub line: Option<u32>,
    /// The line that declares the function, from 1.
    pub declared_line: Option<u32>,
    /// The path or name of the executable or library that holds the code.
    pub module: Option<Arc<str>>,
}

impl Frame {
    /// The function of a frame that has no symbol.
    pub const UNKNOWN: &str = "[unknown]";
    /// The function of a frame that the program left unnamed.
    pub const ANONYMOUS: &str = "(anonymous)";
    /// Starts the function of an outermost frame that says where its goroutine was started.
    pub const STARTED_BY: &str = "created by ";

    /// A frame of which only the function is known.
    pub fn named(function: impl Into<Arc<str>>) -> Self {
        Self { function: function.into(), ..Self::default() }
    }

    /// This frame, executing `line` of `file`.
    #[must_use]
    pub fn at(self, file: impl Into<Arc<str>>, line: u32) -> Self {
        Self { file: Some(file.into()), line: Some(line), ..self }
    }
}

/// A frame's place in [`Profile::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(u32);

impl FrameId {
    /// The index into [`Profile::frames`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A stack: the path from the root of the call tree to one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The empty stack. It is the parent of every outermost frame, and is not a node itself.
    pub const ROOT: Self = Self(u32::MAX);

    /// The index into [`Profile::nodes`], or `None` for [`NodeId::ROOT`].
    pub fn index(self) -> Option<usize> {
        (self != Self::ROOT).then_some(self.0 as usize)
    }
}

/// One frame under one stack of callers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    /// The caller. It always comes earlier in [`Profile::nodes`].
    pub parent: NodeId,
    /// The frame.
    pub frame: FrameId,
    /// The weight of the stacks that end here.
    pub weight: f64,
}

/// One thread or goroutine of a dump.
#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    /// The thread's or goroutine's id.
    pub id: u64,
    /// Its name, where the runtime gives one.
    pub name: Option<String>,
    /// Where it is.
    pub stack: NodeId,
    /// The runtime's word for what it is doing, such as `chan receive` or `BLOCKED`.
    pub state: String,
    /// The lock or event that it waits for.
    pub waits_for: Option<String>,
    /// The id of the task that holds what this one waits for.
    pub held_by: Option<u64>,
}

impl Task {
    /// The state of a task that is trying to take a lock, or waits for another task's result.
    pub const BLOCKED: &str = "BLOCKED";
    /// The state of a task that is known to be waiting for work.
    pub const PARKED: &str = "PARKED";
}

/// A profile from any source. A tree, so that deep stacks cost their depth once and not per sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    /// What the weights measure.
    pub kind: ProfileKind,
    /// The unit of the weights.
    pub unit: Unit,
    /// How long the recording ran, where it says.
    pub duration: Option<Duration>,
    /// Samples that the profiler is known to have dropped.
    pub lost_samples: u64,
    /// The single threads or goroutines, where the source lists them.
    pub tasks: Vec<Task>,
    frames: Vec<Frame>,
    nodes: Vec<Node>,
    samples: u64,
}

impl Profile {
    /// Every distinct frame.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The frame with this id.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.index()]
    }

    /// The call tree, callers before callees.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// How many observations the weights stand on.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// The sum of all weights.
    pub fn total_weight(&self) -> f64 {
        self.nodes.iter().map(|node| node.weight).sum()
    }

    /// Whether nothing was observed.
    pub fn is_empty(&self) -> bool {
        self.nodes.iter().all(|node| node.weight == 0.0)
    }

    /// Every stack that has a weight of its own.
    pub fn stacks(&self) -> impl Iterator<Item = (NodeId, f64)> + '_ {
        (0..)
            .zip(&self.nodes)
            .filter(|(_, node)| node.weight > 0.0)
            .map(|(id, node)| (NodeId(id), node.weight))
    }

    /// The frames of a stack, innermost first.
    pub fn frames_of(&self, stack: NodeId) -> impl Iterator<Item = FrameId> + '_ {
        let node_at = |id: NodeId| id.index().map(|index| &self.nodes[index]);
        std::iter::successors(node_at(stack), move |node| node_at(node.parent)).map(|node| node.frame)
    }

    /// This profile with each stack's own weight replaced, and its sample count scaled to match.
    #[must_use]
    pub fn reweighted(&self, mut weigh: impl FnMut(NodeId, f64) -> f64) -> Self {
        let mut profile = self.clone();
        for (id, node) in (0..).zip(&mut profile.nodes) {
            node.weight = weigh(NodeId(id), node.weight).max(0.0);
        }
        profile.samples = (self.samples as f64 * profile.total_weight() / self.total_weight()).round() as u64;
        profile
    }

    /// What this profile has gained on an earlier one, stack by stack.
    #[must_use]
    pub fn growth_since(&self, earlier: &Self) -> Self {
        let mut builder = ProfileBuilder::new(self.kind, self.unit);
        builder.merge(self);
        builder.merge(&earlier.reweighted(|_, _| 0.0));
        let later = builder.profile.clone();
        builder.merge(earlier);
        let sums = builder.profile.nodes;
        later.reweighted(|id, weight| id.index().map_or(0.0, |index| weight - (sums[index].weight - weight)))
    }

    /// This profile with each frame replaced. Stacks that become equal are merged.
    #[must_use]
    pub fn map_frames(&self, replace: impl FnMut(&Frame) -> Frame) -> Self {
        let mut builder = ProfileBuilder::new(self.kind, self.unit);
        builder.merge_with(self, replace);
        builder.finish()
    }
}

/// Builds a [`Profile`], sharing equal frames and equal stacks.
#[derive(Debug)]
pub struct ProfileBuilder {
    profile: Profile,
    frame_ids: HashMap<Frame, FrameId>,
    node_ids: HashMap<(NodeId, FrameId), NodeId>,
}

impl ProfileBuilder {
    /// An empty profile.
    pub fn new(kind: ProfileKind, unit: Unit) -> Self {
        let profile = Profile {
            kind,
            unit,
            duration: None,
            lost_samples: 0,
            tasks: Vec::new(),
            frames: Vec::new(),
            nodes: Vec::new(),
            samples: 0,
        };
        Self { profile, frame_ids: HashMap::default(), node_ids: HashMap::default() }
    }

    /// The id of `frame`.
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        let frames = &mut self.profile.frames;
        *self.frame_ids.entry(frame).or_insert_with_key(|frame| {
            frames.push(frame.clone());
            FrameId(frames.len() as u32 - 1)
        })
    }

    /// The stack that is `parent` calling `frame`.
    pub fn child(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        let nodes = &mut self.profile.nodes;
        *self.node_ids.entry((parent, frame)).or_insert_with(|| {
            nodes.push(Node { parent, frame, weight: 0.0 });
            NodeId(nodes.len() as u32 - 1)
        })
    }

    /// The stack of these frame ids, outermost first.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = FrameId>) -> NodeId {
        frames.into_iter().fold(NodeId::ROOT, |parent, frame| self.child(parent, frame))
    }

    /// The stack of these frames, outermost first.
    pub fn stack_of(&mut self, frames: impl IntoIterator<Item = Frame>) -> NodeId {
        frames.into_iter().fold(NodeId::ROOT, |parent, frame| {
            let frame = self.frame(frame);
            self.child(parent, frame)
        })
    }

    /// Adds `weight`, seen in `samples` observations, to a stack.
    /// An empty stack, or a weight that is not a positive number, adds nothing.
    pub fn add(&mut self, stack: NodeId, weight: f64, samples: u64) {
        if let Some(index) = stack.index()
            && weight > 0.0
            && weight.is_finite()
        {
            self.profile.nodes[index].weight += weight;
            self.profile.samples = self.profile.samples.saturating_add(samples);
        }
    }

    /// Sets the number of observations, for sources that count them apart from the stacks.
    pub fn set_samples(&mut self, samples: u64) {
        self.profile.samples = samples;
    }

    /// How many nodes the tree has so far, for callers that cap it.
    pub fn node_count(&self) -> usize {
        self.profile.nodes.len()
    }

    /// Adds the whole of another profile of the same kind and unit.
    pub fn merge(&mut self, other: &Profile) {
        self.merge_with(other, Frame::clone);
    }

    fn merge_with(&mut self, other: &Profile, mut replace: impl FnMut(&Frame) -> Frame) {
        let frames: Vec<FrameId> = other.frames.iter().map(|frame| self.frame(replace(frame))).collect();
        let mut stacks: Vec<NodeId> = Vec::with_capacity(other.nodes.len());
        let moved = |stacks: &[NodeId], old: NodeId| old.index().map_or(NodeId::ROOT, |index| stacks[index]);
        for node in &other.nodes {
            let stack = self.child(moved(&stacks, node.parent), frames[node.frame.index()]);
            self.add(stack, node.weight, 0);
            stacks.push(stack);
        }
        let profile = &mut self.profile;
        let tasks = other.tasks.iter().map(|task| Task { stack: moved(&stacks, task.stack), ..task.clone() });
        profile.tasks.extend(tasks);
        profile.samples = profile.samples.saturating_add(other.samples);
        profile.lost_samples = profile.lost_samples.saturating_add(other.lost_samples);
        if let Some(duration) = other.duration {
            profile.duration = Some(profile.duration.unwrap_or_default().saturating_add(duration));
        }
    }

    /// The finished profile.
    pub fn finish(self) -> Profile {
        self.profile
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile_of(stacks: &[(&str, f64)]) -> Profile {
        let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
        for (names, weight) in stacks {
            let stack = builder.stack_of(names.split_terminator(';').map(Frame::named));
            builder.add(stack, *weight, 1);
        }
        builder.finish()
    }

    #[test]
    fn equal_stacks_share_their_nodes() {
        let profile = profile_of(&[("a;b", 1.0), ("a;c", 2.0), ("a;b", 4.0)]);
        assert_eq!(profile.nodes().len(), 3);
        assert_eq!(profile.stacks().map(|(_, weight)| weight).collect::<Vec<_>>(), [5.0, 2.0]);
    }

    #[test]
    fn empty_stacks_and_senseless_weights_add_nothing() {
        let profile = profile_of(&[("", 1.0), ("a", -1.0), ("a", f64::NAN), ("a", f64::INFINITY)]);
        assert!(profile.is_empty());
        assert_eq!(profile.samples(), 0);
    }

    #[test]
    fn growth_is_what_each_stack_gained() {
        let before = profile_of(&[("a;b", 5.0), ("a;c", 9.0), ("gone", 3.0)]);
        let after = profile_of(&[("a;c", 4.0), ("a;b", 12.0), ("new", 2.0)]);
        assert_eq!(
            after.growth_since(&before).stacks().map(|(_, weight)| weight).collect::<Vec<_>>(),
            [7.0, 2.0]
        );
    }

    #[test]
    fn mapping_frames_merges_stacks_and_keeps_the_weight() {
        let merged = profile_of(&[("a;b", 1.0), ("a;c", 2.0)]).map_frames(|_| Frame::named("x"));
        assert_eq!((merged.nodes().len(), merged.total_weight(), merged.samples()), (2, 3.0, 2));
    }
}
