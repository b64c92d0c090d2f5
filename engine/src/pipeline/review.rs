//! The steps after the window, for a report or a comparison: they look the stores up, and change nothing.

use std::time::Duration;

use monitor_model::{Code, Limitation, Review, StepName, Window};

use super::{Capture, Outcome, close, explain, issue, stash};
use crate::{Engine, Error};

/// A capture as a report shows it, with nothing stored.
pub(crate) fn review(engine: &Engine, capture: Capture) -> Result<Review, Error> {
    let (storage, (assessed, mut report)) =
        (&engine.storage, explain(capture, &engine.voice, &Window::endless())?);
    let capture = &assessed.capture;
    report.stash = capture.stored.as_ref().map(|bundle| bundle.stash());
    let absent = |what| Limitation::new(Code::Disabled, what, "`monitor replay` stores it");
    let (recorded, unrecorded) = match storage.hurried(&Window::endless()).recorded(&capture.capture_id) {
        Ok(recorded) => (recorded, absent("this issue store has no occurrence of it")),
        Err(error) => {
            (None, Limitation::new(Code::StoreFailed, error.to_string(), "run it again to see its issue"))
        }
    };
    let steps = [
        (StepName::Stash, report.stash.as_ref().map(stash::receipt), absent("it is not in a bundle")),
        (StepName::Issue, recorded.as_ref().map(issue::receipt), unrecorded),
    ];
    for (name, receipt, otherwise) in steps {
        let skipped = || Outcome::skipped(otherwise);
        report.steps.push(
            receipt
                .map_or_else(skipped, |receipt| Outcome::ok((), receipt, None))
                .into_step(name, Duration::ZERO)
                .1,
        );
    }
    if let Some(recorded) = recorded {
        report.novelty = Some(recorded.occurrence.novelty);
        (report.issue, report.occurrence) = (Some(recorded.issue), Some(recorded.occurrence));
    }
    let report_shows_time = !report.finding.time.is_empty();
    let mut profile = assessed.profile().cloned();
    profile.iter_mut().for_each(|profile| profile.extent = assessed.extent().or(profile.extent));
    Ok(Review {
        investigation: close(report),
        profile,
        own_frames: Vec::new(),
        code: assessed.code.clone(),
        measurements: assessed.process().map(|_| assessed.subject().measurements.clone()),
        lanes: if report_shows_time { monitor_analysis::lanes(&capture.recording) } else { Vec::new() },
        history: None,
    })
}
