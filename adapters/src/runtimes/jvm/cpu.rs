//! A CPU profile from thread dumps, for where perf events are denied.

use std::collections::VecDeque;
use std::time::Duration;

use monitor_model::{Chunk, Code, Frame, Limitation, Profile, Window};

use super::attach::{Jvm, Pauses};
use super::own_threads::{COLLECTOR, COMPILER, label};
use crate::runtimes::tally::{Tally, jittered};
use crate::runtimes::{Opened, Probe, Request};

const INTERVAL: Duration = Duration::from_millis(15);
/// The pause after a dump is at least this many times its cost, which keeps dumps under 3% of the time.
const REST: u32 = 34;
/// The cost is the median of this many dumps': one may have waited for a collection.
const RECENT: usize = 8;

/// Native methods in which a thread is `RUNNABLE`, and waits.
const WAITING: &[&str] = &[
    "sun.nio.ch.EPoll.wait",
    "sun.nio.ch.EPollArrayWrapper.epollWait",
    "sun.nio.ch.Net.accept",
    "sun.nio.ch.Net.poll",
    "sun.nio.ch.ServerSocketChannelImpl.accept0",
    "java.net.PlainSocketImpl.socketAccept",
    "io.netty.channel.epoll.Native.epollWait",
];
/// Where the dump of a virtual thread's carrier ends, before JDK 24.
const CARRIER: &str = "jdk.internal.vm.Continuation.run";

struct Sampling<'a> {
    request: &'a Request<'a>,
    jvm: Jvm<'a>,
    paused_before: Option<Pauses>,
    tally: Tally<'a>,
    costs: VecDeque<Duration>,
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let jvm = Jvm::attach(request, "samples its threads and names the Java line")?;
    Ok(Box::new(Sampling {
        request,
        paused_before: jvm.pauses(),
        jvm,
        tally: Tally::start(request.process),
        costs: VecDeque::new(),
    }))
}

impl Probe for Sampling<'_> {
    fn take(&mut self, by: &Window) -> Result<Chunk, Limitation> {
        let Self { request, jvm, paused_before, tally, costs } = self;
        while let Some(running) = tally.running() {
            // An idle JVM is not paused at all.
            let mut rest = INTERVAL;
            if !running.is_empty() {
                match jvm.threads(false) {
                    Ok(dump) => {
                        count(&dump.body, &running, tally);
                        costs.push_front(dump.cost);
                        costs.truncate(RECENT);
                        let mut sorted = Vec::from(costs.clone());
                        sorted.sort_unstable();
                        rest = rest.max(sorted[(sorted.len() - 1) / 2] * REST);
                    }
                    Err(_) if by.cut_by().is_some() || !request.process.is_alive() => break,
                    Err(limitation) => return Err(limitation),
                }
            }
            if !by.wait(jittered(rest)) {
                break;
            }
        }
        let own =
            paused_before.zip(jvm.pauses()).map(|(before, after)| its_own_threads(tally, before, after));
        let profile = tally.profile(own.as_ref().map_or(&[], |own| own));
        let note = "thread dumps see a thread only at a safepoint, so the line can be the one after a tight loop \
            or the call of an inlined method";
        Ok(Chunk {
            notes: vec![note.into()],
            limitations: Vec::from_iter(hides_virtual_threads(&profile)),
            ..Chunk::of(profile)
        })
    }
}

fn count(dump: &Profile, running: &[u32], tally: &mut Tally<'_>) {
    for task in dump.tasks.iter().filter(|task| task.state == "RUNNABLE") {
        let Some(id) = tally.threads.outer_id(task.id).filter(|id| running.contains(id)) else { continue };
        let frames: Vec<&Frame> = dump.frames_of(task.stack).map(|frame| dump.frame(frame)).collect();
        if frames.first().is_some_and(|leaf| !WAITING.iter().any(|name| leaf.function.starts_with(name))) {
            tally.add(Some(id), frames.into_iter().rev().cloned());
        }
    }
}

/// The collector and the compiler have no Java frames. What monitor's commands made them do is left out.
fn its_own_threads(tally: &Tally<'_>, before: Pauses, after: Pauses) -> [(&'static str, Duration); 2] {
    let forced = after.for_collections.saturating_sub(before.for_collections);
    let dumping = after.for_dumps.saturating_sub(before.for_dumps);
    let (mut collecting, mut compiling) = (Duration::ZERO, Duration::ZERO);
    for (id, cpu) in tally.used().into_iter().filter(|(_, cpu)| !cpu.is_zero()) {
        let name = tally.threads.stat(id).unwrap_or_default().name;
        match label(&name) {
            Some(COLLECTOR) if name.starts_with("VM Thread") => {
                collecting += cpu.saturating_sub(forced + dumping)
            }
            Some(COLLECTOR) => collecting += cpu.saturating_sub(forced),
            Some(_) => compiling += cpu,
            None => {}
        }
    }
    [(COLLECTOR, collecting), (COMPILER, compiling)]
}

fn hides_virtual_threads(profile: &Profile) -> Option<Limitation> {
    let ends_at_carrier =
        |stack| profile.frames_of(stack).next().is_some_and(|leaf| &*profile.frame(leaf).function == CARRIER);
    let hidden: f64 = profile.stacks().filter(|(stack, _)| ends_at_carrier(*stack)).map(|it| it.1).sum();
    (hidden > profile.total_weight() / 10.0).then(|| {
        Limitation::new(
            Code::Unsupported,
            "its work is on virtual threads, whose frames this JVM's thread dumps leave out",
            "allow perf events, which show them",
        )
    })
}
