//! Where the time goes, the chain of processes, and the sides of a deadlock.

use monitor_model::{Investigation, Symptom, TimeShare};

use super::page::{BAD, BOLD, DIM, GOOD, PLACE, PLAIN, Page, WARN};
use crate::wording;

const BAR: usize = 20;

pub(super) fn waits(page: &mut Page, run: &Investigation) {
    for (index, share) in run.finding.time.iter().enumerate() {
        let filled = ((share.weight / 100.0 * BAR as f64).round() as usize).min(BAR);
        let style = match index {
            _ if share.what == TimeShare::RUNNING => GOOD,
            0 => BAD,
            _ => WARN,
        };
        let (weight, bar, rest) =
            (format!("{:>6} ", wording::share(share.weight)), "█".repeat(filled), "·".repeat(BAR - filled));
        page.labelled(
            if index == 0 { "Time" } else { "" },
            &[(PLAIN, &weight), (style, &bar), (DIM, &rest), (PLAIN, " "), (PLAIN, &share.what)],
        );
    }
    page.gap();
    for (index, hop) in wording::chain(run).iter().enumerate() {
        let (label, arrow) = if index == 0 { ("Chain", "  ") } else { ("", "→ ") };
        page.labelled(label, &[(DIM, arrow), (BOLD, &hop.who)]);
        let style = if hop.symptom.is_some_and(Symptom::is_fault) { PLAIN } else { DIM };
        page.paragraph(&[(DIM, &" ".repeat(page.width - page.field_width() + 4))], style, &hop.state);
    }
    page.gap();
    for (index, party) in run.finding.deadlock.iter().enumerate() {
        let location = wording::location(party.place.file.as_deref(), party.place.line).unwrap_or_default();
        let spans = [
            (BOLD, &*party.who),
            (PLAIN, " in "),
            (PLAIN, &party.place.func),
            (PLAIN, "  "),
            (PLACE, &location),
        ];
        page.labelled(if index == 0 { "Deadlock" } else { "" }, &spans);
        wording::line_of(run, party)
            .into_iter()
            .for_each(|line| page.labelled("", &[(BAD, "▶ "), (PLAIN, line)]));
        page.field("", DIM, &format!("waits for {}", party.waits_for));
    }
    page.gap();
}
