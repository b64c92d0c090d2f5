//! A run in two halves: the steps up to the bundle on one machine, and the stash and the issue on another.

use monitor_evidence::NewBundle;
use monitor_model::{Investigation, StepName, Window};

use super::step::joined;
use super::{Capture, RunOptions, close, conclude, explain, stash};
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
