//! A V8 runtime's live heap, and what it has allocated since monitor came and still holds.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use monitor_formats::v8::parse_heap;
use monitor_model::{Chunk, Code, Limitation, Profile, Window};
use serde::de::IgnoredAny;
use serde_json::json;

use super::call_sites::{Evaluated, console_evaluation, evaluation};
use super::refine::{Delivered, heap_profile};
use super::session::Ticket;
use super::v8::{Connection, LONGEST_UNOPTIMISED};
use super::{ANSWER_TIME, Scripts, Session, Thread};
use crate::runtimes::{Opened, Pause, Probe, Request, Shared};

/// Small enough to see the wrappers of leaked buffers, whose bytes are outside the heap.
const BYTES_PER_SAMPLE: u32 = 4096;
/// That rate costs code that allocates much a tenth of its time, which a busy program cannot spare.
const BYTES_PER_SAMPLE_IF_BUSY: u32 = 64 << 10;
const BUSY_CORES: f64 = 0.4;
const BUSY_FOR: Duration = Duration::from_millis(250);
const LIVE_BYTES: &str =
    "(({ heapUsed, external }) => heapUsed + external)((globalThis.Deno ?? process).memoryUsage())";

/// What has outlived the young collections, and the room that is left for it, where the runtime tells its spaces apart.
const TENURED_BYTES: &str = "(() => {
    const { heapUsed, external } = (globalThis.Deno ?? process).memoryUsage();
    try {
        const young = require('node:v8').getHeapSpaceStatistics().filter((it) => it.space_name.startsWith('new_'));
        const tenured = young.reduce((rest, space) => rest - space.space_used_size, heapUsed);
        return [tenured + external, require('node:v8').getHeapStatistics().heap_size_limit - tenured];
    } catch {
        return [heapUsed + external, null];
    }
})()";
pub(crate) const COLLECTING: Pause =
    Pause { what: "a collection to count its live heap", per_million: Duration::from_micros(1200) };

/// By pid, whether the allocations are being sampled. A thread has one heap profiler, whoever asks.
static IS_SAMPLED: Shared<u32, Mutex<bool>> = Shared::new();

/// By pid, the sampling profiler's latest profile.
pub(super) static LATEST_PROFILE: Shared<u32, Mutex<Option<Profile>>> = Shared::new();

struct Heap<'a> {
    v8: Connection<'a>,
    threads: Vec<Thread>,
    is_sampled: Arc<Mutex<bool>>,
    latest: Arc<Mutex<Option<Profile>>>,
    /// Only the probe that samples has stacks to name.
    scripts: Option<Scripts>,
    has_asked_for_maps: bool,
    /// What was allocated while it ran unoptimised, and that as a chunk until it is taken.
    unoptimised: Option<Profile>,
    first: Option<Chunk>,
    /// Why its optimised code was left as it is.
    optimised: Option<Limitation>,
}

impl<'a> Heap<'a> {
    fn on(v8: Connection<'a>, scripts: Option<Scripts>) -> Self {
        Self {
            threads: v8.session.threads(),
            is_sampled: IS_SAMPLED.get(v8.request.process.pid()),
            latest: LATEST_PROFILE.get(v8.request.process.pid()),
            v8,
            scripts,
            has_asked_for_maps: false,
            unoptimised: None,
            first: None,
            optimised: None,
        }
    }
}

