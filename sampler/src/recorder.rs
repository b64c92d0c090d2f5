//! Collects stacks as they are sampled, and turns them into a profile.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use monitor_host::Process;
use monitor_model::{
    Code, Cut, Frame, FrameId, Limitation, NodeId, ProfileBuilder, ProfileKind, Task, Timeline, Unit, Window,
};

use crate::space::{AddressSpace, Location};
use crate::symbols::{Gaps, Symbolizer};
use crate::unwind::{Snapshot, Unwinder};
use crate::{FrameReader, Sampled};

/// Once the tree has this many nodes, new stacks keep only this many of their innermost frames.
const DEPTH_BY_TREE_SIZE: [(usize, usize); 3] = [(200_000, 16), (250_000, 1), (300_000, 0)];
const MOST_LABELS: usize = 4096;
/// How long names may take after the window, and how long once the user has asked to stop.
const PATIENCE: Duration = Duration::from_secs(15);
const PATIENCE_WHEN_INTERRUPTED: Duration = Duration::from_millis(300);

pub(crate) fn patience_for_names(by: &Window) -> Duration {
    if by.cut_by() == Some(Cut::Interrupted) { PATIENCE_WHEN_INTERRUPTED } else { PATIENCE }
}

/// A stack that the recorder has seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StackId(pub(crate) u32);

