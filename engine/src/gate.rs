//! When a run fails a CI job.

use monitor_model::{Investigation, Novelty};

use crate::Error;

/// The kinds of fault that fail the job. The default lets all pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gate {
    /// One that has never been seen.
    pub new: bool,
    /// One that had been resolved.
    pub regressed: bool,
}

impl Gate {
    /// Whether the run's fault is of one of these kinds. A fault that could not be recorded must not pass for a
    /// known one, so that is an error.
    pub fn stops(self, report: &Investigation) -> Result<bool, Error> {
        if self == Self::default() || !report.finding.symptom.is_fault() {
            return Ok(false);
        }
        let why = || report.issue_error.clone().unwrap_or_else(|| "no occurrence was recorded".into());
        Ok(match report.novelty.ok_or_else(|| Error::Ungated(why()))? {
            Novelty::New => self.new,
            Novelty::Regressed => self.regressed,
            _ => false,
        })
    }
}
