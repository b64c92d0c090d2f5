//! A comparison in words.

use monitor_model::{Comparison, Measure, Movement, Outcome, ProfileKind, clip};

const NAME_LENGTH: usize = 120;
/// With fewer samples, only a large change clears the noise.
const FEW_SAMPLES: u64 = 200;
/// A move of the whole by this factor is worth a note, even if the machine could have made it.
const NOTICEABLE: f64 = 1.25;

fn cost_text(comparison: &Comparison, cost: f64) -> String {
    let text = comparison.cost_text(cost);
    match (comparison.counts_samples(), comparison.measure) {
        (true, Measure::Total) => text + " samples",
        (true, _) => text.replace("/s", " samples/s"),
        _ => text,
    }
}

pub(super) fn unsettled(by_total: &Comparison) -> String {
    format!(
        "the profiles differ in length, and do not say why. If both did the same job, give --by total: {}. \
             If both watched a program under the same load, give --by rate",
        by_total.summary
    )
}

pub(super) fn summary(comparison: &Comparison) -> String {
    let (noun, cost) = (comparison.kind.noun(), |cost| cost_text(comparison, cost));
    let Some(first) = comparison.changes.first() else {
        let (before, after) = (cost(comparison.before.cost), cost(comparison.after.cost));
        return match comparison.outcome {
            Outcome::Unchanged => format!("no function's {noun} changed by more than noise"),
            _ => format!("{noun} went from {before} to {after}, spread over many functions"),
        };
    };
    let (name, before, after) = (clip(&first.func, NAME_LENGTH), cost(first.before), cost(first.after));
    let noun = match (comparison.measure, comparison.kind) {
        (Measure::Share, _) => format!("of the {noun}"),
        (_, ProfileKind::Tasks) => noun.to_owned(),
        _ => format!("of {noun}"),
    };
    let lead = match first.movement {
        Movement::Vanished => format!("{name} is gone: it took {before} {noun}"),
        Movement::Appeared => format!("{name} is new: it takes {after} {noun}"),
        Movement::Fell => format!("{name} fell from {before} to {after} {noun}"),
        Movement::Rose | Movement::Displaced => format!("{name} rose from {before} to {after} {noun}"),
    };
    match comparison.changes.iter().skip(1).filter(|other| other.movement != Movement::Displaced).count() {
        0 => lead,
        1 => format!("{lead}, and 1 more function changed"),
        others => format!("{lead}, and {others} more functions changed"),
    }
}

pub(super) fn notes(comparison: &Comparison, whole_is_steady: bool) -> Vec<String> {
    let (sides, mut notes) = ([&comparison.before, &comparison.after], Vec::new());
    for side in sides.iter().filter(|side| side.cost == 0.0) {
        notes.push(format!("{} is idle; check that it was given the same work", side.label));
    }
    if comparison.measure == Measure::Share && whole_is_steady {
        let why = if sides.iter().all(|side| side.seconds.is_some()) {
            "the profiles count in different units"
        } else {
            "a profile does not say how long it ran"
        };
        notes.push(format!("{why}, so a change that is alike for every function cannot be seen"));
    }
    if comparison.counts_samples() {
        notes.push("costs are samples, which compare only if both were taken at one rate".into());
    }
    if comparison.changes.iter().any(|change| change.movement == Movement::Displaced) {
        notes.push(
            "displaced functions moved in step with the rest, so they are not counted as changed".into(),
        );
    } else if comparison.outcome == Outcome::Mixed && whole_is_steady {
        notes.push(
            "in a program that is always busy, one function's fall is another's rise; \
             capture both at one fixed rate of work to tell which changed"
                .into(),
        );
    }
    if comparison.outcome != Outcome::Unchanged {
        return notes;
    }
    let [before, after] = sides.map(|side| side.cost);
    if whole_is_steady && before.max(after) > NOTICEABLE * before.min(after) {
        let [before, after] = [before, after].map(|cost| cost_text(comparison, cost));
        notes.push(format!(
            "the whole went from {before} to {after} with every function alike, \
             which the load on the machine can also cause"
        ));
    }
    if sides.iter().any(|side| side.samples < FEW_SAMPLES) && comparison.measure != Measure::Amount {
        notes.push("with so few samples only a large change shows; capture for longer".into());
    }
    notes
}
