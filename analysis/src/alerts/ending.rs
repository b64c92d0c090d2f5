//! What can be said of a process that is gone.

use monitor_model::{Confidence, Reading, bytes_text, seconds_text};

use super::process::cpu_percent;
use super::{Alert, Remarks, Rule, Who};
use crate::Fault;

/// What a process's control group showed as it vanished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Killed {
    /// The group counted an OOM kill.
    InItsGroup,
    /// The group went with it, and one above it counted an OOM kill.
    InAGroupAbove,
    /// The group counted none.
    No,
    /// No counter could be read.
    Unknown,
}

/// A process that vanished between two readings.
#[derive(Clone, Copy, Debug)]
pub struct Ending<'a> {
    /// The process.
    pub who: Who<'a>,
    /// What was kept of it.
    pub readings: &'a [Reading],
    /// Whether the OOM killer was at work.
    pub killed: Killed,
    /// The symptom that it had at the end.
    pub sickness: Option<&'a Fault>,
}

impl Ending<'_> {
    /// The alert that announces it, with the cause as far as that is known.
    pub fn alert(&self) -> Alert {
        let (rule, summary, confidence, cause) = match self.killed {
            Killed::InItsGroup => (
                Rule::OomKill,
                "the OOM killer ended it",
                Confidence::High,
                "its cgroup counted an OOM kill as it vanished",
            ),
            Killed::InAGroupAbove => (
                Rule::OomKill,
                "the OOM killer probably ended it",
                Confidence::Medium,
                "its cgroup is gone, and the one above counted an OOM kill as it vanished",
            ),
            Killed::No => {
                (Rule::ProcessVanished, "it has ended", Confidence::Low, "its cgroup counted no OOM kill")
            }
            Killed::Unknown => (
                Rule::ProcessVanished,
                "it has ended",
                Confidence::Low,
                "no cgroup shows whether the OOM killer ended it",
            ),
        };
        let next_action = match rule {
            Rule::OomKill => {
                "if its memory rose to the end, investigate its successor; if not, raise the limit"
            }
            _ => "only its parent learns its exit status: see its logs, or its supervisor's",
        };
        let sickness = self.sickness.map(|sickness| format!("before that: {}", sickness.headline));
        let remarks = Remarks {
            summary: summary.into(),
            evidence: [Some(cause.into()), sickness, self.last_state()].into_iter().flatten().collect(),
            confidence,
            next_actions: vec![next_action.into()],
        };
        Alert { diagnosis: Some(remarks), ..Alert::about(self.who, rule, summary) }
    }

    fn last_state(&self) -> Option<String> {
        let [first, .., last] = self.readings else { return None };
        let [from, to] = [first, last].map(|reading| bytes_text(reading.rss_bytes as f64));
        let (seconds, cores) =
            (seconds_text(last.at_seconds - first.at_seconds), cpu_percent(first, last) / 100.0);
        Some(format!(
            "in its last {seconds} it kept {cores:.2} cores busy, and went from {from} to {to} resident"
        ))
    }
}
