//! The page of one run.

use maud::{Markup, html};
use monitor_model::{Investigation, IssueHistory, Review, bytes_text, count_text, counted};

use super::flame_graph::flame_graph;
use super::{charts, finding, instruction, list, page, text, waits};
use crate::flame::{self, Role};
use crate::{Error, wording};

const SIGHTINGS: usize = 8;

/// The finding, its flame graph, source, metrics and history, and the proof.
pub(crate) fn html(review: &Review) -> Result<String, Error> {
    let run = &review.investigation;
    let legend =
        [(Role::Culprit, "culprit"), (Role::Own, "your code"), (Role::Other, "libraries and runtime")];
    let legend = &legend[usize::from(run.finding.culprit.is_none())..];
    let (verdict, why) = wording::verdict(run);
    let body = html! {
        (finding::header(run))
        .columns { (waits::time(run)) (waits::chain(run)) (waits::deadlock(run)) }
        .columns.code { (finding::source(run)) (finding::call_path(run)) }
        (waits::timeline(run, &review.lanes))
        @if let Some((drawing, profile)) = flame::of_review(review)?.zip(review.profile.as_ref()) {
            @let samples = counted(profile.samples(), "sample");
            (flame_graph("Flame graph", &format!("{}, {samples}", profile.kind.noun()), &drawing, legend))
        }
        .columns { (finding::reasons(&run.finding)) }
        @if let Some(measurements) = &review.measurements { (charts::metrics(measurements)) }
        @if let Some(history) = &review.history { (self::history(history)) }
        .columns { (list("Processes", &wording::processes(run))) (limits(run)) (list("Done to the process", &run.touched)) }
        (proof(review))
        footer { "Verdict: " strong { (verdict) } ", " (text(&why)) "." }
    };
    Ok(page(&wording::what(run.finding.symptom, &run.service), &body))
}

fn history(history: &IssueHistory) -> Markup {
    html! {
        section {
            h2 { "History" }
            (charts::timeline(&history.buckets))
            .columns.sightings {
                @for (heading, list) in wording::sightings(history) {
                    table {
                        tr { th { (heading) } th.number { "Times" } th.number { "Last seen" } }
                        @for seen in list.iter().take(SIGHTINGS) {
                            tr {
                                td { (text(&seen.name)) }
                                td.number { (count_text(seen.count)) }
                                td.number { (wording::date(seen.last_seen)) }
                            }
                        }
                        @if list.len() > SIGHTINGS { tr { td.note colspan="3" { "and more" } } }
                    }
                }
            }
        }
    }
}

fn limits(run: &Investigation) -> Markup {
    html! {
        @if wording::limited_steps(run).next().is_some() {
            section {
                h2 { "Limits" }
                ul {
                    @for (step, limitation) in wording::limited_steps(run) {
                        li {
                            strong { (wording::step_state(step)) ": " } (text(&limitation.message))
                            p.note { (instruction(&limitation.recovery)) }
                        }
                    }
                }
            }
        }
    }
}

fn proof(review: &Review) -> Markup {
    html! {
        section {
            h2 { "Proof" }
            dl { @for (name, fact) in wording::facts(review) { div { dt { (name) } dd { (text(&fact)) } } } }
            @if let Some(stash) = &review.investigation.stash {
                .scroll tabindex="0" role="region" aria-label="Artifacts" {
                    table.wide {
                        tr { th { "Artifact" } th.number { "Size" } th { "Check" } th { "SHA-256" } }
                        @for file in &stash.artifacts {
                            tr {
                                td { (text(&file.name)) }
                                td.number { (bytes_text(file.size_bytes as f64)) }
                                @if file.verified { td.good { "verified" } } @else { td.warn { "not verified" } }
                                td { code { (text(&file.sha256)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
