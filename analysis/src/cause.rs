//! Where the cost lies in the library under the culprit.

use foldhash::HashMap;
use monitor_model::{Cause, CodeMap, Frame, FrameId, Profile, ProfileKind, Suspect, percent};

use crate::blame::{Ledger, Tally, function_numbers, short_name};
use crate::origin::Origin;

/// Where a path holds one of these, what follows is the same wherever the package is installed.
const INSTALLED_UNDER: &[&str] = &["/site-packages/", "/dist-packages/", "/node_modules/", "/pkg/mod/"];

/// A caller that has this share of the cost in itself runs the hot loop, and its callee is only the loop's body.
/// That holds for native code alone: a JIT's profiler charges some of a callee's time to its caller.
const RUNS_THE_LOOP: f64 = 0.1;

#[derive(Default)]
struct Function {
    weight: f64,
    /// The part of it with no function of a dependency further in.
    innermost: f64,
    /// Its distance from the culprit, times the weight.
    depth: f64,
    frames: Tally<FrameId>,
}

/// The deepest function of a dependency that is on more than half of the culprit's weight, else of the runtime's
/// library, with its frame and its origin.
pub(crate) fn cause_of(
    culprit: &Suspect,
    profile: &Profile,
    ledger: &Ledger<'_>,
    code: &CodeMap,
) -> Option<(Cause, Frame, Origin)> {
    let (numbers, mut functions, mut total) =
        (function_numbers(profile), HashMap::<u32, Function>::default(), 0.0);
    for (stack, weight) in ledger.stacks_charged_to(culprit) {
        total += weight;
        let under: Vec<FrameId> =
            profile.frames_of(stack).take_while(|id| ledger.origin(*id) != Origin::Own).collect();
        if let Some(id) = under.iter().find(|id| ledger.origin(**id) == Origin::Dependency) {
            functions.entry(numbers[id.index()]).or_default().innermost += weight;
        }
        let mut seen = foldhash::HashSet::default();
        for (height, id) in under.iter().enumerate().filter(|(_, id)| seen.insert(numbers[id.index()])) {
            let function = functions.entry(numbers[id.index()]).or_default();
            function.weight += weight;
            function.depth += weight * (under.len() - height) as f64;
            function.frames.add(*id, weight);
        }
    }
    let heavy = functions.into_values().filter(|function| function.weight > total / 2.0).filter_map(
        |mut function| {
            let (id, _) = *std::mem::take(&mut function.frames).ranked().first()?;
            Some(profile.frame(id)).filter(|frame| !frame.function.starts_with('['))?.path()?;
            Some((ledger.origin(id), function.depth / function.weight, id, function))
        },
    );
    let mut heavy: Vec<_> = heavy.collect();
    heavy.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2)));
    let deepest = heavy.pop()?;
    let runs_the_loop = |(_, _, id, caller): &mut (_, _, FrameId, Function)| {
        profile.frame(*id).module.is_some()
            && profile.kind == ProfileKind::Cpu
            && caller.innermost >= RUNS_THE_LOOP * total
    };
    let (origin, _, id, Function { weight, .. }) = heavy.pop_if(runs_the_loop).unwrap_or(deepest);
    let (frame, recorded) = (profile.frame(id), profile.frame(id).path()?);
    let package = code.packages.get(recorded);
    let within = INSTALLED_UNDER.iter().find_map(|folder| Some(recorded.rsplit_once(folder)?.1));
    let cause = Cause {
        func: short_name(frame),
        file: within.or(code.file_of(frame)).map(String::from),
        line: frame.line.or(frame.declared_line),
        weight: percent(weight, profile.total_weight()),
        package: package.map(|package| package.name.clone()),
        version: package.and_then(|package| package.version.clone()),
    };
    Some((cause, frame.clone(), origin))
}
