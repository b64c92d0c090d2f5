//! The built-in sampler.

use monitor_host::WaitMeter;
use monitor_model::{Chunk, Limitation, Signal, Timeline, Window};
use monitor_sampler::{Made, Method, Sampled, Sampler};

use super::jit_names;
use crate::runtimes::{Attach, Opened, Probe, Profiler, Request, dumped, taking};

pub(crate) static PROFILERS: &[Profiler] = &[
    Profiler::outside("perf-events", "sample", Signal::OnCpu, cpu),
    Profiler::outside("ptrace", "sample", Signal::OnCpu, cpu_by_ptrace),
    Profiler::outside("breakpoints", "allocations", Signal::Allocations, allocations),
    Profiler::outside("breakpoints", "opens", Signal::Opens, |request| kept(request, Made::Descriptors)),
    Profiler::outside("breakpoints", "starts", Signal::Starts, |request| kept(request, Made::Threads)),
    Profiler::outside("page-faults", "page_faults", Signal::Allocations, page_faults),
    Profiler::outside("memory", "stacks", Signal::Threads, stacks),
];

/// For any runtime whose stacks cannot be had: what each thread waits for, but not where.
pub(crate) static LAST_RESORTS: &[Profiler] = &[Profiler::outside("memory", "waits", Signal::Threads, waits)];

struct Sampling {
    sampler: Box<dyn Sampler>,
    note: Option<&'static str>,
}

impl Probe for Sampling {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let sampled = self.sampler.sample(by)?;
        let (limitations, notes) = (sampled.limitations, Vec::from_iter(self.note.map(String::from)));
        Ok(Chunk { limitations, notes, ..Chunk::of(sampled.profile.map_frames(jit_names::split)) })
    }
}

fn open<'a>(request: &Request<'_>, method: Method, done: &str, note: Option<&'static str>) -> Opened<'a> {
    let sampler = method.open(request.process, request.run)?;
    request.touched.add(done);
    Ok(Box::new(Sampling { sampler, note }))
}

fn cpu<'a>(request: &'a Request<'a>) -> Opened<'a> {
    open(request, Method::PerfCpu, "sampled its stacks with perf events, without stopping it", None)
}

fn page_faults<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let note = "the line is where new memory is first written; if it frees what it writes, the leak is in code \
                that gets that memory next";
    open(
        request,
        Method::PerfPageFaults,
        "sampled its page faults with perf events, without stopping it",
        Some(note),
    )
}

fn allocations<'a>(request: &'a Request<'a>) -> Opened<'a> {
    request
        .attach("only breakpoints show which allocations are not freed", "pairs allocations with frees")?;
    kept(request, Made::Memory)
}

fn kept<'a>(request: &Request<'_>, made: Made) -> Opened<'a> {
    // Finding out whether it can serve already sets some.
    request.touched.add(following(made));
    open(request, Method::Kept(made), following(made), None)
}

/// What is done to a target, for the receipt.
pub(crate) fn following(made: Made) -> &'static str {
    match made {
        Made::Memory => "followed its calls of malloc and free with hardware breakpoints",
        Made::Descriptors => "followed its calls that open descriptors with hardware breakpoints",
        Made::Threads => "followed its calls that start threads with hardware breakpoints",
    }
}

fn cpu_by_ptrace<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let attach =
        request.attach("sampling without perf events has to stop its threads", "samples with ptrace")?;
    stopping(request, attach)
}

fn stopping<'a>(request: &'a Request<'a>, _: Attach) -> Opened<'a> {
    open(
        request,
        Method::Ptrace,
        "stopped its running threads with ptrace for each sample, and let them go",
        None,
    )
}

fn stacks<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let mut sampler = Method::WaitingStacks.open(request.process, request.run)?;
    request.touched.add("read the stacks of its waiting threads from its memory, without stopping it");
    taking(move |by| {
        let Sampled { profile, timeline, is_new, limitations } = sampler.sample(by)?;
        Ok(dumped(Chunk { limitations, ..Chunk::of(profile) }, timeline, is_new))
    })
}

fn waits<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let (mut meter, mut timeline) = (WaitMeter::of(request.process.pid()), Timeline::default());
    taking(move |by| {
        timeline.record(by, || {
            let seen = meter.look().iter().map(|thread| (thread.task(), ())).collect();
            meter.hidden.clone().map_or(Ok(seen), Err)
        })?;
        Ok(Chunk { timeline: Some(timeline.profile(|()| Vec::new())), ..Chunk::default() })
    })
}
