//! An investigation as a tool's result: whole, or compact.

use monitor_model::{Finding, Investigation, NextStep, Novelty, SourceLine, StepStatus, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use crate::call::Call;
use crate::fit::Spare;

pub(crate) const WHOLE_BYTES: usize = 16_000;
const COMPACT_BYTES: usize = 3_000;

/// What either form can best do without.
pub(crate) const SPARES: &[Spare] = &[
    Spare::Field { of: "/occurrence", name: "finding" },
    Spare::Tail { of: "/semantic_hits", keep: 3 },
    Spare::Tail { of: "/profile/symbols", keep: 10 },
    Spare::Tail { of: "/correlations", keep: 1 },
    Spare::Tail { of: "/semantic_hits", keep: 0 },
    Spare::Tail { of: "/profile/symbols", keep: 3 },
    Spare::Tail { of: "/finding/suspects", keep: 0 },
    Spare::Head { of: "/finding/call_path" },
    Spare::Field { of: "/finding", name: "time" },
    Spare::Field { of: "/finding/waits_for/finding", name: "suspects" },
    Spare::Field { of: "/finding/waits_for/finding", name: "call_path" },
    Spare::Field { of: "/finding/waits_for/finding", name: "evidence" },
    Spare::Tail { of: "/finding/evidence", keep: 1 },
    Spare::Field { of: "/finding/waits_for", name: "finding" },
];

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Reply {
    Whole {
        investigated: bool,
        #[serde(flatten)]
        report: Box<Investigation>,
    },
    Compact(Box<Compact>),
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Compact {
    investigated: bool,
    pid: Option<u32>,
    service: String,
    finding: Finding,
    /// The guilty line, and one on either side.
    source: Vec<SourceLine>,
    next: Vec<NextStep>,
    issue_id: Option<String>,
    novelty: Option<Novelty>,
    evidence_uri: Option<String>,
    /// Why each step that failed did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<String>,
}

impl Reply {
    pub(crate) fn of(report: Investigation, is_compact: bool, call: &Call<'_>) -> Self {
        let investigated = report.verdict == Verdict::Complete;
        if !is_compact {
            return Self::Whole {
                investigated,
                report: Box::new(Investigation { next: Vec::new(), ..report }),
            };
        }
        call.bytes.set(Some(COMPACT_BYTES));
        let near = report.culprit_code().into_iter().flat_map(|code| {
            code.source.iter().filter(|quoted| code.line.is_some_and(|line| line.abs_diff(quoted.line) <= 1))
        });
        let failed = report.steps.iter().filter(|step| step.status == StepStatus::Failed);
        Self::Compact(Box::new(Compact {
            investigated,
            pid: report.pid,
            source: near.cloned().collect(),
            failures: failed.filter_map(|step| Some(step.limitation.as_ref()?.to_string())).collect(),
            service: report.service,
            finding: Finding { next_actions: Vec::new(), ..report.finding },
            next: report.next,
            issue_id: report.issue.map(|issue| issue.id),
            novelty: report.novelty,
            evidence_uri: report.stash.map(|stash| stash.uri),
        }))
    }
}
