//! Goroutines that pile up, and goroutines that are stuck on a lock.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use monitor_model::{Frame, Limitation, NodeId, Profile, ProfileBuilder, ProfileKind, Task, Unit};

use super::endpoint::Endpoint;
use crate::runtime::{Capture, Request};

/// The full dump stops the world for a time that grows with the count, so it has a limit, and needs a reason.
const MOST_TO_DUMP: f64 = 100_000.0;
const WORTH_A_DUMP: f64 = 8.0;
const FULL_DUMP: &str = "goroutine?debug=2";
const STUCK_FOR: Duration = Duration::from_secs(1);

pub(super) fn growth(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("counted its goroutines through pprof on port {}", endpoint.port()));
    let (mut series, growth) =
        endpoint.growth(request, "goroutine", (ProfileKind::Tasks, Unit::Count), || Ok(None))?;
    request.confirm(&mut series, WORTH_A_DUMP, || Some(endpoint.profile("goroutine").ok()??.total_weight()));
    let is_affordable = series.last().is_some_and(|now| now.value <= MOST_TO_DUMP);
    let dump =
        (growth.total_weight() >= WORTH_A_DUMP && is_affordable).then(|| full_dump(&endpoint, request));
    let growth = dump
        .and_then(Result::ok)
        .flatten()
        .map_or_else(|| growth.clone(), |dump| with_creators(&growth, &dump));
    Ok(Capture { series, ..Capture::of(&growth) })
}

fn full_dump(endpoint: &Endpoint, request: &Request<'_>) -> Result<Option<Profile>, Limitation> {
    request.touched.add("dumped every goroutine's stack, which pauses it briefly");
    endpoint.profile(FULL_DUMP)
}

fn outermost_first(profile: &Profile, stack: NodeId) -> Vec<&Frame> {
    let mut frames: Vec<_> = profile.frames_of(stack).map(|frame| profile.frame(frame)).collect();
    frames.reverse();
    frames
}

/// Only the full dump says where a goroutine was started. Each stack gets the usual creator of its function.
fn with_creators(growth: &Profile, dump: &Profile) -> Profile {
    let mut creators: HashMap<&str, (&Frame, f64)> = HashMap::new();
    for (stack, count) in dump.stacks() {
        if let [creator, function, ..] = outermost_first(dump, stack)[..]
            && creator.function.starts_with(Frame::STARTED_BY)
            && creators.get(&*function.function).is_none_or(|(_, most)| count > *most)
        {
            creators.insert(&function.function, (creator, count));
        }
    }
    let mut builder = ProfileBuilder::new(growth.kind, growth.unit);
    for (stack, count) in growth.stacks() {
        let frames = outermost_first(growth, stack);
        let creator =
            frames.iter().find_map(|frame| creators.get(&*frame.function)).map(|(creator, _)| *creator);
        let stack = builder.stack_of(creator.into_iter().chain(frames).cloned());
        builder.add(stack, count, count as u64);
    }
    builder.finish()
}

fn waits_for_lock(profile: &Profile, stack: NodeId) -> bool {
    profile.frames_of(stack).any(|frame| profile.frame(frame).takes_lock())
}

/// A goroutine is stuck if two dumps, a second apart, show it waiting for a mutex at the same place.
pub(super) fn stuck(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    let Some(census) = endpoint.profile("goroutine")? else { return Ok(Capture::default()) };
    if census.total_weight() > MOST_TO_DUMP || !census.frames().iter().any(Frame::takes_lock) {
        return Ok(Capture::of(&census));
    }
    let before = full_dump(&endpoint, request)?;
    request.window.wait(STUCK_FOR);
    let Some((before, mut after)) = before.zip(full_dump(&endpoint, request)?) else {
        return Ok(Capture::of(&census));
    };
    let waiters = |dump: &Profile| -> HashSet<(u64, Vec<Frame>)> {
        let waiting = dump.tasks.iter().filter(|task| waits_for_lock(dump, task.stack));
        waiting
            .map(|task| (task.id, outermost_first(dump, task.stack).into_iter().cloned().collect()))
            .collect()
    };
    let stuck: HashSet<u64> = waiters(&before).intersection(&waiters(&after)).map(|(id, _)| *id).collect();
    // Workers that contend for a lock are seen waiting in turns; if none ever gets it, none ever leaves.
    let all_stayed = stuck.len() == waiters(&before).len();
    for task in after.tasks.iter_mut().filter(|task| all_stayed && stuck.contains(&task.id)) {
        (task.state, task.waits_for) = (Task::BLOCKED.into(), Some("a sync.Mutex".into()));
    }
    Ok(Capture::of(&after))
}
