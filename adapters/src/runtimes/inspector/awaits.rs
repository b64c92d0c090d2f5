//! Where a Node program awaits. A promise hook notes some of the awaits that begin while it is there.

use std::net::SocketAddr;

use monitor_model::{Chunk, Limitation, Span, Task, Timeline, Wait, Window};

use super::Scripts;
use super::call_sites::LiveFrame;
use super::hook::Hook;
use super::refine::frames_of;
use super::v8::Connection;
use crate::runtimes::stacks::{Stack, Stacks};
use crate::runtimes::{Attach, Opened, Probe};

/// Most of a look's time is the target's.
const REST: u32 = 50;

/// The stacks, and each await's id, the number that it stands for, and its stack. Both lists are short.
type Listing = (Vec<Vec<LiveFrame>>, Vec<(u64, u32, usize)>);

struct Awaits<'a> {
    hook: Hook<'a>,
    scripts: Scripts,
    stacks: Stacks,
    timeline: Timeline<Stack>,
}

pub(super) fn open(v8: Connection<'_>, attach: Attach) -> Opened<'_> {
    let (request, hook) = (v8.request, Hook::new(v8, include_str!("awaits.js"), attach)?);
    request.touched.add("noted where it awaits with a promise hook, and removed that");
    let scripts = Scripts::new(request.process.files());
    Ok(Box::new(Awaits { hook, scripts, stacks: Stacks::default(), timeline: Timeline::resting(REST) }))
}

impl Probe for Awaits<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let Self { hook, scripts, stacks, timeline } = self;
        let looked = timeline.record(by, || {
            let (known, pending): Listing = hook.list()?;
            let known: Vec<Stack> =
                known.iter().map(|stack| stacks.share(frames_of(stack, scripts, hook.v8.dialect))).collect();
            let seen = pending.into_iter().filter_map(|(id, count, stack)| {
                let span = Span { count, ..Span::of(Wait::Unknown, Some(false)) };
                Some((
                    Task { state: Task::AWAITING.into(), ..Task::seen(id, span) },
                    known.get(stack)?.clone(),
                ))
            });
            Ok(seen.collect())
        });
        looked.or_else(|why: Limitation| if by.cut_by().is_some() { Ok(false) } else { Err(why) })?;
        Ok(Chunk { timeline: Some(timeline.profile(|stack| stack.to_vec())), ..Chunk::default() })
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.hook.v8.address())
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.hook.remove()
    }
}
