//! Takes one kind of profile of one process, whatever is wrong with it.

use std::time::Duration;

use monitor_adapters::{Request, Runtime};
use monitor_analysis::{assess, kept};
use monitor_formats::pprof;
use monitor_host::{Process, descendants, list_processes};
use monitor_model::{Chunk, Code, Cut, Limitation, Profile, Signal, Stream, Track, Window};

use crate::target::{open_allowed, open_service};
use crate::window::{self, Plan, Reach};
use crate::{Error, RunOptions, pipeline};

/// How long a family of processes is watched to see which of them works.
const GLANCE: Duration = Duration::from_millis(750);
/// A target that dies takes the slice that is under way with it.
const SHORTEST_SLICE: Duration = Duration::from_millis(500);

/// A profile, or why there is none.
#[derive(Default)]
pub(super) struct Profiled {
    pub(super) provider: Option<String>,
    pub(super) profile: Option<Profile>,
    /// As pprof.
    pub(super) bytes: Option<Vec<u8>>,
    pub(super) notes: Vec<String>,
    pub(super) limitations: Vec<Limitation>,
}

impl Profiled {
    /// Adds why a better profiler did not serve.
    pub(super) fn after(mut self, refusal: Option<Limitation>) -> Self {
        self.limitations.splice(..0, refusal);
        self
    }
}

/// From a wrapper or a master to the descendant that an investigation would be about.
pub(super) fn worker(pid: u32, run: &Window) -> Result<Process, Error> {
    let asked = open_service(pid)?;
    if descendants(pid, &list_processes()).is_empty() {
        return open_allowed(pid);
    }
    let plan = Plan { length: Some(GLANCE), reach: Reach::ServiceUnprobed, ..Plan::default() };
    let recording = window::watch(pipeline::identify(asked, &RunOptions::default())?, &plan, run)?.recording;
    let subject = assess(&recording).map(|assessment| &recording.tracks[assessment.subject]);
    open_allowed(subject.filter(|track| !track.has_exited).map_or(pid, |track| track.key.pid))
}

/// What a runtime keeps of itself at all times. The error is `None` for one that keeps no such profile.
pub(super) fn whole(
    runtime: &Runtime,
    signal: Signal,
    request: &Request<'_>,
) -> Result<Profiled, Option<Limitation>> {
    let (provider, bytes) = runtime.whole_profile(signal, request).ok_or(None)??;
    let unread = |error: monitor_formats::DecodeError| {
        Limitation::new(Code::BadCapture, error.to_string(), "run it again")
    };
    let (decoded, bytes) = monitor_formats::decode_to_keep(bytes, None).map_err(unread)?;
    Ok(Profiled {
        provider: Some(provider.into()),
        profile: Some(decoded.profile),
        bytes: Some(bytes),
        ..Profiled::default()
    })
}

/// A signal across a window.
pub(super) fn over(window: &Window, runtime: &Runtime, signal: Signal, request: &Request<'_>) -> Profiled {
    let (mut probes, mut stream, mut provider) = (runtime.probes(signal, request), Stream::of(signal), None);
    while window.is_open() || (provider.is_none() && window.cut_by().is_none()) {
        let slice = window.dependant((window.elapsed() / 2).max(SHORTEST_SLICE).min(window.remaining()));
        let Some(chunk) = probes.take(&slice) else { break };
        provider = probes.source().map(|(provider, _)| provider.to_owned());
        if chunk != Chunk::default() {
            stream.add(Chunk { at_seconds: window.elapsed().as_secs_f64(), ..chunk });
        }
        if !request.process.is_alive() {
            window.cut(Cut::TargetExited);
        }
    }
    probes.close();
    stream.refusals = probes.refusals;
    let (notes, limitations) = (stream.notes().into(), stream.limitations().cloned().collect());
    let track = Track { streams: vec![stream], ..Track::default() };
    let profile =
        if signal == Signal::Allocations { kept(&track).stacks } else { track.profile(signal).cloned() };
    let profile = profile.filter(|profile| !profile.is_empty());
    Profiled { provider, bytes: profile.as_ref().map(pprof::encode), profile, notes, limitations }
}
