//! The parts of a page that say what is wrong, and where.

use maud::{Markup, html};
use monitor_model::{Finding, Investigation, Novelty, Symptom, clip};

use super::{instruction, list, place, text};
use crate::wording;

const LONGEST_LINE: usize = 300;

pub(super) fn header(run: &Investigation) -> Markup {
    let finding = &run.finding;
    let tone = match finding.symptom {
        Symptom::None => "good",
        Symptom::Unknown => "warn",
        _ => "bad",
    };
    html! {
        header class=(tone) {
            h1 { (text(&wording::what(finding.symptom, &run.service))) }
            p.where {
                @match &finding.culprit {
                    Some(culprit) => (place(&culprit.func, wording::location_of(culprit))),
                    None => (wording::nowhere(finding.symptom)),
                }
            }
            @if let Some(through) = wording::through(finding) { p { (text(&through)) } }
            p.badges {
                span.warn[run.novelty == Some(Novelty::Regressed)] {
                    (text(&wording::recurrence(run, wording::date)))
                }
                span { (finding.confidence.as_str()) " confidence" }
                span { (wording::moment(run.started_at)) }
            }
            p.summary { (text(&finding.summary)) }
        }
        @if let Some(advice) = &finding.advice {
            aside.advice {
                p { strong { "Trap" } span { (text(&advice.trap)) } }
                p { strong { "Fix" } span { (instruction(&advice.fix)) } }
            }
        }
    }
}

pub(super) fn source(run: &Investigation) -> Markup {
    let Some(code) = run.culprit_code() else { return html! {} };
    let (lines, guilty) = (wording::source_lines(run), wording::guilty_line(run));
    let change = wording::last_change(code, wording::date);
    html! {
        @if !lines.is_empty() || change.is_some() {
            section {
                h2 { "Source " code { (text(code.file.as_deref().unwrap_or_default())) } }
                .scroll tabindex="0" role="region" aria-label="Source" {
                    table.source {
                        @for (number, line, weight) in lines {
                            tr.hot[weight.is_some()].guilty[guilty == Some(number)] {
                                td.share { (weight.map(wording::share).unwrap_or_default()) }
                                th scope="row" { (number) }
                                td { (text(&clip(&line, LONGEST_LINE))) }
                            }
                        }
                    }
                }
                @if let Some(change) = change { p.note { "Last change: " (text(&change)) } }
            }
        }
    }
}

pub(super) fn call_path(run: &Investigation) -> Markup {
    let finding = &run.finding;
    html! {
        @if !finding.call_path.is_empty() {
            section {
                h2 { "Call path" }
                ol.calls {
                    @for (index, step) in finding.call_path.iter().enumerate() {
                        li.own[step.own].culprit[index + 1 == finding.call_path.len()] {
                            (place(&step.func, wording::location(step.file.as_deref(), step.line)))
                        }
                    }
                    @if let Some(callee) = &finding.callee { li { (place(callee, None)) } }
                }
                @if let Some(cause) = &finding.cause { p.note { "Cause: " (text(&cause.to_string())) } }
                @if let Some(line) = wording::cause_line(run) { p { code { (text(&clip(line, LONGEST_LINE))) } } }
            }
        }
    }
}

pub(super) fn reasons(finding: &Finding) -> Markup {
    html! {
        (list("Evidence", &finding.evidence))
        (list("Not seen", &finding.unseen))
        (list("Next", &finding.next_actions))
        @if wording::suspects(finding).next().is_some() {
            section {
                h2 { "Other suspects" }
                ul {
                    @for suspect in wording::suspects(finding) {
                        li { (wording::share(suspect.weight)) " " (place(&suspect.func, wording::location_of(suspect))) }
                    }
                }
            }
        }
    }
}
