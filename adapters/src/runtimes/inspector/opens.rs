//! Where a Node program opens the files and connects the sockets that stay open.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use monitor_model::{Chunk, Limitation, ProfileBuilder, ProfileKind, Unit, Window};

use super::Scripts;
use super::call_sites::LiveFrame;
use super::hook::Hook;
use super::refine::frames_of;
use super::v8::Connection;
use crate::runtimes::{Attach, Opened, Probe};

const LISTING_GAP: Duration = Duration::from_secs(1);

struct Opens<'a> {
    hook: Hook<'a>,
    scripts: Scripts,
    began: Instant,
}

pub(super) fn open(v8: Connection<'_>, attach: Attach) -> Opened<'_> {
    let (request, hook) = (v8.request, Hook::new(v8, include_str!("opens.js"), attach)?);
    request.touched.add("noted where it opens files and sockets with a hook, and removed that");
    Ok(Box::new(Opens { hook, scripts: Scripts::new(request.process.files()), began: Instant::now() }))
}

impl Probe for Opens<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let mut open: Vec<(Vec<LiveFrame>, u32)> = self.hook.list()?;
        while by.is_open() && self.hook.v8.request.run.is_open() {
            let gap = by.dependant(LISTING_GAP.min(by.remaining()));
            while self.hook.v8.listen(&gap)? {}
            if by.cut_by().is_none() && self.hook.v8.request.run.is_open() {
                open = self.hook.list()?;
            }
        }
        let mut builder = ProfileBuilder::new(ProfileKind::Descriptors, Unit::Count);
        for (stack, count) in open {
            let stack = builder.stack_of(frames_of(&stack, &mut self.scripts, self.hook.v8.dialect));
            builder.add(stack, count.into(), count.into());
        }
        let mut profile = builder.finish();
        profile.duration = Some(self.began.elapsed());
        Ok(Chunk::of(profile))
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.hook.v8.address())
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.hook.remove()
    }
}