struct Node {
    parent: Option<StackId>,
    /// The symbolizer's number for the location.
    location: u32,
    /// Whether it is the place that started a task, and no call.
    is_creator: bool,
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
    labels: HashMap<u32, Option<&'static str>>,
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
            labels: HashMap::default(),
        })
    }

    /// Unwinds a snapshot. Locations that are new go to the symbolizer at once.
    pub(crate) fn stack_of(&mut self, snapshot: &Snapshot<'_>) -> Option<StackId> {
        self.stack_under(None, snapshot)
    }

    pub(crate) fn read_with(&mut self, reader: Box<dyn FrameReader>) {
        self.unwinder.reading.reader = Some(reader);
    }

    /// The stack of a snapshot, if the reader finds a line in it.
    pub(crate) fn stack_with_a_line(&mut self, snapshot: &Snapshot<'_>) -> Option<StackId> {
        let before = self.unwinder.reading.lines;
        self.stack_of(snapshot).filter(|_| self.unwinder.reading.lines > before)
    }

    /// The one frame that stands for all that a thread does, if the reader has one for it.
    pub(crate) fn label_of(&mut self, thread: u32) -> Option<StackId> {
        let reader = self.unwinder.reading.reader.as_ref()?;
        let ask = || reader.label(&self.process.threads().stat(thread)?.name);
        if self.labels.len() >= MOST_LABELS {
            self.labels.clear();
        }
        let label = (*self.labels.entry(thread).or_insert_with(ask))?;
        let location = self.unwinder.reading.location(vec![Frame::named(label)])?;
        Some(self.node(None, location))
    }

    /// A stack under the statement that started the task, which is all there is without a snapshot.
    pub(crate) fn stack_started_at(
        &mut self,
        return_address: u64,
        snapshot: Option<&Snapshot<'_>>,
    ) -> Option<StackId> {
        let creator =
            self.space.locate(return_address.wrapping_sub(1)).map(|location| self.node(None, location));
        creator.iter().for_each(|id| self.nodes[id.0 as usize].is_creator = true);
        snapshot.map_or(creator, |snapshot| self.stack_under(creator, snapshot))
    }

    /// See [`Unwinder::values`].
    pub(crate) fn values_of(&mut self, snapshot: &Snapshot<'_>, interpreter: Option<u64>) -> Vec<u64> {
        self.unwinder.values(&mut self.space, snapshot, interpreter)
    }

    /// A stack that Go's runtime has noted, innermost first. It lists the callers of inlined code too.
    pub(crate) fn stack_noted_by_go(&mut self, return_addresses: &[u64]) -> Option<StackId> {
        let (mut rest, mut locations) = (return_addresses, Vec::new());
        while let Some(location) = rest.first().and_then(|it| self.space.locate(it.wrapping_sub(1))) {
            let module = self.space.module(location);
            let frames =
                module.go.as_ref().and_then(|go| go.frames_at(module.elf.as_ref()?, location.address));
            rest = rest.get(frames.map_or(1, |frames| frames.len().max(1))..).unwrap_or_default();
            locations.push(location);
        }
        locations.into_iter().rev().fold(None, |parent, location| Some(self.node(parent, location)))
    }

    fn stack_under(&mut self, root: Option<StackId>, snapshot: &Snapshot<'_>) -> Option<StackId> {
        let mut locations = self.unwinder.unwind(&mut self.space, snapshot);
        if let Some(&(_, depth)) = DEPTH_BY_TREE_SIZE.iter().rfind(|&&(size, _)| self.nodes.len() >= size) {
            locations.truncate(depth);
        }
        self.lost_samples += u64::from(locations.is_empty());
        locations.into_iter().rev().fold(root, |parent, location| Some(self.node(parent, location)))
    }

    fn node(&mut self, parent: Option<StackId>, location: Location) -> StackId {
        *self.node_ids.entry((parent, location)).or_insert_with(|| {
            let location = self.symbolizer.request(&self.space, location, &self.unwinder.reading.named);
            self.nodes.push(Node { parent, location, is_creator: false, weight: 0.0, samples: 0 });
            StackId(self.nodes.len() as u32 - 1)
        })
    }

    pub(crate) fn add(&mut self, stack: StackId, weight: f64, samples: u64) {
        let node = &mut self.nodes[stack.0 as usize];
        node.weight += weight;
        node.samples += samples;
    }

    /// The last look at some threads or goroutines as a dump, with the timeline of all the looks.
    pub(crate) fn dump(
        &mut self,
        kind: ProfileKind,
        last: &[(Task, Option<StackId>)],
        timeline: &Timeline<Option<StackId>>,
        by: &Window,
    ) -> Sampled {
        self.await_all_names(by);
        self.clear();
        for stack in timeline.stacks().flatten().copied().collect::<HashSet<_>>() {
            self.add_task(Task::new(stack.0.into(), NodeId::ROOT, ""), stack, 1);
        }
        let named = self.profile(kind, Unit::Count).profile;
        let stacks: HashMap<u64, NodeId> = named.tasks.iter().map(|task| (task.id, task.stack)).collect();
        let frames = |stack: &Option<StackId>| Some(named.stack(*stacks.get(&(*stack)?.0.into())?));
        let timeline = Some(timeline.profile(|stack| frames(stack).unwrap_or_default()));
        self.clear();
        for (task, stack) in last.iter().filter_map(|(task, stack)| Some((task, (*stack)?))) {
            let count = task.span.as_ref().map_or(1, |span| span.count);
            self.add_task(Task { span: None, ..task.clone() }, stack, count.into());
        }
        Sampled { timeline, ..self.profile(kind, Unit::Count) }
    }

    fn add_task(&mut self, task: Task, stack: StackId, count: u64) {
        self.add(stack, count as f64, count);
        self.tasks.push((task, stack));
    }

    /// Forgets the weights and the threads, and keeps what it knows of the stacks.
    pub(crate) fn clear(&mut self) {
        self.nodes.iter_mut().for_each(|node| (node.weight, node.samples) = (0.0, 0));
        self.tasks.clear();
    }

    /// Waits up to `patience` for the names of every location so far. Returns whether they have all come.
    pub(crate) fn await_names(&mut self, patience: Duration) -> bool {
        self.symbolizer.collect(patience)
    }

    /// The same, for as long as the end of `by` allows.
    pub(crate) fn await_all_names(&mut self, by: &Window) {
        let began = Instant::now();
        while !self.await_names(PATIENCE_WHEN_INTERRUPTED / 6) && began.elapsed() < patience_for_names(by) {}
    }

    /// All that has been added. A location whose name has not come gets only a symbol's.
    pub(crate) fn profile(&self, kind: ProfileKind, unit: Unit) -> Sampled {
        let (named, late) = self.symbolizer.places(&self.process);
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
            let stack = match place.frames.first().filter(|_| node.is_creator) {
                Some(frame) => builder.stack_of([Frame {
                    function: format!("{}{}", Frame::STARTED_BY, frame.function).into(),
                    ..frame.clone()
                }]),
                None => frames.iter().fold(parent, |parent, &frame| builder.child(parent, frame)),
            };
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
        profile.tasks = self
            .tasks
            .iter()
            .map(|(task, id)| Task { stack: built[id.0 as usize].0, ..task.clone() })
            .collect();
        let mut limitations = late.map_or_else(|| gaps.limitations(), |late| vec![late]);
        // A stray loss changes no answer; the count is in the profile either way.
        if self.lost_samples > profile.samples() / 100 && kind == ProfileKind::Cpu {
            limitations.push(Limitation::new(
                Code::LostSamples,
                format!("{} samples were lost because they came faster than they could be read", self.lost_samples),
                "give monitor more CPU (`nice -n -10`) or locked memory (`ulimit -l`), or use a shorter window",
            ));
        }
        Sampled { profile, timeline: None, is_new: true, limitations }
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
