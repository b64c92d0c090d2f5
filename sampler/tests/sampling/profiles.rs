//! Takes profiles that are large enough on a loaded machine too, and asks questions of them.

use std::time::Duration;

use monitor_host::Process;
use monitor_model::{Code, Frame, Limitation, NodeId, Window};
use monitor_sampler::{Method, Sampled};

use crate::workshop::SOURCES;

pub(crate) fn moment() -> Window {
    Window::of(Duration::from_millis(300))
}

pub(crate) fn sample(process: &Process, method: Method, window: &Window) -> Result<Sampled, Limitation> {
    method.open(process, window)?.sample(window)
}

pub(crate) fn waiting_stacks(process: &Process) -> Result<Sampled, Limitation> {
    Method::WaitingStacks.open(process, &Window::endless())?.sample(&Window::of(Duration::ZERO))
}

/// Takes ever longer windows until one is good enough to judge by.
pub(crate) fn until(
    is_enough: impl Fn(&Sampled) -> bool,
    take: impl Fn(&Window) -> Result<Sampled, Limitation>,
) -> Sampled {
    let mut attempts =
        (0..6).map(|doubling| take(&Window::of(Duration::from_millis(500 << doubling))).unwrap());
    attempts.find(is_enough).expect("no window was good enough")
}

pub(crate) fn cpu_of(process: &Process) -> Sampled {
    until(|sampled| sampled.profile.samples() >= 80, |window| sample(process, Method::PerfCpu, window))
}

/// Innermost first.
pub(crate) fn frames(sampled: &Sampled, stack: NodeId) -> Vec<&Frame> {
    sampled.profile.frames_of(stack).map(|id| sampled.profile.frame(id)).collect()
}

pub(crate) fn weight(sampled: &Sampled, wanted: impl Fn(&[&Frame]) -> bool) -> f64 {
    sampled
        .profile
        .stacks()
        .filter(|&(stack, _)| wanted(&frames(sampled, stack)))
        .map(|(_, weight)| weight)
        .sum()
}

#[track_caller]
pub(crate) fn assert_share(sampled: &Sampled, least: f64, wanted: impl Fn(&[&Frame]) -> bool) {
    let share = weight(sampled, &wanted) / sampled.profile.total_weight();
    let others = sampled.profile.stacks().filter(|&(stack, _)| !wanted(&frames(sampled, stack)));
    let heaviest = others.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(stack, _)| frames(sampled, stack));
    let shown: Vec<_> =
        heaviest.into_iter().flatten().take(12).map(|it| (&it.function, &it.file, it.line)).collect();
    assert!(share >= least, "the share is {share:.2}, and the heaviest other stack is {shown:?}");
}

/// Whether the frame is `function`, at the line that its source marks `HOT function`.
pub(crate) fn is_hot(frame: &Frame, function: &str) -> bool {
    let marks = |line: &str| {
        line.split_once("// HOT ").is_some_and(|(_, names)| names.split(' ').any(|it| it == function))
    };
    &*frame.function == function
        && SOURCES.iter().any(|(name, text)| {
            let line = text.lines().position(marks).map(|index| index as u32 + 1);
            line.is_some()
                && frame.line == line
                && frame.file.as_ref().is_some_and(|file| file.ends_with(name))
        })
}

pub(crate) fn has_hot(stack: &[&Frame], function: &str) -> bool {
    stack.iter().any(|frame| is_hot(frame, function))
}

pub(crate) fn has(stack: &[&Frame], function: &str) -> bool {
    stack.iter().any(|frame| &*frame.function == function)
}

#[track_caller]
pub(crate) fn assert_blames(sampled: &Sampled, function: &str) {
    assert_share(sampled, 0.8, |stack| has_hot(stack, function));
}

pub(crate) fn limitation(sampled: &Sampled, code: Code) -> Option<String> {
    sampled.limitations.iter().find(|limitation| limitation.code == code).map(ToString::to_string)
}
