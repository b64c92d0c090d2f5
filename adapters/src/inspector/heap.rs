//! What a V8 runtime allocated during a window and still holds at its end.

use std::time::Duration;

use monitor_formats::v8::parse_heap;
use monitor_model::{Limitation, Point, Profile, ProfileBuilder, ProfileKind, Unit, Window};
use serde::de::IgnoredAny;
use serde_json::json;

use super::call_sites::{Evaluated, evaluation};
use super::refine::{Delivered, heap_profile};
use super::v8::stop_optimising;
use super::{ANSWER_TIME, Dialect, Scripts, Session, Thread};
use crate::runtime::{Capture, NOTABLE_BYTES, Request};

/// Small enough to see the wrappers of leaked buffers, whose bytes are outside the heap.
const BYTES_PER_SAMPLE: u32 = 4096;
/// A live heap that falls by more than this has work in flight, behind which a leak could hide.
const IN_FLIGHT_BYTES: f64 = 200_000.0;
/// The time between two glances, over the pause between them.
const SLOW_GLANCE: f64 = 1.25;
const LIVE_BYTES: &str =
    "(({ heapUsed, external }) => heapUsed + external)((globalThis.Deno ?? process).memoryUsage())";

pub(super) fn profile_heap(
    mut session: Session,
    _: Dialect,
    request: &Request<'_>,
) -> Result<Capture, Limitation> {
    request.touched.add("ran its sampling heap profiler, and forced collections");
    let threads = session.threads();
    let start_sampling = |session: &mut Session, thread| {
        session.send(thread, "HeapProfiler.enable", json!({}))?;
        session.send(thread, "HeapProfiler.startSampling", json!({"samplingInterval": BYTES_PER_SAMPLE}))
    };
    threads.iter().try_for_each(|thread| start_sampling(&mut session, thread).map(drop))?;
    let mut glance = |pause| {
        request.window.wait(pause);
        let value = collect_all(&mut session, &threads)?.1;
        Ok::<_, Limitation>(Point { at_seconds: request.window.elapsed().as_secs_f64(), value })
    };
    let pause = request.window.length() / 6;
    let (first, mut second) = (glance(Duration::ZERO)?, glance(pause)?);
    let is_still = |later: Point| (-IN_FLIGHT_BYTES..=0.0).contains(&(later.value - first.value));
    // A runtime that is slow to answer may have spent the pause on monitor's other commands, and not on the program.
    if is_still(second) && second.at_seconds - first.at_seconds > SLOW_GLANCE * pause.as_secs_f64() {
        second = glance(pause)?;
    }
    if is_still(second) {
        return Ok(Capture { series: vec![first, second], ..Capture::default() });
    }
    for thread in &threads {
        // The heap profiler cannot see inlined functions: in warm code it would blame the timer that calls them.
        // Running unoptimised costs the target, which is why a heap that did not grow was let off above.
        stop_optimising(&mut session, thread, request)?;
        session.send(thread, "HeapProfiler.stopSampling", json!({}))?;
        let started = start_sampling(&mut session, thread)?;
        // The pause below counts from the reply. A worker that has ended gives none.
        let _ = session.wait::<IgnoredAny>(thread, started, &request.window.dependant(ANSWER_TIME));
    }
    // What is in flight at a collection has to have been sampled, to be told from what is kept.
    request.window.dependant(request.window.length() / 8).wait(Duration::MAX);
    let mut collections = Vec::new();
    let mut series = request.series(|| {
        let (profiles, live_bytes) = collect_all(&mut session, &threads)?;
        let trees =
            profiles.iter().filter_map(|delivered| parse_heap(delivered.profile.get().as_bytes()).ok());
        collections.push(trees.collect::<Vec<_>>());
        Ok(live_bytes)
    })?;
    let mut scripts = Scripts::new(request.process.files());
    if collections
        .iter()
        .flatten()
        .flat_map(|tree| &tree.nodes)
        .any(|node| Scripts::is_transpiled(&node.frame.url))
    {
        scripts.ask_runtime(&mut session);
    }
    let profiles: Vec<Profile> = collections.iter().map(|trees| heap_profile(trees, &mut scripts)).collect();
    let (kept, in_flight) = separate(&profiles);
    series.iter_mut().zip(in_flight).for_each(|(point, bytes)| point.value -= bytes);
    request.confirm(&mut series, NOTABLE_BYTES, || Some(collect_all(&mut session, &threads).ok()?.1));
    // Ending the session ends the sampling and the coverage.
    drop(session);
    Ok(Capture { series, limitations: scripts.limitation().into_iter().collect(), ..Capture::of(&kept) })
}

/// A stack whose bytes ever fell from one collection to the next holds work in flight, which can dwarf a leak.
/// Returns the last profile without such stacks, and their bytes at each collection.
fn separate(profiles: &[Profile]) -> (Profile, Vec<f64>) {
    let mut all = ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes);
    profiles.iter().for_each(|profile| all.merge(&profile.reweighted(|_, _| 0.0)));
    let shape = all.finish();
    // Each profile on the same tree, so that a stack has one index in all of them.
    let aligned: Vec<Profile> = profiles
        .iter()
        .map(|profile| {
            let mut builder = ProfileBuilder::new(ProfileKind::Heap, Unit::Bytes);
            builder.merge(&shape);
            builder.merge(profile);
            builder.finish()
        })
        .collect();
    let has_fallen = |index: usize| {
        aligned.windows(2).any(|pair| pair[1].nodes()[index].weight < pair[0].nodes()[index].weight)
    };
    let in_flight = |profile: &Profile| {
        profile
            .nodes()
            .iter()
            .enumerate()
            .filter(|(index, _)| has_fallen(*index))
            .map(|(_, node)| node.weight)
            .sum()
    };
    let last = aligned.last().unwrap_or(&shape);
    let kept =
        last.reweighted(|stack, bytes| if stack.index().is_some_and(has_fallen) { 0.0 } else { bytes });
    (kept, aligned.iter().map(in_flight).collect())
}

/// Each thread's profile, and the live bytes of them all. A worker may have ended.
fn collect_all(session: &mut Session, threads: &[Thread]) -> Result<(Vec<Delivered>, f64), Limitation> {
    let (mut profiles, mut live_bytes) = (Vec::new(), 0.0);
    for thread in threads {
        match collect(session, thread) {
            Ok((profile, bytes)) => {
                profiles.push(profile);
                live_bytes += bytes;
            }
            Err(limitation) if *thread == Thread::Main => return Err(limitation),
            Err(_) => {}
        }
    }
    Ok((profiles, live_bytes))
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
