//! The built-in sampler.

use monitor_model::{Aspect, Code, Limitation};
use monitor_sampler::{Event, Sampled};

use super::jit_names;
use crate::runtime::{Capture, Profiler, Request};

/// Stopping more threads than this, one by one, would take too long.
const MOST_STACKS: usize = 2048;

pub(crate) static PROFILERS: &[Profiler] = &[
    Profiler { provider: "perf-events", method: "sample", aspect: Aspect::Cpu, capture: cpu },
    Profiler { provider: "ptrace", method: "sample", aspect: Aspect::Cpu, capture: cpu_by_ptrace },
    Profiler { provider: "page-faults", method: "page_faults", aspect: Aspect::Heap, capture: page_faults },
    Profiler { provider: "ptrace", method: "stacks", aspect: Aspect::Stacks, capture: stacks },
];

fn capture(sampled: Sampled) -> Capture {
    Capture { limitations: sampled.limitations, ..Capture::of(&sampled.profile.map_frames(jit_names::split)) }
}

fn cpu(request: &Request<'_>) -> Result<Capture, Limitation> {
    let sampled = monitor_sampler::sample(request.process, Event::Cpu, request.window)?;
    request.touched.add("sampled its stacks with perf events, without stopping it");
    Ok(capture(sampled))
}

fn page_faults(request: &Request<'_>) -> Result<Capture, Limitation> {
    let sampled = monitor_sampler::sample(request.process, Event::PageFaults, request.window)?;
    request.touched.add("sampled its page faults with perf events, without stopping it");
    let note = "the line is where new memory is first written; if it frees what it writes, the leak is in code \
                that gets that memory next";
    Ok(Capture { notes: vec![note.into()], ..capture(sampled) })
}

fn cpu_by_ptrace(request: &Request<'_>) -> Result<Capture, Limitation> {
    request.require_attach("sampling without perf events has to stop its threads", "samples with ptrace")?;
    let sampled = monitor_sampler::sample_by_ptrace(request.process, request.window)?;
    request.touched.add("stopped its running threads with ptrace for each sample, and let them go");
    Ok(capture(sampled))
}

fn stacks(request: &Request<'_>) -> Result<Capture, Limitation> {
    request.require_attach("reading a waiting thread's stack has to stop it", "names each thread's line")?;
    let mut threads = request.process.thread_ids().map_err(|error| {
        Limitation::new(
            Code::ProfilerFailed,
            format!("its threads cannot be listed: {error}"),
            "run it again",
        )
    })?;
    threads.truncate(MOST_STACKS);
    let sampled = monitor_sampler::thread_stacks(request.process, &threads)?;
    request.touched.add("stopped each thread once with ptrace to read its stack, and let it go");
    Ok(capture(sampled))
}
