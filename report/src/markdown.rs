//! GitHub-flavoured Markdown, for a ticket or a CI job's summary.

use std::fmt::Write;

use monitor_model::{Comparison, Finding, Investigation, Review, bytes_text, clip, count_text, printable};

use crate::wording;

const LONGEST_TEXT: usize = 1_000;
const LONGEST_CODE: usize = 200;
const ROWS: usize = 50;

/// The finding, the source, and the proof.
pub(crate) fn markdown(review: &Review) -> String {
    let (run, finding) = (&review.investigation, &review.investigation.finding);
    let mut page = Page::default();
    page.block(&format!("## {}", text(&wording::what(finding.symptom, &run.service))));
    let place = finding.culprit.as_ref().map_or_else(
        || wording::nowhere(finding.symptom).into(),
        |culprit| place(&culprit.func, wording::location_of(culprit)),
    );
    let (recurrence, confidence) =
        (text(&wording::recurrence(run, wording::date)), finding.confidence.as_str());
    let through =
        wording::through(finding).map(|through| format!(", {}", text(&through))).unwrap_or_default();
    page.block(&format!("{place}{through} · {recurrence} · {confidence} confidence"));
    page.block(&text(&finding.summary));
    source(&mut page, run);
    let line = wording::cause_line(run).map(|line| format!(": {}", code(line))).unwrap_or_default();
    page.list("Cause", finding.cause.iter().map(|cause| format!("{}{line}", text(&cause.to_string()))));
    waits(&mut page, run);
    reasons(&mut page, finding);
    proof(&mut page, review);
    verdict(&mut page, run);
    page.0
}

/// What changed, and the functions by change.
pub fn comparison_markdown(comparison: &Comparison) -> String {
    let mut page = Page::default();
    page.block(&format!("## {}", wording::outcome(comparison)));
    page.block(&text(&comparison.summary));
    let sides = [("Before", &comparison.before), ("After", &comparison.after)];
    page.list(
        "",
        sides.map(|(name, side)| {
            format!("{name}: {}, {}", code(&side.label), wording::side(comparison, side))
        }),
    );
    let rows = comparison.changes.iter().take(ROWS).map(|change| {
        vec![
            format!("{:+.1}%", change.change),
            wording::movement(change).into(),
            comparison.cost_text(change.before),
            comparison.cost_text(change.after),
            place(&change.func, wording::location(change.file.as_deref(), change.line)).replace('|', "\\|"),
        ]
    });
    page.table("| Change | | Before | After | Function |\n|--:|---|--:|--:|---|", rows);
    page.block(&wording::changes_legend(comparison));
    page.list("Notes", comparison.notes.iter().map(|note| text(note)));
    page.0
}

fn source(page: &mut Page, run: &Investigation) {
    let (mut listing, guilty) = (String::new(), wording::guilty_line(run));
    for (number, line, weight) in wording::source_lines(run) {
        let (mark, share) = (if guilty == Some(number) { '▶' } else { ' ' }, weight.map(wording::share));
        let line =
            format!("{mark} {:>6} {number:>5} │ {}", share.unwrap_or_default(), clip(&line, LONGEST_CODE));
        let _ = writeln!(listing, "{}", printable(line.trim_end()));
    }
    if !listing.is_empty() {
        let fence = fence(&listing, 3);
        page.block(&format!("{fence}text\n{listing}{fence}"));
    }
    if let Some(change) = run.culprit_code().and_then(|code| wording::last_change(code, wording::date)) {
        page.block(&format!("**Last change:** {}", text(&change)));
    }
}

fn waits(page: &mut Page, run: &Investigation) {
    let shares = run
        .finding
        .time
        .iter()
        .map(|share| format!("{} {}", wording::share(share.weight), text(&share.what)));
    page.list("Where the time goes", shares);
    page.list(
        "Chain",
        wording::chain(run).iter().map(|hop| format!("{}: {}", code(&hop.who), text(&hop.state))),
    );
    let sides = run.finding.deadlock.iter().map(|party| {
        let at = place(&party.place.func, wording::location(party.place.file.as_deref(), party.place.line));
        let line = wording::line_of(run, party).map(|line| format!(": {}", code(line))).unwrap_or_default();
        format!("{} waits for {} in {at}{line}", text(&party.who), text(&party.waits_for))
    });
    page.list("Deadlock", sides);
}

