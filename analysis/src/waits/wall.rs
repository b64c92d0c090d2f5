//! The waits of a wall-clock profile from a file, which has only frames to tell them by.

use monitor_model::{Confidence, NodeId, Profile, ProfileKind, Task, Track};

use super::marks::Mark;
use super::stays::Reader;
use super::{Awaited, Doing, by_marks};
use crate::libraries::is_waiting;

/// What each stack that has a weight is doing. `None` if the profile counts only time on a CPU.
pub(crate) fn doings(track: &Track, profile: &Profile) -> Option<Vec<(NodeId, f64, Doing)>> {
    let leaf = |stack| profile.frames_of(stack).next().map(|leaf| profile.frame(leaf));
    // Some profilers can count waiting threads too, and their files do not say whether they did.
    let is_asleep = |stack: NodeId| {
        leaf(stack).is_some_and(|leaf| {
            let in_file = |end: &str| leaf.file.as_deref().is_some_and(|file| file.ends_with(end));
            &*leaf.function == "runtime.gopark"
                || ["socket.py", "selectors.py", "threading.py"].into_iter().any(in_file)
        })
    };
    let asleep =
        || profile.stacks().filter(|(stack, _)| is_asleep(*stack)).map(|(_, weight)| weight).sum::<f64>();
    let is_wall = profile.kind == ProfileKind::Wall
        || (profile.kind == ProfileKind::Cpu
            && track.identity.pid == 0
            && asleep() > profile.total_weight() / 2.0);
    let reader = Reader::of(track, Some(profile).filter(|_| is_wall)?);
    let doing = |stack| {
        let (calls, around, place) = reader.read(stack);
        let is_request = around.has(Mark::Request) && place.is_some();
        let is_parked = leaf(stack).is_some_and(|leaf| is_waiting(&leaf.function)) || is_asleep(stack);
        let takes_lock = profile.frames_of(stack).any(|id| crate::runtimes::takes_lock(profile.frame(id)));
        let awaited = by_marks(if takes_lock { calls.with(Mark::Lock) } else { calls });
        let awaited = awaited.filter(|it| !calls.has(Mark::Stream) || !it.is_second_hand());
        let waits = |awaited| Doing::Waiting(awaited, Confidence::Medium);
        match awaited.or(calls.has(Mark::Stream).then_some(Awaited::Peer(None)).filter(|_| is_request)) {
            _ if calls.has(Mark::Idle) => Doing::Idle,
            // A client also parses and builds.
            Some(Awaited::Peer(_)) if !is_parked && !calls.has(Mark::Stream) => Doing::Running,
            Some(awaited @ (Awaited::Peer(_) | Awaited::Lookup | Awaited::Pool | Awaited::Lock))
                if place.is_some() =>
            {
                waits(awaited)
            }
            Some(awaited) if is_request && awaited != Awaited::Signal => waits(awaited),
            Some(_) => Doing::Idle,
            None if is_parked || calls.has(Mark::Stream) => Doing::Idle,
            None => Doing::Running,
        }
    };
    Some(profile.stacks().map(|(stack, weight)| (stack, weight, doing(stack))).collect())
}

/// What a task of a dump is doing. Java calls a thread in a native read runnable, and py-spy says only whether it runs.
pub(crate) fn doing_in_dump<'a>(track: &'a Track, dump: &'a Profile) -> impl Fn(&Task) -> Doing + 'a {
    const NATIVE_WAITS: &str = "sun.nio.ch. java.net. io.netty.channel.epoll. io.netty.channel.kqueue. java.io.FileInputStream.read \
        java.lang.ProcessHandleImpl.wait java.lang.ref. sun.nio.fs.LinuxWatchService sun.management. jdk.internal.misc.Unsafe.park";
    let reader = Reader::of(track, dump);
    move |task| {
        let (calls, around, place) = reader.read(task.stack);
        let leaf = dump.frames_of(task.stack).next().map(|leaf| dump.frame(leaf));
        let is_in_native = leaf.is_some_and(|leaf| {
            leaf.line.is_none()
                && NATIVE_WAITS.split_ascii_whitespace().any(|start| leaf.function.starts_with(start))
        });
        if ["RUNNABLE", "RUNNING", Task::UNSTATED].contains(&&*task.state) && !is_in_native {
            return Doing::Running;
        }
        let is_request = around.has(Mark::Request);
        match by_marks(calls).or((calls.has(Mark::Stream) && is_request).then_some(Awaited::Peer(None))) {
            _ if calls.has(Mark::Idle) || place.is_none() => Doing::Idle,
            Some(awaited @ (Awaited::Peer(_) | Awaited::Lookup | Awaited::Pool)) => {
                Doing::Waiting(awaited, Confidence::Medium)
            }
            Some(awaited) if is_request && awaited != Awaited::Signal => {
                Doing::Waiting(awaited, Confidence::Medium)
            }
            _ => Doing::Idle,
        }
    }
}
