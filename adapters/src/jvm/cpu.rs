//! A CPU profile from thread dumps.

use std::collections::VecDeque;
use std::time::Duration;

use monitor_model::{Code, Frame, Limitation, Profile};

use super::attach::{Jvm, Pauses};
use crate::runtime::tally::{Tally, jittered};
use crate::runtime::{Capture, Request};

const INTERVAL: Duration = Duration::from_millis(15);
/// The pause after a dump is at least this many times its cost, which keeps dumps under 3% of the time.
const REST: u32 = 34;
/// The cost is the least of this many dumps': the others also waited for a CPU, or for a collection.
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
/// How the kernel's names of the collectors' threads start.
const COLLECTORS: &[&str] =
    &["GC Thread", "G1 ", "ParGC", "ZWorker", "ZDriver", "XWorker", "XDriver", "Shenandoah", "CMS "];

pub(super) fn profile(request: &Request<'_>) -> Result<Capture, Limitation> {
    let jvm = Jvm::attach(request, "samples its threads and names the Java line")?;
    let paused_before = jvm.pauses();
    let mut tally = Tally::start(request.process);
    let (mut costs, mut limitations) = (VecDeque::new(), Vec::new());
    while let Some(running) = tally.running() {
        // An idle JVM is not paused at all.
        let mut rest = INTERVAL;
        if !running.is_empty() {
            match jvm.threads(false) {
                Ok(dump) => {
                    count(&dump.body, &running, &mut tally);
                    costs.push_front(dump.cost);
                    costs.truncate(RECENT);
                    rest = rest.max(costs.iter().min().map_or(Duration::ZERO, |least| *least * REST));
                }
                Err(_) if request.window.cut_by().is_some() || !request.process.is_alive() => break,
                Err(limitation) if costs.is_empty() => return Err(limitation),
                Err(limitation) => {
                    limitations.push(limitation);
                    break;
                }
            }
        }
        if !request.window.wait(jittered(rest)) {
            break;
        }
    }
    if let Some((before, after)) = paused_before.zip(jvm.pauses()) {
        add_its_own_threads(&mut tally, before, after);
    }
    let profile = tally.finish();
    limitations.extend(hides_virtual_threads(&profile));
    let note = "thread dumps see a thread only at a safepoint, so the line can be the one after a tight loop \
                or the call of an inlined method";
    Ok(Capture { notes: vec![note.into()], limitations, ..Capture::of(&profile) })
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
fn add_its_own_threads(tally: &mut Tally<'_>, before: Pauses, after: Pauses) {
    let forced = after.for_collections.saturating_sub(before.for_collections);
    let dumping = after.for_dumps.saturating_sub(before.for_dumps);
    let (mut collecting, mut compiling) = (Duration::ZERO, Duration::ZERO);
    for (id, clock) in tally.used().0.into_iter().filter(|(_, clock)| !clock.cpu.is_zero()) {
        let name = tally.threads.read(id, "comm").unwrap_or_default();
        // The serial collector runs on the VM thread.
        if name.starts_with("VM Thread") {
            collecting += clock.cpu.saturating_sub(forced + dumping);
        } else if COLLECTORS.iter().any(|start| name.starts_with(start)) {
            collecting += clock.cpu.saturating_sub(forced);
        } else if name.contains(" CompilerThre") {
            compiling += clock.cpu;
        }
    }
    tally.add_measured("(garbage collector)", collecting);
    tally.add_measured("(compiler)", compiling);
}

fn hides_virtual_threads(profile: &Profile) -> Option<Limitation> {
    let ends_at_carrier =
        |stack| profile.frames_of(stack).next().is_some_and(|leaf| &*profile.frame(leaf).function == CARRIER);
    let hidden: f64 = profile.stacks().filter(|(stack, _)| ends_at_carrier(*stack)).map(|it| it.1).sum();
    (hidden > profile.total_weight() / 10.0).then(|| {
        Limitation::new(
            Code::Unsupported,
            "its work is on virtual threads, whose frames this JVM's thread dumps leave out",
            "run it on JDK 25 or later, or record it with JFR",
        )
    })
}
