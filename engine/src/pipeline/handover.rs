//! A run in two halves: the steps up to the bundle on one machine, and the stash and the issue on another.

use monitor_codebase::Codebase;
use monitor_evidence::NewBundle;
use monitor_model::{Correlation, Investigation, SemanticHit, StepName, Window};

use super::bundle::{CORRELATIONS, SCREEN, SEMANTIC, document};
use super::step::joined;
use super::{Capture, RunOptions, SourceCode, add_advice, close, code_map, conclude, explain, stash};
use crate::storage::vault;
use crate::{Engine, Error};

/// The bundle of a capture, for another machine to store and record.
pub(crate) fn hand_over(
    engine: &Engine,
    capture: Capture,
    options: &RunOptions,
    run: &Window,
) -> Result<NewBundle, Error> {
    let (assessed, report) = explain(capture, &engine.voice, run)?;
    Ok(stash::new_bundle(&assessed, &report, options))
}

/// A bundle that was handed over, made again with the source and the history of a checkout on this machine. The
/// finding stays as it is, and so does its issue. What the other machine quoted is what ran, and wins.
pub(crate) fn fill_in(
    engine: &Engine,
    mut capture: Capture,
    checkout: Codebase,
    options: &RunOptions,
    run: &Window,
) -> Result<NewBundle, Error> {
    let (mut quoted, mut hits): (Vec<Correlation>, Vec<SemanticHit>) = Default::default();
    if let Some(bundle) = &capture.stored {
        quoted = document(bundle, CORRELATIONS)?.unwrap_or_default();
        hits = document(bundle, SEMANTIC)?.unwrap_or_default();
        let film = bundle.manifest().artifacts.iter().find(|file| file.name.starts_with(SCREEN));
        capture.video = film.and_then(|film| Some((film.name.clone(), bundle.file(&film.name)?.to_vec())));
    }
    let moved = capture.recording.tracks.iter().flat_map(|track| {
        let placed = code_map(track.profiles(), Some(&checkout), None).files.into_iter();
        placed.map(|(recorded, here)| (track.code.files.get(&recorded).cloned().unwrap_or(recorded), here))
    });
    let (moved, theirs) = (Some(moved.collect()), capture.steps.clone());
    capture.source = SourceCode { codebase: Some(checkout), moved, ..SourceCode::default() };
    let (assessed, mut report) = explain(capture, &engine.voice, run)?;

    let ours = report.culprit_code().cloned();
    for there in quoted.into_iter().filter(|there| !there.source.is_empty()) {
        let is_same =
            |it: &&mut Correlation| (&it.func, &it.file, it.line) == (&there.func, &there.file, there.line);
        match report.correlations.iter_mut().find(is_same) {
            Some(here) if here.source == there.source => {}
            Some(here) => *here = there,
            None => report.correlations.push(there),
        }
    }
    let kept = [
        (StepName::Correlate, report.culprit_code() != ours.as_ref()),
        (StepName::Semantic, !hits.is_empty()),
    ];
    for step in report.steps.iter_mut().filter(|step| kept.contains(&(step.step, true))) {
        *step = theirs.iter().find(|theirs| theirs.step == step.step).unwrap_or(step).clone();
    }
    if !hits.is_empty() {
        report.semantic_hits = hits;
    }
    add_advice(&assessed, &mut report);
    Ok(stash::new_bundle(&assessed, &report, options))
}

/// Stores and records a bundle that was handed over, as if its steps had run here.
pub(crate) fn take_over(
    engine: &Engine,
    capture: Capture,
    options: &RunOptions,
    run: &Window,
) -> Result<Investigation, Error> {
    // Where this fails, the stash step tries again and says why.
    let about_copy = capture.stored.clone().filter(|_| !options.no_save).and_then(|bundle| {
        let archive = engine.storage.archive().ok()?;
        vault::copy(&archive, archive.adopt(bundle).ok()?, run).1
    });
    let theirs = capture.steps.clone();
    let mut report = conclude(engine, capture, options, run)?;
    for step in &mut report.steps {
        match (step.step, theirs.iter().find(|theirs| theirs.step == step.step)) {
            // These ran where the source is. Here they only read the results.
            (StepName::Correlate | StepName::Semantic, Some(theirs)) => *step = theirs.clone(),
            (StepName::Stash, _) => {
                step.limitation = joined(step.limitation.take().into_iter().chain(about_copy.clone()))
            }
            _ => {}
        }
    }
    Ok(close(report))
}
