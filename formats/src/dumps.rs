//! The threads of one dump, or of several that were taken of one process in turn.

use foldhash::HashMap;
use monitor_model::{Frame, FrameId, NodeId, Profile, ProfileBuilder, ProfileKind, Span, Task, Unit, Wait};

pub(crate) const CUT: &str = "the dump is cut short, so it may lack the threads that matter";
const MOST_TASKS: usize = 2_000_000;

/// What several dumps show of a task.
pub(crate) fn span(looks: u32, moves: u32) -> Span {
    Span { looks: Some(looks), moves: Some(moves), ..Span::of(Wait::Unknown, None) }
}

/// The weights count the tasks of every dump. The list of tasks is that of the last.
pub(crate) struct Dumps<'a> {
    builder: ProfileBuilder,
    frames: HashMap<(&'a str, &'a str), FrameId>,
    earlier: HashMap<u64, Task>,
    tasks: Vec<Task>,
    ids: foldhash::HashSet<u64>,
}

impl<'a> Dumps<'a> {
    pub(crate) fn new(kind: ProfileKind) -> Self {
        let (frames, earlier, tasks, ids) = Default::default();
        Self { builder: ProfileBuilder::new(kind, Unit::Count), frames, earlier, tasks, ids }
    }

    /// The frame that some text stands for, which is read only the first time.
    pub(crate) fn frame(&mut self, text: (&'a str, &'a str), read: impl FnOnce() -> Frame) -> FrameId {
        if self.frames.len() >= Profile::MOST_FRAMES {
            self.frames.clear();
        }
        *self.frames.entry(text).or_insert_with(|| self.builder.frame(read()))
    }

    pub(crate) fn new_frame(&mut self, frame: Frame) -> FrameId {
        self.builder.frame(frame)
    }

    /// The tasks that follow are those of a later dump.
    pub(crate) fn begin(&mut self) {
        if !self.tasks.is_empty() {
            self.ids.clear();
            self.earlier = self.tasks.drain(..).map(|task| (task.id, task)).collect();
        }
    }

    /// `frames` are innermost first. An id that comes again begins a later dump.
    pub(crate) fn add(&mut self, task: Task, frames: Vec<FrameId>) {
        if self.ids.contains(&task.id) {
            self.begin();
        }
        let stack = self.builder.stack(frames.into_iter().rev());
        self.builder.add(stack, 1.0, 1);
        let span = self.earlier.get(&task.id).map(|before| {
            let (looks, moves) = before.span.as_ref().and_then(|it| it.looks.zip(it.moves)).unwrap_or((1, 0));
            span(
                looks.saturating_add(1),
                moves.saturating_add(u32::from((before.stack, before.held_by) != (stack, task.held_by))),
            )
        });
        if self.tasks.len() < MOST_TASKS {
            self.ids.insert(task.id);
            self.tasks.push(Task { stack, span, ..task });
        }
    }

    pub(crate) fn finish(self, is_cut: bool) -> Profile {
        let mut profile = self.builder.finish();
        profile.caveats.extend(is_cut.then(|| CUT.into()));
        profile.tasks = self.tasks;
        profile
    }
}

/// A task whose stack is yet to be given.
pub(crate) fn task(id: u64, name: Option<&str>, state: &str) -> Task {
    let clipped = |text| monitor_model::clip(text, 300).into_owned();
    Task { name: name.map(clipped), ..Task::new(id, NodeId::ROOT, clipped(state)) }
}

/// The profile of a crash: one task, whose state says what happened. `frames` are innermost first.
pub(crate) fn crash(id: u64, what: &str, frames: Vec<Frame>) -> Profile {
    let mut dumps = Dumps::new(ProfileKind::Crash);
    let frames = frames.into_iter().map(|frame| dumps.new_frame(frame)).collect();
    dumps.add(task(id, None, what), frames);
    dumps.finish(false)
}
