//! A profile as JSON, for a recording. Each text stands once, and the tree is three columns.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};

/// The places in `texts` of a frame's function, file and module, then its line and its declaration's.
type StoredFrame = (usize, Option<usize>, Option<usize>, Option<u32>, Option<u32>);

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    kind: ProfileKind,
    unit: Unit,
    duration: Option<Duration>,
    samples: u64,
    lost_samples: u64,
    texts: Vec<String>,
    frames: Vec<StoredFrame>,
    /// Each node's parent, frame and weight.
    nodes: Vec<(NodeId, usize, f64)>,
    tasks: Vec<Task>,
}

impl From<Profile> for Stored {
    fn from(profile: Profile) -> Self {
        let (mut texts, mut places) = (Vec::new(), HashMap::<Arc<str>, usize>::default());
        let mut place = |text: &Arc<str>| {
            *places.entry(Arc::clone(text)).or_insert_with(|| {
                texts.push(text.to_string());
                texts.len() - 1
            })
        };
        let frames = profile.frames.iter().map(|it| {
            (
                place(&it.function),
                it.file.as_ref().map(&mut place),
                it.module.as_ref().map(&mut place),
                it.line,
                it.declared_line,
            )
        });
        let frames = frames.collect();
        let Profile { kind, unit, duration, samples, lost_samples, .. } = profile;
        let nodes = profile.nodes.iter().map(|node| (node.parent, node.frame.index(), node.weight)).collect();
        Self { kind, unit, duration, samples, lost_samples, texts, frames, nodes, tasks: profile.tasks }
    }
}

impl TryFrom<Stored> for Profile {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        rebuild(stored).ok_or("a profile refers to a text, a frame or a stack that it does not have")
    }
}

/// Through the builder, so that whatever the file says, the result is a tree.
fn rebuild(stored: Stored) -> Option<Profile> {
    let texts: Vec<Arc<str>> = stored.texts.into_iter().map(Arc::from).collect();
    let text = |place: Option<usize>| place.map_or(Some(None), |place| texts.get(place).cloned().map(Some));
    let (mut builder, mut frames, mut stacks) =
        (ProfileBuilder::new(stored.kind, stored.unit), Vec::new(), Vec::new());
    for (function, file, module, line, declared_line) in stored.frames {
        let function = Arc::clone(texts.get(function)?);
        frames.push(builder.frame(Frame {
            function,
            file: text(file)?,
            module: text(module)?,
            line,
            declared_line,
        }));
    }
    let moved = |stacks: &[NodeId], stack: NodeId| {
        stack.index().map_or(Some(NodeId::ROOT), |index| stacks.get(index).copied())
    };
    for (parent, frame, weight) in stored.nodes {
        let stack = builder.child(moved(&stacks, parent)?, *frames.get(frame)?);
        builder.add(stack, weight, 0);
        stacks.push(stack);
    }
    let tasks =
        stored.tasks.into_iter().map(|task| Some(Task { stack: moved(&stacks, task.stack)?, ..task }));
    let tasks = tasks.collect::<Option<_>>()?;
    let Stored { duration, samples, lost_samples, .. } = stored;
    Some(Profile { duration, samples, lost_samples, tasks, ..builder.finish() })
        .filter(|it| it.total_weight().is_finite())
}
