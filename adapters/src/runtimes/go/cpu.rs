//! A CPU profile, in slices.

use std::time::Duration;

use monitor_model::{Chunk, Limitation, Profile, ProfileBuilder, ProfileKind, Unit, Window};

use super::endpoint::Endpoint;
use crate::runtimes::http::{Pending, Response};
use crate::runtimes::{Opened, Probe, Request};

/// How long a finished profile may take to arrive.
const DELIVERY: Duration = Duration::from_secs(5);

struct Sampling {
    endpoint: Endpoint,
    merged: ProfileBuilder,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    // pprof's stacks end where Go calls C.
    #[cfg(target_os = "linux")]
    if monitor_sampler::go_calls_c(request.process) && monitor_sampler::availability().is_ok() {
        return Err(crate::runtimes::pass());
    }
    let endpoint = Endpoint::find(request)?;
    request.touched.add(format!("took a CPU profile through pprof on port {}", endpoint.port()));
    Ok(Box::new(Sampling { endpoint, merged: ProfileBuilder::new(ProfileKind::Cpu, Unit::Nanoseconds) }))
}

impl Probe for Sampling {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let endpoint = &self.endpoint;
        let mut handover = endpoint.cpu_profile();
        // pprof counts in whole seconds, but stops early, and still replies, when the client hangs up. With a
        // second to spare, it does not stop by itself in the middle of a count of the heap.
        let asked = endpoint.ask(&format!("profile?seconds={}", by.remaining().as_secs_f64().ceil() + 1.0));
        *handover = true;
        drop(handover);
        let recorded = asked.and_then(|mut pending| Ok((pending.read_until(by)?, pending)));
        let mut handover = endpoint.cpu_profile();
        *handover = false;
        let (early, pending) = recorded?;
        deliver(endpoint, early, pending)?.iter().for_each(|profile| self.merged.merge(profile));
        Ok(Chunk::of(self.merged.copy().finish()))
    }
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
