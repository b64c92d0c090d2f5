//! An event loop that is held up by a wait, which takes no CPU.

use monitor_model::{Aspect, Code, Confidence, Frame, Measurements, Symptom, Wait};

use super::Sign;
use crate::Case;

pub(super) fn examine(measured: &Measurements, case: &Case<'_>) -> Option<Sign> {
    unresponsive(measured, case).or_else(|| held_in_script(measured, case))
}

fn blocked(headline: &str, aspect: Option<Aspect>) -> Sign {
    Sign::new(Symptom::Blocked, headline.into(), Confidence::Medium, aspect)
}

fn unresponsive(measured: &Measurements, case: &Case<'_>) -> Option<Sign> {
    let limitations = &case.observation(Aspect::Cpu)?.limitations;
    let silence = limitations.iter().find(|limitation| limitation.code == Code::Unresponsive)?;
    let mut sign = blocked("its main thread is stuck in a native call", None);
    sign.evidence.push(silence.message.clone());
    (measured.cores_busy()? < 0.05).then_some(sign)
}

/// A runtime that times its own stack counts a wait such as `Atomics.wait` as work, while the kernel sees none.
fn held_in_script(measured: &Measurements, case: &Case<'_>) -> Option<Sign> {
    let profile = case.observation(Aspect::Cpu)?.profile.as_ref()?;
    let half_the_time = 0.5 * profile.duration?.as_nanos() as f64;
    let cores = measured.cores_busy()?;
    if profile.total_weight() <= half_the_time || cores >= 0.2 {
        return None;
    }
    let in_child = profile
        .stacks()
        .filter(|(stack, _)| profile.frames_of(*stack).any(|frame| awaits_child(profile.frame(frame))));
    // Idle workers wait too, so either the main thread or the kind of call has to show it.
    let headline = if in_child.map(|(_, weight)| weight).sum::<f64>() > half_the_time {
        "its event loop spends most of its time waiting for child processes"
    } else if measured.threads.first()?.wait == Wait::Futex {
        "its main thread waits, with no timeout, for another to wake it"
    } else {
        return None;
    };
    let mut sign = blocked(headline, Some(Aspect::Cpu));
    sign.evidence.push(format!("it was inside a call for most of the window, with {cores:.2} cores busy"));
    Some(sign)
}

fn awaits_child(frame: &Frame) -> bool {
    frame.function.ends_with("Sync")
        && frame.file.as_deref().is_some_and(|file| file.ends_with(":child_process"))
}
