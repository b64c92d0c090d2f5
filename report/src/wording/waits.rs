//! The words for a wait: the chain of processes, and the sides of a deadlock.

use monitor_model::{Finding, Investigation, Party, Symptom};

/// A process on the way from the target to what it waits for in the end.
pub(crate) struct Hop {
    pub(crate) who: String,
    /// `None` for one that was not watched.
    pub(crate) symptom: Option<Symptom>,
    /// What it does.
    pub(crate) state: String,
}

/// The target and each peer after it, or nothing if it waits for no peer.
pub(crate) fn chain(run: &Investigation) -> Vec<Hop> {
    let state = |finding: &Finding| match (&finding.culprit, finding.symptom) {
        (Some(culprit), Symptom::Waiting) => format!("waits in {culprit}"),
        (None, Symptom::Waiting) => "waits".into(),
        (_, Symptom::None) => "shows no fault of its own".into(),
        _ => finding.summary.clone(),
    };
    let waits =
        std::iter::successors(run.finding.waits_for.as_ref(), |it| it.finding.as_ref()?.waits_for.as_ref());
    let peers = waits.map_while(|waits_for| {
        let (address, finding) = (
            waits_for.peer.as_ref().filter(|_| waits_for.kind == monitor_model::WaitKind::Socket)?,
            waits_for.finding.as_deref(),
        );
        let who = match (&waits_for.process, waits_for.pid) {
            (Some(name), Some(pid)) => format!("{name} (pid {pid}, {address})"),
            (Some(name), None) => format!("{name} ({address})"),
            (None, _) => address.clone(),
        };
        Some(Hop {
            who,
            symptom: finding.map(|it| it.symptom),
            state: finding.map_or("was not watched".into(), state),
        })
    });
    let who = format!("{}{}", run.service, run.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default());
    let hops: Vec<Hop> = [Hop { who, symptom: Some(run.finding.symptom), state: state(&run.finding) }]
        .into_iter()
        .chain(peers)
        .collect();
    if hops.len() > 1 { hops } else { Vec::new() }
}

/// The line at which one side of a deadlock waits, where that was quoted.
pub(crate) fn line_of<'a>(run: &'a Investigation, party: &Party) -> Option<&'a str> {
    let quoted =
        run.correlations.iter().filter(|spot| spot.file == party.place.file).flat_map(|spot| &spot.source);
    quoted.into_iter().find(|quoted| Some(quoted.line) == party.place.line).map(|quoted| quoted.text.trim())
}
