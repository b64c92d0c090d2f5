//! profile: the CPU capture, and whichever others the readings call for.

use std::sync::mpsc::Receiver;
use std::time::Duration;

use monitor_adapters::{Observed, Request, Runtime};
use monitor_analysis::collector_spins;
use monitor_model::{Aspect, Code, Limitation, Receipt, count_text};

use super::CaseFile;
use super::snapshot::Cue;
use super::step::{Outcome, joined};

/// A heap needs this long to show growth, so a capture that starts late runs past the window.
const HEAP_TIME: Duration = Duration::from_millis(1800);
const STACKS_TIME: Duration = Duration::from_secs(5);

pub(super) fn observe(runtime: &Runtime, request: &Request<'_>, cues: Receiver<Cue>) -> Vec<Observed> {
    let whole = request.window;
    let for_at_least = |aspect, shortest: Duration| {
        runtime.observe(
            aspect,
            &Request { window: &whole.dependant(whole.remaining().max(shortest)), ..*request },
        )
    };
    let mut wants_stacks = runtime.hides_waits;
    let mut observed: Vec<Observed> = std::thread::scope(|scope| {
        let mut captures = vec![scope.spawn(|| runtime.observe(Aspect::Cpu, request))];
        // Tasks that are not threads cannot be counted from outside.
        if !runtime.providers(Aspect::Tasks).is_empty() {
            captures.push(scope.spawn(|| runtime.observe(Aspect::Tasks, request)));
        }
        for cue in cues {
            match cue {
                Cue::MemoryRises => captures.push(scope.spawn(|| for_at_least(Aspect::Heap, HEAP_TIME))),
                Cue::ThreadsWait => wants_stacks = true,
            }
        }
        captures
            .into_iter()
            .map(|capture| capture.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    // A heap at its limit cannot rise; it shows as a collector that never rests.
    let has_heap = observed.iter().any(|seen| seen.observation.aspect == Aspect::Heap);
    if !has_heap && collector_spins(std::slice::from_ref(&observed[0].observation)) {
        observed.push(for_at_least(Aspect::Heap, 2 * HEAP_TIME));
    }
    if wants_stacks {
        observed.push(for_at_least(Aspect::Stacks, STACKS_TIME));
    }
    observed
}

/// The profile step, judged by the aspect that the finding needs and the one that the report shows.
pub(super) fn outcome(case: &CaseFile, needed: Aspect, shown: Aspect) -> Outcome<()> {
    let sources = || [needed, shown].into_iter().filter_map(|aspect| Some(case.get(aspect)?.0));
    let limitations = sources().flat_map(|observation| observation.limitations.iter().cloned());
    // A connection that broke because the target exited is not a second fact.
    let has_exited = case.cut.as_ref().is_some_and(|cut| cut.code == Code::TargetExited);
    let limitations = limitations.filter(|why| !has_exited || why.code != Code::ProfilerFailed);
    let limitation = joined(case.cut.clone().into_iter().chain(limitations));
    if let Some((observation, seen)) = case.get(shown)
        && let Some((bytes, profile)) = seen.bytes.as_ref().zip(observation.profile.as_ref())
    {
        let produced = format!("a {} profile of {} samples", shown.as_str(), count_text(profile.samples()));
        let provider = observation.provider.as_deref().unwrap_or_default();
        return Outcome::ok((), Receipt::of(provider, produced, bytes), limitation);
    }
    let why = limitation
        .unwrap_or_else(|| Limitation::new(Code::BadCapture, "nothing was captured", "run it again"));
    let saw_it_idle = case.cut.is_none() && sources().any(|observation| observation.provider.is_some());
    if saw_it_idle { Outcome::skipped(why) } else { Outcome::failed(why) }
}
