//! What a V8 runtime allocated during a window and still holds at its end.

use std::collections::HashMap;

use monitor_formats::v8::parse_heap;
use monitor_model::{Limitation, ProfileBuilder, ProfileKind, Unit, Window};
use serde_json::json;

use super::call_sites::{CallSites, Evaluated, evaluation};
use super::cpu::{greet, recompile};
use super::refine::{Delivered, Refiner};
use super::{ANSWER_TIME, Dialect, Scripts, Session, Thread};
use crate::runtime::{Capture, Request};

/// Small enough to see the wrappers of leaked buffers, whose bytes are outside the heap.
const BYTES_PER_SAMPLE: u32 = 4096;
const LIVE_BYTES: &str =
    "(({ heapUsed, external }) => heapUsed + external)((globalThis.Deno ?? process).memoryUsage())";

pub(crate) fn profile_heap(
    mut session: Session,
    dialect: Dialect,
    request: &Request<'_>,
) -> Result<Capture, Limitation> {
    greet(&mut session, dialect, request)?;
    request.touched.add("ran its sampling heap profiler, and forced collections");
    let threads = session.threads();
    for thread in &threads {
        // The heap profiler cannot see inlined functions: in warm code it would blame the timer that calls them.
        recompile(&mut session, thread, request)?;
        session.send(thread, "HeapProfiler.enable", json!({}))?;
        session.send(thread, "HeapProfiler.startSampling", json!({"samplingInterval": BYTES_PER_SAMPLE}))?;
    }
    let mut latest = HashMap::new();
    let series = request.series(|| {
        let mut live_bytes = 0.0;
        for thread in &threads {
            match collect(&mut session, thread) {
                Ok((delivered, bytes)) => {
                    latest.insert(thread, delivered);
                    live_bytes += bytes;
                }
                Err(limitation) if *thread == Thread::Main => return Err(limitation),
                Err(_) => drop(latest.remove(thread)),
            }
        }
        Ok(live_bytes)
    })?;
    let trees: Vec<_> =
        latest.values().filter_map(|delivered| parse_heap(delivered.profile.get().as_bytes()).ok()).collect();
    let mut scripts = Scripts::new(request.process.files());
    if trees.iter().flat_map(|tree| &tree.nodes).any(|node| Scripts::is_transpiled(&node.frame.url)) {
        scripts.ask_runtime(&mut session);
    }
    // Ending the session ends the sampling and the coverage.
    drop(session);
    let mut builder = ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes);
    let mut refiner =
        Refiner { builder: &mut builder, scripts: &mut scripts, sites: &CallSites::default(), scale: 1.0 };
    let samples: f64 = trees.iter().map(|tree| refiner.add(tree) * tree.samples as f64).sum();
    builder.set_samples(samples.round() as u64);
    Ok(Capture {
        series,
        limitations: scripts.limitation().into_iter().collect(),
        ..Capture::of(&builder.finish())
    })
}

/// Asking for the profile forces a collection, even in a stuck event loop. The count is sent along with it, so
/// that no garbage is made in between.
fn collect(session: &mut Session, thread: &Thread) -> Result<(Delivered, f64), Limitation> {
    let profile = session.send(thread, "HeapProfiler.getSamplingProfile", json!({}))?;
    let count = session.send(thread, "Runtime.evaluate", evaluation(LIVE_BYTES))?;
    let patience = Window::of(ANSWER_TIME);
    let delivered = session.wait(thread, profile, &patience)?;
    Ok((delivered, session.wait::<Evaluated<f64>>(thread, count, &patience)?.result.value))
}
