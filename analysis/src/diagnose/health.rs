//! The finding when there is no symptom, and how far it can be relied on.

use monitor_model::{Aspect, Code, Confidence, Symptom, bytes_text, seconds_text};

use super::{Case, Diagnosis, Live, without_culprit};

/// A window shorter than this cannot show health.
const SHORTEST_WINDOW: f64 = 0.3;

pub(super) fn nothing_found(case: &Case<'_>) -> Diagnosis {
    let aspect = case.observations.first().map_or(Aspect::Cpu, |observation| observation.aspect);
    let Some(Live { measurements: measured, .. }) = case.live else {
        let summary = "every thread of the recording waits, and none is shown to be stuck";
        return without_culprit(Symptom::None, summary.into(), Confidence::Low, aspect);
    };
    let observed =
        measured.cores_busy().zip(measured.readings.last()).filter(|_| measured.seconds() >= SHORTEST_WINDOW);
    let Some((cores, last)) = observed else {
        let summary = "nothing could be observed: the window ended before the process was measured";
        return without_culprit(Symptom::Unknown, summary.into(), Confidence::Low, aspect);
    };
    let seconds = seconds_text(measured.seconds());
    let unread = case.observation(Aspect::Stacks).filter(|stacks| stacks.provider.is_none());
    let unread =
        unread.and_then(|stacks| stacks.limitations.first()).filter(|why| why.code != Code::Unsupported);
    let stuck = if unread.is_some() { "" } else { ", no stuck thread" };
    let summary = format!("nothing wrong was seen in {seconds}: no busy CPU, no steady growth{stuck}");
    let confidence =
        if measured.seconds() >= 20.0 && unread.is_none() { Confidence::High } else { Confidence::Medium };
    let mut diagnosis = without_culprit(Symptom::None, summary, confidence, aspect);
    let counts = [(last.threads, "threads"), (last.descriptors, "descriptors")];
    let counts = counts.into_iter().filter_map(|(count, what)| Some(format!(", {} {what}", count?)));
    let resident = bytes_text(last.rss_bytes as f64);
    diagnosis
        .finding
        .evidence
        .push(format!("{cores:.2} cores busy, {resident} resident{}", counts.collect::<String>()));
    let unseen =
        unread.map(|why| format!("what its threads or tasks wait for was not seen: {}", why.message));
    diagnosis.finding.evidence.extend(unseen);
    diagnosis.finding.next_actions.push("investigate again while the slow work is running".into());
    diagnosis
}
