//! What holds the memory that a V8 heap gains, from two snapshots, and the line that puts it there.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use monitor_formats::v8::Snapshot;
use monitor_host::Meter;
use monitor_model::{Chunk, Code, KeptBy, Limitation, Measurements, Profile, ProfileBuilder, Window, mask};
use serde::Deserialize;
use serde_json::{Value, json};

use super::heap::LATEST_PROFILE;
use super::keepers::{keepers, lead, user_of};
use super::session::Ticket;
use super::v8::Connection;
use super::{ANSWER_TIME, Scripts, Session, Thread};
use crate::runtimes::{Opened, Pause, Probe};

const SNAPSHOT: Pause = Pause {
    what: "a heap snapshot, which shows what holds the memory,",
    per_million: Duration::from_millis(40),
};
/// V8 builds a snapshot in the target's memory, where it takes several times as much as the heap.
const MEMORY_TIMES: f64 = 12.0;
const GAP: Duration = Duration::from_secs(3);
const READ_TIME: Duration = Duration::from_secs(60);

enum State {
    Fresh,
    /// The first snapshot's newest id, and the time until the second.
    Begun(u32, Window),
    /// The names on the path to what holds it, or why they are not known.
    Done(Result<Vec<String>, Limitation>),
}

struct Holders<'a> {
    v8: Connection<'a>,
    allocations: Arc<Mutex<Option<Profile>>>,
    scripts: Scripts,
    state: State,
}

pub(super) fn open(v8: Connection<'_>) -> Opened<'_> {
    let process = v8.request.process;
    let (allocations, scripts) = (LATEST_PROFILE.get(process.pid()), Scripts::new(process.files()));
    Ok(Box::new(Holders { v8, allocations, scripts, state: State::Fresh }))
}

impl Probe for Holders<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        while self.v8.listen(by)? {}
        if by.cut_by().is_none() && self.v8.request.run.is_open() {
            self.advance().unwrap_or_else(|why| self.state = State::Done(Err(why)));
        }
        let allocations = self.allocations.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let State::Done(found) = &self.state else { return Ok(Chunk::default()) };
        let lines = allocations.as_ref().map(|it| keepers(it, &mut self.scripts)).unwrap_or_default();
        let names = match found {
            Ok(names) => names,
            Err(why) => {
                let (note, profile) = allocations.and_then(|all| lead(&lines, &all)).unzip();
                let (notes, limitations) = (Vec::from_iter(note), vec![why.clone()]);
                return Ok(Chunk { notes, profile, limitations, ..Chunk::default() });
            }
        };
        let keeper = lines.into_iter().find(|line| line.adds_to_any(names));
        let keeper = keeper.or_else(|| user_of(&names[0], allocations.as_ref()?, &mut self.scripts));
        // A property's name may be the program's data, so the path is only shown as far as the source spells it.
        let name = keeper.as_ref().map_or(&names[0], |keeper| &keeper.container);
        let kept_by = Some(KeptBy { name: mask(name).into_owned(), growth_per_second: None });
        let profile = keeper.zip(allocations).map(|(keeper, all)| {
            let mut builder = ProfileBuilder::new(all.kind, all.unit);
            let stack = builder.stack_of(keeper.stack);
            builder.add(stack, all.total_weight(), all.samples());
            builder.finish()
        });
        Ok(Chunk { kept_by, shows_keeping: profile.is_some(), profile, ..Chunk::default() })
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.v8.address())
    }

    fn close(self: Box<Self>) -> Option<Limitation> {
        self.v8.close()
    }
}

impl Holders<'_> {
    fn advance(&mut self) -> Result<(), Limitation> {
        self.state = match &self.state {
            State::Fresh => {
                // The second is of a larger heap, and the first is of no use without it.
                self.v8.request.afford(SNAPSHOT, 1.2 * self.v8.used_bytes(&Thread::Main)?)?;
                State::Begun(self.snapshot()?.newest_id(), Window::of(GAP))
            }
            State::Begun(newest_id, gap) if !gap.is_open() && self.v8.request.has_rested() => {
                let (newest_id, unknown) =
                    (*newest_id, |why| Limitation::new(Code::Unsupported, why, "run it again"));
                self.has_ids()?
                    .then_some(())
                    .ok_or_else(|| unknown("another debugger reset its objects' ids"))?;
                let snapshot = self.snapshot()?;
                let names = snapshot.holder_since(newest_id);
                let names =
                    names.ok_or_else(|| unknown("no one variable holds most of what its heap gains"))?;
                State::Done(Ok(names.into_iter().map(String::from).collect()))
            }
            _ => return Ok(()),
        };
        Ok(())
    }

    /// The end of any session makes V8 forget them.
    fn has_ids(&mut self) -> Result<bool, Limitation> {
        let (session, patience) = (&mut self.v8.session, Window::of(ANSWER_TIME));
        let object: Value = session.call("Runtime.evaluate", json!({"expression": "Object"}), &patience)?;
        let asked = json!({"objectId": object["result"]["objectId"]});
        let id: Value = session.call("HeapProfiler.getHeapObjectId", asked, &patience)?;
        Ok(id["heapSnapshotObjectId"] != "0")
    }

    fn snapshot(&mut self) -> Result<Snapshot, Limitation> {
        let (bytes, request) = (self.v8.used_bytes(&Thread::Main)?, self.v8.request);
        let (_, Measurements { cgroup, host, .. }) = Meter::start(request.process, 0.0);
        let in_cgroup = cgroup
            .mem_limit_bytes
            .zip(cgroup.mem_usage_bytes)
            .map(|(limit, used)| limit.saturating_sub(used));
        if in_cgroup
            .into_iter()
            .chain(host.memory_available_bytes)
            .any(|room| (room as f64) < MEMORY_TIMES * bytes)
        {
            let message = "too little memory is free for a heap snapshot, which shows what holds the memory";
            return Err(Limitation::new(
                Code::OverBudget,
                message,
                "run it again on an instance that has more room",
            ));
        }
        request.pause(SNAPSHOT, bytes, || {
            request.touched.add("took heap snapshots, and stored none");
            let session = &mut self.v8.session;
            let ticket = Some(session.send(&Thread::Main, "HeapProfiler.takeHeapSnapshot", json!({}))?);
            let patience = request.run.dependant(READ_TIME);
            let mut pieces = Pieces { session, ticket, patience, unread: VecDeque::new() };
            Snapshot::read(&mut pieces).map_err(|error| {
                let _ = io::copy(&mut pieces, &mut io::sink());
                Limitation::new(
                    Code::ProfilerFailed,
                    format!("its heap snapshot was not read: {error}"),
                    "run it again",
                )
            })
        })
    }
}

/// The text of a snapshot, as it arrives.
struct Pieces<'a> {
    session: &'a mut Session,
    /// Its reply follows the last piece.
    ticket: Option<Ticket>,
    patience: Window,
    unread: VecDeque<u8>,
}

impl Read for Pieces<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        #[derive(Deserialize)]
        struct Piece {
            chunk: String,
        }
        while let Some(ticket) = self.ticket.filter(|_| self.unread.is_empty()) {
            self.patience.is_open().then_some(()).ok_or(io::ErrorKind::TimedOut)?;
            self.session.pump().map_err(|why| io::Error::other(why.message))?;
            let pieces = self.session.events::<Piece>("HeapProfiler.addHeapSnapshotChunk");
            pieces.iter().for_each(|piece| self.unread.extend(piece.chunk.as_bytes()));
            self.ticket.take_if(|_| self.session.take::<Value>(ticket).is_some());
        }
        self.unread.read(into)
    }
}
