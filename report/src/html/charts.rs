//! Small charts. Their text is HTML, so that only the shapes stretch with the page.

use maud::{Markup, html};
use monitor_model::{Bucket, Measurements, Reading, bytes_text, count_text, seconds_text};

use crate::wording;

const MOST_POINTS: usize = 300;
/// CPU time is counted in ticks, so over less time than this a rate is mostly rounding.
const SHORTEST_STEP: f64 = 0.2;

/// CPU, memory, threads and descriptors across the window, and before it where a watcher kept them.
pub(super) fn metrics(measured: &Measurements) -> Markup {
    let all: Vec<&Reading> = measured.history.iter().chain(&measured.readings).collect();
    let (Some(first), Some(last)) = (all.first(), all.last()) else { return html! {} };
    let span = last.at_seconds - first.at_seconds;
    if span <= 0.0 {
        return html! {};
    }
    let step = (span / MOST_POINTS as f64).max(SHORTEST_STEP.min(span));
    let (mut cores, mut from) = (Vec::new(), first);
    for to in &all {
        let seconds = to.at_seconds - from.at_seconds;
        if seconds >= step {
            let busy = (to.cpu_seconds - from.cpu_seconds).max(0.0) / seconds;
            cores.extend(cores.is_empty().then_some((from.at_seconds, busy)));
            cores.push((to.at_seconds, busy));
            from = to;
        }
    }
    let series = |value: fn(&Reading) -> Option<f64>| -> Vec<(f64, f64)> {
        let thinned = all.rchunks(all.len().div_ceil(MOST_POINTS)).rev().filter_map(<[_]>::last);
        thinned.filter_map(|reading| Some((reading.at_seconds, value(reading)?))).collect()
    };
    let count = |count: f64| count_text(count as u64);
    html! {
        section {
            h2 { "Process " small { "over " (seconds_text(span)) } }
            .charts {
                (chart("CPU", &cores, |cores| format!("{cores:.2} cores")))
                (chart("Memory", &series(|it| Some(it.memory_bytes() as f64)), bytes_text))
                (chart("Threads", &series(|it| it.threads.map(f64::from)), count))
                (chart("Descriptors", &series(|it| it.descriptors.map(f64::from)), count))
            }
        }
    }
}

/// A line over an axis that starts at zero.
fn chart(name: &str, points: &[(f64, f64)], text: fn(f64) -> String) -> Markup {
    let [(start, first), .., (end, last)] = *points else { return html! {} };
    let peak = points.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    let position = |(at, value): &(f64, f64)| {
        let across = (at - start) / (end - start).max(f64::MIN_POSITIVE);
        format!("{:.1},{:.1} ", 100.0 * across, 99.0 - 90.0 * (value / peak.max(f64::MIN_POSITIVE)))
    };
    let line: String = points.iter().map(position).collect();
    let about = match points.iter().all(|(_, value)| text(*value) == text(peak)) {
        true => "steady".into(),
        false => format!("from {}, peak {}", text(first), text(peak)),
    };
    html! {
        figure {
            figcaption { (name) strong { (text(last)) } }
            svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" {
                polygon points=(format!("0,100 {line}100,100")) {}
                polyline points=(line) {}
            }
            p.note { (about) }
        }
    }
}

/// An issue's occurrences over time.
pub(super) fn timeline(buckets: &[Bucket]) -> Markup {
    let (Some(first), Some(last)) = (buckets.first(), buckets.last()) else { return html! {} };
    let most = buckets.iter().map(|bucket| bucket.count).max().unwrap_or(0).max(1);
    let total = buckets.iter().fold(0_u64, |sum, bucket| sum.saturating_add(bucket.count));
    html! {
        figure.timeline {
            figcaption { "Occurrences" strong { (count_text(total)) } }
            svg viewBox=(format!("0 0 {} 100", buckets.len())) preserveAspectRatio="none" aria-hidden="true" {
                @for (index, bucket) in buckets.iter().enumerate() {
                    @let height = 3.0 + 97.0 * bucket.count as f64 / most as f64;
                    rect.none[bucket.count == 0] x=(format!("{index}.08")) width="0.84"
                        y=(format!("{:.1}", 100.0 - height)) height=(format!("{height:.1}")) {
                        title { (count_text(bucket.count)) " up to " (wording::moment(bucket.end)) }
                    }
                }
            }
            p.note { span { (wording::moment(first.start)) } span { (wording::moment(last.end)) } }
        }
    }
}
