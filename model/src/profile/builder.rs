//! The one way to make a profile.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Frame, FrameId, Node, NodeId, Profile, ProfileKind, Task, Unit};

/// Builds a [`Profile`], sharing equal frames and equal stacks.
#[derive(Debug)]
pub struct ProfileBuilder {
    /// All but its nodes.
    profile: Profile,
    nodes: Vec<Node>,
    frame_ids: HashMap<Frame, FrameId>,
    /// Every node that does not come directly after its caller.
    node_ids: HashMap<(NodeId, FrameId), NodeId>,
}

impl ProfileBuilder {
    /// An empty profile.
    pub fn new(kind: ProfileKind, unit: Unit) -> Self {
        let profile = Profile {
            kind,
            unit,
            duration: None,
            extent: None,
            lost_samples: 0,
            tasks: Vec::new(),
            caveats: Vec::new(),
            frames: Vec::new(),
            nodes: Arc::default(),
            samples: 0,
        };
        Self { profile, nodes: Vec::new(), frame_ids: HashMap::default(), node_ids: HashMap::default() }
    }

    /// Whether it has reached a limit, from which on it takes no new frame or stack.
    pub fn is_full(&self) -> bool {
        self.profile.is_full() || self.nodes.len() >= Profile::MOST_NODES
    }

    /// The id of `frame`.
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        let frames = &mut self.profile.frames;
        if frames.len() >= Profile::MOST_FRAMES {
            return FrameId(0);
        }
        *self.frame_ids.entry(frame).or_insert_with_key(|frame| {
            frames.push(frame.clone());
            FrameId(frames.len() as u32 - 1)
        })
    }

    /// The stack that is `parent` calling `frame`.
    #[inline]
    pub fn child(&mut self, parent: NodeId, frame: FrameId) -> NodeId {
        let nodes = &mut self.nodes;
        if nodes.len() >= Profile::MOST_NODES {
            return parent;
        }
        let new = NodeId(nodes.len() as u32);
        // Stacks are added from the outside in, so most nodes lie directly after their caller. Finding
        // those by place keeps them out of the table, where each would cost a cache miss.
        let next = parent.index().map_or(0, |index| index + 1);
        let stack = match nodes.get(next) {
            Some(node) if (node.parent, node.frame) == (parent, frame) => NodeId(next as u32),
            Some(_) => *self.node_ids.entry((parent, frame)).or_insert(new),
            None => new,
        };
        if stack == new {
            nodes.push(Node { parent, frame, weight: 0.0 });
        }
        stack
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
            self.nodes[index].weight += weight;
            self.profile.samples = self.profile.samples.saturating_add(samples);
        }
    }

    /// Sets the number of observations, for sources that count them apart from the stacks.
    pub fn set_samples(&mut self, samples: u64) {
        self.profile.samples = samples;
    }

    /// How many nodes the tree has so far, for callers that cap it.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Adds the whole of another profile of the same kind and unit.
    pub fn merge(&mut self, other: &Profile) {
        self.merge_with(other, Frame::clone);
    }

    /// Returns the stack that each of `other`'s nodes became.
    pub(super) fn merge_with(
        &mut self,
        other: &Profile,
        mut replace: impl FnMut(&Frame) -> Frame,
    ) -> Vec<NodeId> {
        let frames: Vec<FrameId> = other.frames.iter().map(|frame| self.frame(replace(frame))).collect();
        let mut stacks: Vec<NodeId> = Vec::with_capacity(other.nodes.len());
        let moved = |stacks: &[NodeId], old: NodeId| old.index().map_or(NodeId::ROOT, |index| stacks[index]);
        for node in other.nodes() {
            let stack = self.child(moved(&stacks, node.parent), frames[node.frame.index()]);
            self.add(stack, node.weight, 0);
            stacks.push(stack);
        }
        let profile = &mut self.profile;
        let tasks = other.tasks.iter().map(|task| Task { stack: moved(&stacks, task.stack), ..task.clone() });
        profile.tasks.extend(tasks);
        profile.caveats.extend_from_slice(&other.caveats);
        profile.samples = profile.samples.saturating_add(other.samples);
        profile.lost_samples = profile.lost_samples.saturating_add(other.lost_samples);
        profile.extent = profile.extent.or(other.extent);
        if let Some(duration) = other.duration {
            profile.duration = Some(profile.duration.unwrap_or_default().saturating_add(duration));
        }
        stacks
    }

    /// A builder that starts with what this one has, under the same ids.
    #[must_use]
    pub fn copy(&self) -> Self {
        Self {
            profile: self.profile.clone(),
            nodes: self.nodes.clone(),
            frame_ids: self.frame_ids.clone(),
            node_ids: self.node_ids.clone(),
        }
    }

    /// The finished profile.
    pub fn finish(self) -> Profile {
        Profile { nodes: Arc::new(self.nodes), ..self.profile }
    }
}
