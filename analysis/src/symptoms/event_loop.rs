//! An event loop that is held up by a wait, which takes no CPU.

use monitor_model::{Code, Confidence, Frame, Signal, Symptom, Track, Wait};

use super::Fault;
use super::blocked::is_still;
use crate::runtimes::traits_of;

pub(super) fn examine(track: &Track) -> Option<Fault> {
    unresponsive(track).or_else(|| held_in_script(track))
}

fn blocked(headline: &str, signal: Option<Signal>) -> Fault {
    Fault::new(Symptom::Blocked, headline.into(), Confidence::Medium, signal)
}

fn unresponsive(track: &Track) -> Option<Fault> {
    let silence = track
        .stream(Signal::OnCpu)?
        .limitations()
        .find(|limitation| limitation.code == Code::Unresponsive)?;
    let mut fault = blocked("its main thread is stuck in a native call", None);
    fault.evidence.push(silence.message.clone());
    (track.measurements.cores_busy()? < 0.05).then_some(fault)
}

/// A runtime that times its own stack counts a wait such as `Atomics.wait` as work, while the kernel sees none.
fn held_in_script(track: &Track) -> Option<Fault> {
    let profile = track.profile(Signal::OnCpu)?;
    let half_the_time = 0.5 * profile.duration?.as_nanos() as f64;
    let cores = track.measurements.cores_busy()?;
    if profile.total_weight() <= half_the_time || cores >= 0.2 {
        return None;
    }
    let in_child = profile
        .stacks()
        .filter(|(stack, _)| profile.frames_of(*stack).any(|frame| awaits_child(profile.frame(frame))));
    // Idle workers wait too, so either the main thread or the kind of call has to show it.
    let headline = if in_child.map(|(_, weight)| weight).sum::<f64>() > half_the_time {
        "its event loop spends most of its time waiting for child processes"
    } else if track.measurements.threads.first()?.wait == Wait::Futex {
        "its main thread waits, with no timeout, for another to wake it"
    } else if track.measurements.threads.first().is_some_and(|main| is_still(main, &track.measurements))
        && traits_of(track).is_event_loop
    {
        "its main thread is stuck in a native call"
    } else {
        return None;
    };
    let mut fault = blocked(headline, Some(Signal::OnCpu));
    fault.evidence.push(format!("it was inside a call for most of the window, with {cores:.2} cores busy"));
    Some(fault)
}

fn awaits_child(frame: &Frame) -> bool {
    frame.function.ends_with("Sync")
        && frame.file.as_deref().is_some_and(|file| file.ends_with(":child_process"))
}
