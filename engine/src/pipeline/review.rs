//! The steps after the window, for a report or a comparison: they look the stores up, and change nothing.

use std::time::Duration;

use monitor_model::{Code, Dossier, Limitation, StepName, Window};

use super::{Captured, Outcome, close, explain, issue, stash};
use crate::storage::Storage;

/// A capture as a report shows it, with nothing stored.
pub(crate) fn review(storage: &Storage, captured: Captured) -> Dossier {
    let (diagnosed, mut report) = explain(captured, &Window::endless());
    let captured = &diagnosed.captured;
    report.stash = captured.stored.as_ref().map(|bundle| bundle.stash());
    let absent = |what| Limitation::new(Code::Disabled, what, "`monitor replay` stores it");
    let (recorded, unrecorded) = match storage.hurried(&Window::endless()).recorded(&captured.case.capture_id)
    {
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
    Dossier {
        investigation: close(report),
        profile: diagnosed.profile().cloned(),
        own_frames: Vec::new(),
        code: captured.case.code.clone(),
        measurements: captured.case.measurements.clone(),
        history: None,
    }
}