fn reasons(page: &mut Page, finding: &Finding) {
    if let Some(advice) = &finding.advice {
        page.block(&format!(
            "> **Trap:** {}\n>\n> **Fix:** {}",
            text(&advice.trap),
            instruction(&advice.fix)
        ));
    }
    let calls =
        finding.call_path.iter().map(|it| place(&it.func, wording::location(it.file.as_deref(), it.line)));
    page.list("Call path", calls.chain(finding.callee.as_deref().map(code)));
    let suspects = wording::suspects(finding)
        .map(|it| format!("{} {}", wording::share(it.weight), place(&it.func, wording::location_of(it))));
    page.list("Other suspects", suspects);
    page.list("Evidence", finding.evidence.iter().map(|fact| text(fact)));
    page.list("Not seen", finding.unseen.iter().map(|what| text(what)));
    page.list("Next", finding.next_actions.iter().map(|action| instruction(action)));
}

fn proof(page: &mut Page, review: &Review) {
    let run = &review.investigation;
    let sightings = review.history.iter().flat_map(wording::sightings).map(|(heading, list)| {
        let named =
            list.iter().take(ROWS).map(|seen| format!("{} ({})", code(&seen.name), count_text(seen.count)));
        format!("{heading}s: {}", named.collect::<Vec<_>>().join(", "))
    });
    page.list("Processes", wording::processes(run).iter().map(|row| text(row)));
    page.list("Seen on", sightings);
    page.list("Done to the process", run.touched.iter().map(|deed| text(deed)));
    page.list("Capture", wording::facts(review).iter().map(|(name, fact)| format!("{name}: {}", code(fact))));
    let rows = run.stash.iter().flat_map(|stash| &stash.artifacts).map(|file| {
        vec![text(&file.name), bytes_text(file.size_bytes as f64), code(&file.sha256).replace('|', "\\|")]
    });
    page.table("| Artifact | Size | SHA-256 |\n|---|--:|---|", rows);
}

fn verdict(page: &mut Page, run: &Investigation) {
    let limits = wording::limited_steps(run).map(|(step, limitation)| {
        format!("**{}:** {}", wording::step_state(step), instruction(&limitation.to_string()))
    });
    page.list("Limits", limits);
    let (verdict, why) = wording::verdict(run);
    page.block(&format!("**Verdict:** {verdict}, {}", text(&why)));
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn block(&mut self, block: &str) {
        let _ = writeln!(self.0, "{}{block}", if self.0.is_empty() { "" } else { "\n" });
    }

    fn list(&mut self, heading: &str, items: impl IntoIterator<Item = String>) {
        let items: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
        if items.is_empty() {
            return;
        }
        if !heading.is_empty() {
            self.block(&format!("### {heading}"));
        }
        self.block(&items.join("\n"));
    }

    fn table(&mut self, head: &str, rows: impl Iterator<Item = Vec<String>>) {
        let rows: String = rows.map(|cells| format!("\n| {} |", cells.join(" | "))).collect();
        if !rows.is_empty() {
            self.block(&format!("{head}{rows}"));
        }
    }
}

fn place(func: &str, location: Option<String>) -> String {
    location.map_or_else(|| code(func), |location| format!("{} at {}", code(func), code(&location)))
}

/// Prose in which commands are code.
fn instruction(outside: &str) -> String {
    let pieces = wording::commands(outside.trim()).into_iter();
    pieces.map(|(piece, is_command)| if is_command { code(piece) } else { escaped(piece) }).collect()
}

/// Outside text as prose, wherever in a line it stands.
fn text(outside: &str) -> String {
    escaped(outside.trim())
}

fn escaped(outside: &str) -> String {
    let (outside, mut escaped) = (clip(outside, LONGEST_TEXT), String::new());
    let outside = printable(&outside);
    for (at, c) in outside.char_indices() {
        let ends_list_mark = || {
            outside[..at].bytes().all(|byte| byte.is_ascii_digit())
                && outside[at + 1..].chars().next().is_none_or(|next| next == ' ')
        };
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', c]),
            '-' | '+' if at == 0 => escaped.extend(['\\', c]),
            '.' | ')' if ends_list_mark() => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// Outside text as a code span.
fn code(outside: &str) -> String {
    let outside = printable(&clip(outside, LONGEST_CODE)).into_owned();
    let (fence, pad) =
        (fence(&outside, 1), if outside.contains('`') || outside.is_empty() { " " } else { "" });
    format!("{fence}{pad}{outside}{pad}{fence}")
}

/// More backticks than any run of them in `content`.
fn fence(content: &str, at_least: usize) -> String {
    "`".repeat(content.split(|c| c != '`').map(|run| run.len() + 1).fold(at_least, usize::max))
}
