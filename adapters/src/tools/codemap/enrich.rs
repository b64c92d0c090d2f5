//! Adds codemap's answer to a hot spot, and takes nothing away that it cannot replace.

use monitor_model::Correlation;

use super::client::Answer;
use super::wire::{Definition, Impact};
use crate::tools::excerpt;

pub(super) fn apply(spot: &mut Correlation, answer: Answer) {
    spot.indexed = Some(true);
    match answer {
        Answer::LeftOut => note(spot, "codemap left this position out of its answer"),
        Answer::NoSymbol => {
            spot.resolution.get_or_insert_with(|| "none".to_owned());
            note(spot, "codemap has no symbol at this line");
        }
        Answer::Found { resolution, definition, impact } => {
            spot.resolution = text(resolution).or(spot.resolution.take());
            define(spot, definition);
            match impact {
                Some(impact) => count(spot, *impact),
                None => note(spot, "codemap has no impact for this symbol, so callers and tests are unknown"),
            }
        }
    }
}

/// Adds to what could not be found out about `spot`.
pub(super) fn note(spot: &mut Correlation, why: &str) {
    spot.limitation =
        Some(spot.limitation.take().map_or(why.to_owned(), |before| format!("{before}; {why}")));
}

fn define(spot: &mut Correlation, definition: Definition) {
    spot.fqn = text(definition.fqn).or(spot.fqn.take());
    spot.kind = text(definition.kind).or(spot.kind.take());
    // The two may have picked different definitions, so the ends of a range come from one of them.
    if definition.start_line.is_some() && (definition.end_line.is_some() || spot.start_line.is_none()) {
        (spot.start_line, spot.end_line) = (definition.start_line, definition.end_line);
    }
}

fn count(spot: &mut Correlation, impact: Impact) {
    spot.call_graph = text(impact.call_graph);
    spot.impact_resolution = text(impact.resolution);
    spot.impact_note = text(impact.note);
    match spot.call_graph.as_deref() {
        Some("resolved") => {}
        Some("name") => note(spot, "codemap matched callers by name, so its counts may be too high"),
        // Without a call graph, an empty list means unknown.
        Some("unresolved") => {
            return note(spot, "callers and tests are unknown until `codemap index --precise` has run");
        }
        _ => return note(spot, "codemap has no call graph here, so callers and tests are unknown"),
    }
    spot.callers = impact.direct_callers;
    spot.blast = impact.blast_radius;
    spot.tests = impact.tests;
    spot.untested = impact.untested;
    spot.score = impact.blast_radius.map(|blast| spot.weight_pct * blast as f64);
}

fn text(field: Option<String>) -> Option<String> {
    field.as_deref().map(excerpt).filter(|text| !text.is_empty())
}