pub(super) fn count(v8: Connection<'_>) -> Opened<'_> {
    Ok(Box::new(Heap::on(v8, None)))
}

pub(super) fn sample(v8: Connection<'_>) -> Opened<'_> {
    let request = v8.request;
    let mut heap = Heap::on(v8, Some(Scripts::new(request.process.files())));
    // Its profile cannot be had without a collection.
    request.afford(COLLECTING, heap.v8.heap_bytes(&Thread::Main)?)?;
    request.touched.add("ran its sampling heap profiler");
    // The heap profiler cannot see inlined functions: in warm code it would blame the timer that calls them.
    let because = "its optimised code may show a caller in place of the function that allocates";
    let attach =
        request.attach(because, "runs it unoptimised for a moment to find the function that allocates");
    let interval = if is_busy(request) { BYTES_PER_SAMPLE_IF_BUSY } else { BYTES_PER_SAMPLE };
    let mut is_sampled = heap.is_sampled.lock().unwrap_or_else(PoisonError::into_inner);
    *is_sampled = true;
    for thread in &heap.threads {
        let stopped = attach.clone().and_then(|attach| heap.v8.stop_optimising(thread, attach));
        heap.optimised = heap.optimised.take().or(stopped.err());
        let started = start_sampling(&mut heap.v8.session, thread, interval)?;
        // A worker that has ended gives no reply.
        let _ = heap.v8.session.wait::<IgnoredAny>(thread, started, &request.run.dependant(ANSWER_TIME));
    }
    drop(is_sampled);
    if attach.is_ok() {
        request.run.wait(LONGEST_UNOPTIMISED);
        for thread in &heap.threads {
            heap.v8.session.send(thread, "Profiler.disable", json!({}))?;
        }
        // No function has had the time to be optimised again.
        let first = heap.take(&Window::of(Duration::ZERO))?;
        heap.unoptimised = first.profile.clone().filter(|_| heap.optimised.is_none());
        heap.first = Some(Chunk { may_hide_calls: heap.unoptimised.is_none(), ..first });
    }
    Ok(Box::new(heap))
}

fn is_busy(request: &Request<'_>) -> bool {
    let cpu_seconds = || request.process.refresh().map_or(0.0, |reading| reading.cpu_seconds);
    let before = cpu_seconds();
    request.run.wait(BUSY_FOR);
    cpu_seconds() - before >= BUSY_CORES * BUSY_FOR.as_secs_f64()
}

fn start_sampling(session: &mut Session, thread: &Thread, interval: u32) -> Result<Ticket, Limitation> {
    session.send(thread, "HeapProfiler.enable", json!({}))?;
    session.send(thread, "HeapProfiler.startSampling", json!({"samplingInterval": interval}))
}

impl Probe for Heap<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        while self.v8.listen(by)? {}
        if by.cut_by().is_some() || !self.v8.request.run.is_open() {
            return Ok(Chunk::default());
        }
        let (request, is_sampled) = (self.v8.request, Arc::clone(&self.is_sampled));
        let (is_sampled, mut chunk) =
            (is_sampled.lock().unwrap_or_else(PoisonError::into_inner), Chunk::default());
        let tenured = self.v8.session.call::<Evaluated<(f64, Option<f64>)>>(
            "Runtime.evaluate",
            console_evaluation(TENURED_BYTES),
            &request.run.dependant(ANSWER_TIME),
        );
        let (tenured, room) = tenured?.result.value;
        (chunk.tenured_bytes, chunk.room_bytes) = (Some(tenured), room);
        request.touched.add("read the size of its heap with a fixed expression");
        if !request.has_rested() {
            return Ok(Chunk { limitations: Vec::from_iter(self.optimised.clone()), ..chunk });
        }
        let (mut trees, mut live_bytes) = (Vec::new(), 0.0);
        for thread in &self.threads {
            let bytes = self.v8.heap_bytes(thread);
            match bytes.and_then(|bytes| {
                request.pause(COLLECTING, bytes, || collect(&mut self.v8.session, thread, *is_sampled))
            }) {
                Ok((delivered, bytes)) => {
                    request.touched.add("forced collections, to count its live heap");
                    trees.extend(parse_heap(delivered.profile.get().as_bytes()));
                    live_bytes += bytes;
                }
                Err(why) if why.code == Code::OverBudget => {
                    return Ok(Chunk { limitations: vec![why], ..chunk });
                }
                Err(why) if *thread == Thread::Main => return Err(why),
                // A worker may have ended.
                Err(_) => {}
            }
        }
        // Code that was unoptimised for a moment is soon optimised again.
        (chunk.count, chunk.may_hide_calls) = (Some(live_bytes), self.scripts.is_some());
        if let Some(scripts) = &mut self.scripts {
            if !self.has_asked_for_maps
                && trees
                    .iter()
                    .flat_map(|tree| &tree.nodes)
                    .any(|node| Scripts::is_transpiled(&node.frame.url))
            {
                self.has_asked_for_maps = true;
                // It costs less than the collection that was just allowed.
                let _ = self.v8.ask_for_maps(scripts);
            }
            (chunk.profile, chunk.limitations) = (
                Some(heap_profile(&trees, scripts)),
                scripts.limitation().into_iter().chain(self.optimised.clone()).collect(),
            );
            let unfolded = chunk
                .profile
                .as_ref()
                .zip(self.unoptimised.as_ref())
                .map(|(all, shown)| all.unfolded_by(shown));
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) =
                unfolded.or_else(|| chunk.profile.clone());
        }
        Ok(chunk)
    }

    fn address(&self) -> Option<SocketAddr> {
        Some(self.v8.address())
    }

    /// Ending the session ends the sampling and the coverage.
    fn close(self: Box<Self>) -> Option<Limitation> {
        *self.is_sampled.lock().unwrap_or_else(PoisonError::into_inner) &= self.scripts.is_none();
        self.v8.close()
    }
}

/// Asking for the profile forces a collection, even in a stuck event loop. The count is sent along with it, so
/// that no garbage is made in between.
fn collect(session: &mut Session, thread: &Thread, is_sampled: bool) -> Result<(Delivered, f64), Limitation> {
    let profile = match is_sampled {
        true => session.send(thread, "HeapProfiler.getSamplingProfile", json!({}))?,
        false => start_sampling(session, thread, BYTES_PER_SAMPLE)
            .and_then(|_| session.send(thread, "HeapProfiler.stopSampling", json!({})))?,
    };
    let count = session.send(thread, "Runtime.evaluate", evaluation(LIVE_BYTES))?;
    let patience = Window::of(ANSWER_TIME);
    let delivered = session.wait(thread, profile, &patience)?;
    Ok((delivered, session.wait::<Evaluated<f64>>(thread, count, &patience)?.result.value))
}
