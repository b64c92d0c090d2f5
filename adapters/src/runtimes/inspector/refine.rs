//! From V8's call trees to a profile in which every frame is at its executing line.

use std::time::Duration;

use monitor_formats::v8::{CallFrame, CallNode, CallTree};
use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};

use super::call_sites::{CallSites, LiveFrame, Located, OWN_SCRIPT, locate};
use super::inlining::LiveStacks;
use super::{Dialect, Position, Scripts};

/// A call that is made from several lines is shared among them, in this many equal parts.
const PARTS: usize = 10;

/// `scale` is what one sample of a tree is worth, in nanoseconds.
pub(super) fn cpu_profile(
    trees: &[CallTree],
    stacks: &[Vec<LiveFrame>],
    scripts: &mut Scripts,
    dialect: Dialect,
    scale: f64,
) -> Profile {
    let frames = trees.iter().flat_map(|tree| &tree.nodes).map(|node| &node.frame);
    let located = locate(frames, stacks, dialect.maps_stacks);
    let resolve = |stack: &Located| {
        let mut frames: Vec<Frame> =
            stack.iter().map(|(frame, at)| scripts.frame(frame, Some(*at))).collect();
        // A stack is read at the next safe point. At a function's entry, the time before it was its caller's.
        frames.pop_if(|top| top.line == top.declared_line && stack.last().is_some_and(may_be_at_entry));
        frames
    };
    let live = &LiveStacks::new(located.iter().map(resolve).collect());
    let (builder, sites) =
        (ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds), &CallSites::new(&located));
    Refiner { builder, scripts, sites, live, loses_positions: dialect.loses_positions, scale }.refine(trees)
}

/// Its parameters begin no later than `async function` and its name after its first word.
fn may_be_at_entry((function, at): &(CallFrame, Position)) -> bool {
    let past_start = at.column.zip(function.column).map(|(column, start)| column.saturating_sub(start));
    at.is_original
        || past_start
            .is_none_or(|columns| columns as usize <= "async function ".len() + function.function.len())
}

/// `profiled`, with live stacks as further samples. An empty one is a thread with nothing to do.
pub(super) fn profile_of_stacks(
    profiled: &Profile,
    samples: &[(Vec<LiveFrame>, Duration)],
    scripts: &mut Scripts,
    dialect: Dialect,
) -> Profile {
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    builder.merge(profiled);
    for (stack, time) in samples {
        let stack = builder.stack_of(frames_of(stack, scripts, dialect));
        builder.add(stack, time.as_nanos() as f64, 1);
    }
    builder.finish()
}

/// A live stack's frames, outermost first.
pub(super) fn frames_of(stack: &Vec<LiveFrame>, scripts: &mut Scripts, dialect: Dialect) -> Vec<Frame> {
    let located = locate(std::iter::empty(), std::slice::from_ref(stack), dialect.maps_stacks);
    located.iter().flatten().map(|(frame, position)| scripts.frame(frame, Some(*position))).collect()
}

pub(super) fn heap_profile(trees: &[CallTree], scripts: &mut Scripts) -> Profile {
    let builder = ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes);
    let (sites, live) = (&CallSites::default(), &LiveStacks::default());
    Refiner { builder, scripts, sites, live, loses_positions: false, scale: 1.0 }.refine(trees)
}

struct Refiner<'a> {
    builder: ProfileBuilder,
    scripts: &'a mut Scripts,
    sites: &'a CallSites,
    live: &'a LiveStacks,
    /// Whether a tick on a function's first line means only that its position was lost.
    loses_positions: bool,
    /// What one unit of a tree's weight is worth.
    scale: f64,
}

/// The one that stands for a part of those that were seen.
fn standing_for<T: Copy>(part: usize, seen: &[T]) -> Option<T> {
    seen.get((2 * part + 1) * seen.len() / (2 * PARTS)).copied()
}

