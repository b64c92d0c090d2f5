//! A CPU profile, in slices.

use std::time::Duration;

use monitor_model::{Aspect, Limitation, Profile, ProfileBuilder, ProfileKind, Unit, Window};

use super::endpoint::Endpoint;
use crate::http::{Pending, Response};
use crate::runtime::{Capture, Profiler, Request};

/// How long a finished profile may take to arrive.
const DELIVERY: Duration = Duration::from_secs(5);

pub(super) const PROFILER: Profiler =
    Profiler { provider: super::PROVIDER, method: "pprof_cpu", aspect: Aspect::Cpu, capture: profile };

fn profile(request: &Request<'_>) -> Result<Capture, Limitation> {
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("took a CPU profile through pprof on port {}", endpoint.port()));
    let mut merged = ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds);
    let mut limitations = Vec::new();
    let mut handover = endpoint.cpu_profile();
    for (taken, slice) in request.slices().enumerate() {
        // pprof counts in whole seconds, but stops early, and still replies, when the client hangs up. With a
        // second to spare, it does not stop by itself in the middle of a count of the heap.
        let asked = endpoint.ask(&format!("profile?seconds={}", slice.length().as_secs_f64().ceil() + 1.0));
        *handover = true;
        drop(handover);
        let recorded = asked.and_then(|mut pending| Ok((pending.read_until(&slice)?, pending)));
        handover = endpoint.cpu_profile();
        *handover = false;
        match recorded.and_then(|(early, pending)| deliver(&endpoint, early, pending)) {
            Ok(profile) => profile.iter().for_each(|profile| merged.merge(profile)),
            Err(limitation) if taken == 0 => return Err(limitation),
            Err(limitation) => {
                limitations.extend(request.process.is_alive().then_some(limitation));
                break;
            }
        }
    }
    Ok(Capture { limitations, ..Capture::of(&merged.finish()) })
}

fn deliver(
    endpoint: &Endpoint,
    early: Option<Response>,
    pending: Pending,
) -> Result<Option<Profile>, Limitation> {
    let hang_up = || {
        pending.hang_up();
        pending.finish(&Window::of(DELIVERY))
    };
    endpoint.decode(&early.map_or_else(hang_up, Ok)?)
}
