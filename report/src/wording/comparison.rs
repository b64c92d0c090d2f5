//! A comparison in words.

use monitor_model::{
    ComparedProfile, Comparison, FunctionChange, Measure, Movement, Outcome, counted, seconds_text,
};

pub(crate) fn outcome(comparison: &Comparison) -> String {
    let by_total = comparison.by_total.as_deref().filter(|by_total| by_total.outcome != comparison.outcome);
    let own = outcome_alone(comparison);
    by_total.map_or(own.into(), |by_total| {
        format!("{own} by rate, {} by total", outcome_alone(by_total).to_lowercase())
    })
}

fn outcome_alone(comparison: &Comparison) -> &'static str {
    match comparison.outcome {
        Outcome::Unchanged => "No change",
        Outcome::Better => "Better",
        Outcome::Worse => "Worse",
        Outcome::Mixed => "Mixed",
    }
}

pub(crate) fn movement(change: &FunctionChange) -> &'static str {
    match change.movement {
        Movement::Rose => "rose",
        Movement::Fell => "fell",
        Movement::Appeared => "new",
        Movement::Vanished => "gone",
        Movement::Displaced => "displaced",
    }
}

/// `2,871 samples in 3 s, 980 ms/s`.
pub(crate) fn side(comparison: &Comparison, side: &ComparedProfile) -> String {
    let seconds = side.seconds.map(|seconds| format!(" in {}", seconds_text(seconds))).unwrap_or_default();
    let cost = match comparison.measure {
        Measure::Share => String::new(),
        _ => format!(", {}", comparison.cost_text(side.cost)),
    };
    format!("{}{seconds}{cost}", counted(side.samples, "sample"))
}

/// How to read the table of changes.
pub(crate) fn changes_legend(comparison: &Comparison) -> String {
    let noun = comparison.kind.noun();
    let costs = match comparison.measure {
        Measure::Total if comparison.counts_samples() => "samples in total".into(),
        Measure::Total => format!("{noun} in total"),
        _ if comparison.counts_samples() => "samples per second".into(),
        Measure::PerSecond => format!("{noun} per second"),
        Measure::Amount => format!("the {noun} held"),
        Measure::Share => format!("shares of the {noun}"),
    };
    let within = counted(comparison.unchanged as u64, "function");
    if comparison.changes.is_empty() {
        return format!("Compared {costs}: {within} within noise.");
    }
    format!("Costs are {costs}. Changes are in percent of the earlier total. {within} stayed within noise.")
}
