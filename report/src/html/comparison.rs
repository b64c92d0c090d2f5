//! The page of two profiles.

use maud::{Markup, html};
use monitor_model::{CodeMap, Comparison, Movement, Outcome, Profile};

use super::flame_graph::flame_graph;
use super::{list, page, place, text};
use crate::flame::{Drawing, Label, Role};
use crate::{Error, wording};

const LEGEND: [(Role, &str); 4] = [
    (Role::Rose, "costs more"),
    (Role::Fell, "costs less"),
    (Role::Displaced, "displaced"),
    (Role::Other, "within noise"),
];

/// The functions by change, and a differential flame graph of each of the two profiles that were compared.
/// It takes both, because a function that vanished has no width in the later one.
pub fn comparison_html(comparison: &Comparison, before: &Profile, after: &Profile) -> Result<String, Error> {
    let tone = match comparison.outcome {
        Outcome::Unchanged => "calm",
        Outcome::Better => "good",
        Outcome::Worse => "bad",
        Outcome::Mixed => "warn",
    };
    let sides = [("Before", &comparison.before, before), ("After", &comparison.after, after)];
    let body = html! {
        header class=(tone) {
            h1 { (wording::outcome(comparison)) }
            p.where { code { (text(&comparison.before.label)) } " → " code { (text(&comparison.after.label)) } }
            p.summary { (text(&comparison.summary)) }
        }
        section {
            h2 { "Functions by change" }
            @if !comparison.changes.is_empty() { (changes(comparison)) }
            p.note { (wording::changes_legend(comparison)) }
        }
        (list("Notes", &comparison.notes))
        @for (index, (heading, side, profile)) in sides.into_iter().enumerate() {
            @match Drawing::of(profile, labels(comparison, index, profile), heading)? {
                Some(drawing) => (flame_graph(heading, &wording::side(comparison, side), &drawing, &LEGEND)),
                None => section { h2 { (heading) } p.note { "Idle: there is nothing to draw." } },
            }
        }
    };
    Ok(page(&format!("{}: {}", wording::outcome(comparison), comparison.summary), &body))
}

fn role(movement: Movement) -> Role {
    match movement {
        Movement::Rose | Movement::Appeared => Role::Rose,
        Movement::Fell | Movement::Vanished => Role::Fell,
        Movement::Displaced => Role::Displaced,
    }
}

fn labels(comparison: &Comparison, side: usize, profile: &Profile) -> Vec<Label> {
    let mut roles = vec![Role::Other; profile.frames().len()];
    for change in &comparison.changes {
        for frame in &change.frames[side] {
            roles.get_mut(*frame).into_iter().for_each(|slot| *slot = role(change.movement));
        }
    }
    let code = CodeMap::default();
    profile.frames().iter().zip(roles).map(|(frame, role)| Label::of(frame, &code, role)).collect()
}

fn changes(comparison: &Comparison) -> Markup {
    html! {
        .scroll tabindex="0" role="region" aria-label="Functions by change" {
            table.wide.changes {
                tr { th.number { "Change" } th { "Function" } th.number { "Before" } th.number { "After" } th.number { "Movement" } }
                @for change in &comparison.changes {
                    tr class=(role(change.movement).class()) {
                        td.number.change { (format!("{:+.1}%", change.change)) }
                        td { (place(&change.func, wording::location(change.file.as_deref(), change.line))) }
                        td.number { (comparison.cost_text(change.before)) }
                        td.number { (comparison.cost_text(change.after)) }
                        td.number { (wording::movement(change)) }
                    }
                }
            }
        }
    }
}
