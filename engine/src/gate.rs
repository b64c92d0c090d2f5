//! When a run fails a CI job.

use monitor_model::{Comparison, Investigation, Movement, Novelty};

use crate::Error;

/// The kinds of fault that fail the job. The default lets all pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// One that has never been seen.
    pub new: bool,
    /// One that had been resolved.
    pub regressed: bool,
}

impl Gate {
    /// Why the run fails the job, in a few lines; none if it passes. A fault that could not be recorded must not pass
    /// for a known one, so that is an error.
    pub fn reasons(self, report: &Investigation) -> Result<Vec<String>, Error> {
        if self == Self::default() {
            return Ok(Vec::new());
        }
        let failed = report.command.filter(|ending| ending.has_failed());
        let mut reasons = Vec::from_iter(failed.map(|ending| format!("the command ended with {ending}")));
        if !report.finding.symptom.is_fault() {
            return Ok(reasons);
        }
        let Some((issue, novelty)) = report.issue.as_ref().zip(report.novelty) else {
            let why = report.issue_error.clone().unwrap_or_else(|| "no occurrence was recorded".into());
            return if reasons.is_empty() { Err(Error::Ungated(why)) } else { Ok(reasons) };
        };
        // Running a job again must not turn it green.
        let debut = issue.debut.as_ref().filter(|debut| debut.is_repeated_by(&report.context));
        let what = match debut.map_or(novelty, |debut| debut.novelty) {
            Novelty::New if self.new => "is new",
            Novelty::Regressed if self.regressed => "has regressed",
            _ => return Ok(reasons),
        };
        let since = if debut.is_some() { " with this commit or run" } else { "" };
        reasons.extend([format!("{} {what}{since}", issue.id), report.finding.summary.clone()]);
        reasons.extend(report.finding.culprit.iter().map(|culprit| format!("at {culprit}")));
        reasons.push(format!("Fix it, or accept it with `monitor issues ignore {}`", issue.id));
        Ok(reasons)
    }
}

/// Why a comparison fails `--fail-above`, in a few lines; none if it passes. It is an error if that hangs on `--by`.
pub fn cost_gate(comparison: &Comparison, percent: f64) -> Result<Vec<String>, Error> {
    const FUNCTIONS_NAMED: usize = 3;
    let fails = comparison.fails_above(percent);
    if let Some(by_total) =
        comparison.by_total.as_ref().filter(|by_total| by_total.fails_above(percent) != fails)
    {
        return Err(Error::InvalidArgument(format!(
            "--fail-above cannot decide: {:.0}% was added by total, and {:.0}% by rate; give --by total if both \
             profiles are of the same job, or --by rate if both watched a program under the same load",
            by_total.regression, comparison.regression
        )));
    }
    let lead = format!(
        "the functions that became dearer add {:.0}%, which is above {percent}%",
        comparison.regression
    );
    let risen =
        comparison.changes.iter().filter(|it| matches!(it.movement, Movement::Rose | Movement::Appeared));
    let named = risen.take(FUNCTIONS_NAMED).map(|it| {
        let place = it
            .file
            .as_ref()
            .map(|file| format!(" ({file}:{})", it.line.unwrap_or_default()))
            .unwrap_or_default();
        format!(
            "{}{place}: {} to {}",
            it.func,
            comparison.cost_text(it.before),
            comparison.cost_text(it.after)
        )
    });
    Ok(if fails { [lead].into_iter().chain(named).collect() } else { Vec::new() })
}