impl Refiner<'_> {
    fn refine(mut self, trees: &[CallTree]) -> Profile {
        let samples: f64 = trees.iter().map(|tree| self.add(tree) * tree.samples as f64).sum();
        self.builder.set_samples(samples.round() as u64);
        self.builder.finish()
    }

    /// Adds a tree, and returns the share of its weight that was the target's own.
    fn add(&mut self, tree: &CallTree) -> f64 {
        // For each node and part, its callers. `None` for monitor's own expressions and all under them.
        let mut callers: Vec<Option<[NodeId; PARTS]>> = Vec::with_capacity(tree.nodes.len());
        let mut kept = 0.0;
        for node in &tree.nodes {
            let above = match node.parent {
                _ if node.frame.url == OWN_SCRIPT => None,
                Some(parent) => {
                    callers[parent].map(|above| self.call(above, &tree.nodes[parent].frame, &node.frame))
                }
                None => Some([NodeId::ROOT; PARTS]),
            };
            if let Some(above) = above.filter(|_| node.weight > 0.0) {
                self.add_self_weight(above, node);
                kept += node.weight;
            }
            callers.push(above);
        }
        kept / tree.nodes.iter().map(|node| node.weight).sum::<f64>().max(1.0)
    }

    fn push(&mut self, above: [NodeId; PARTS], frame: &CallFrame, seen: &[Position]) -> [NodeId; PARTS] {
        let mut last = None;
        std::array::from_fn(|part| {
            let position = standing_for(part, seen);
            let id = match last {
                Some((same, id)) if same == position => id,
                _ => self.builder.frame(self.scripts.frame(frame, position)),
            };
            last = Some((position, id));
            self.builder.child(above[part], id)
        })
    }

    fn call(&mut self, above: [NodeId; PARTS], caller: &CallFrame, callee: &CallFrame) -> [NodeId; PARTS] {
        let seen = self.sites.of(caller, Some(callee));
        // A built-in has no identity on a live stack, so the source is the better witness for it.
        let written = (seen.is_empty() || callee.url.is_empty())
            .then(|| self.scripts.only_call(caller, callee))
            .flatten();
        self.push(above, caller, if written.is_some() { written.as_slice() } else { seen })
    }

    fn add_self_weight(&mut self, above: [NodeId; PARTS], node: &CallNode) {
        let ticks: f64 = node.line_ticks.iter().map(|(_, ticks)| f64::from(*ticks)).sum();
        if ticks == 0.0 {
            return self.spread(above, &node.frame, &[], node.weight);
        }
        for &(line, count) in &node.line_ticks {
            let mut seen = vec![Position { line, column: None, is_original: false }];
            let live = self.sites.of(&node.frame, None);
            if self.loses_positions && Some(line) == node.frame.line {
                seen = live.to_vec();
            } else if self.scripts.frame(&node.frame, Some(seen[0])).line.is_none() {
                // A minified line holds many source lines; only the live stacks have columns.
                seen = live.iter().filter(|site| site.line == line).copied().collect();
            }
            self.spread(above, &node.frame, &seen, node.weight * f64::from(count) / ticks);
        }
    }

    fn spread(&mut self, above: [NodeId; PARTS], frame: &CallFrame, seen: &[Position], weight: f64) {
        let live = self.live;
        let inlined = if seen.len() > 1 {
            Vec::new()
        } else {
            live.under(&self.scripts.frame(frame, seen.first().copied()))
        };
        let stacks = match inlined.is_empty() {
            true => self.push(above, frame, seen),
            false => std::array::from_fn(|part| {
                let frames = standing_for(part, &inlined).unwrap_or_default();
                frames.iter().fold(above[part], |stack, frame| {
                    let frame = self.builder.frame(frame.clone());
                    self.builder.child(stack, frame)
                })
            }),
        };
        for stack in stacks {
            self.builder.add(stack, weight * self.scale / PARTS as f64, 0);
        }
    }
}

/// The `{"profile": …}` of a reply, still as text.
#[derive(serde::Deserialize)]
pub(super) struct Delivered {
    pub(super) profile: Box<serde_json::value::RawValue>,
}
