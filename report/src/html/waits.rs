//! Where the time goes, the chain of processes, a timeline of workers, and the sides of a deadlock.

use maud::{Markup, html};
use monitor_model::{Investigation, Lane, Symptom, TimeShare, seconds_text};

use super::{place, text};
use crate::wording;

/// The class of a part of the time: the largest wait stands out, and the next two have a colour each.
fn class(time: &[TimeShare], what: &str) -> &'static str {
    match time.iter().filter(|share| share.what != TimeShare::RUNNING).position(|share| share.what == what) {
        _ if what == TimeShare::RUNNING => "running",
        Some(0) => "culprit",
        Some(1) => "own",
        Some(2) => "match",
        _ => "displaced",
    }
}

pub(super) fn time(run: &Investigation) -> Markup {
    let time = &run.finding.time;
    html! {
        @if !time.is_empty() {
            section {
                h2 { "Where the time goes " small { "of requests and jobs, without idling" } }
                .bars {
                    @for share in time {
                        span { (text(&share.what)) }
                        svg class=(class(time, &share.what)) viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                            rect width=(format!("{:.1}", share.weight.clamp(0.0, 100.0))) height="1" {}
                        }
                        strong.number { (wording::share(share.weight)) }
                    }
                }
            }
        }
    }
}

pub(super) fn chain(run: &Investigation) -> Markup {
    let hops = wording::chain(run);
    html! {
        @if !hops.is_empty() {
            section {
                h2 { "Chain" }
                ol.calls {
                    @for hop in &hops {
                        @let waits = hop.symptom == Some(Symptom::Waiting);
                        li.own[waits].culprit[!waits && hop.symptom.is_some_and(Symptom::is_fault)] {
                            strong { (text(&hop.who)) } p.note { (text(&hop.state)) }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn deadlock(run: &Investigation) -> Markup {
    html! {
        @for party in &run.finding.deadlock {
            section {
                h2 { (text(&party.who)) }
                p { (place(&party.place.func, wording::location(party.place.file.as_deref(), party.place.line))) }
                @if let Some((line, number)) = wording::line_of(run, party).zip(party.place.line) {
                    table.source.side { tr.guilty { th scope="row" { (number) } td { (text(line)) } } }
                }
                p.note { "waits for " (text(&party.waits_for)) }
            }
        }
    }
}

pub(super) fn timeline(run: &Investigation, lanes: &[Lane]) -> Markup {
    let ends = lanes.iter().flat_map(|lane| &lane.stretches).flat_map(|stretch| stretch.seconds);
    let (start, end) = ends.fold((f64::MAX, 0.0_f64), |(start, end), at| (start.min(at), end.max(at)));
    let (time, across) =
        (&run.finding.time, |seconds: f64| format!("{:.2}", 100.0 * seconds / (end - start)));
    html! {
        @if end > start {
            section {
                h2 { "Workers " small { "the busiest, over " (seconds_text(end - start)) } }
                .toolbar {
                    ul.legend {
                        @for share in time { li class=(class(time, &share.what)) { (text(&share.what)) } }
                        li.filler { "idle" }
                    }
                }
                .bars.lanes {
                    @for lane in lanes {
                        span { (text(&lane.name)) }
                        svg viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
                            @for stretch in &lane.stretches {
                                @let [from, until] = stretch.seconds;
                                rect class=(class(time, &stretch.what)) x=(across(from - start)) width=(across(until - from)) height="1" {}
                            }
                        }
                    }
                }
            }
        }
    }
}
