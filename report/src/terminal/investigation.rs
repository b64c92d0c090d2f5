//! The view of one run.

use jiff::SignedDuration;
use monitor_model::{Finding, Investigation, Novelty, StepStatus, Suspect, Symptom, Verdict};

use super::Terminal;
use super::page::{BAD, BOLD, DIM, GOOD, PLACE, PLAIN, Page, WARN, fit, fit_place, width_of};
use crate::wording;

/// An older run is being read again, and must not pass for the present.
const STALE: SignedDuration = SignedDuration::from_mins(10);

const MOST_PROCESSES: usize = 12;

impl Terminal {
    /// A run. Its first lines say what is wrong, where, and whether it has happened before.
    pub fn investigation(&self, run: &Investigation) -> String {
        let (mut page, finding) = (self.page(), &run.finding);
        let server = run.server.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        let pid = run.pid.map(|pid| format!("pid {pid}{server}, ")).unwrap_or_default();
        let aside = format!("{pid}{} confidence", finding.confidence.as_str());
        what_and_where(&mut page, finding.symptom, &run.service, &aside, finding.culprit.as_ref());
        package(&mut page, finding);
        let style = if run.novelty == Some(Novelty::Regressed) { WARN } else { PLAIN };
        let recurrence = wording::recurrence(run, |then| wording::day_from(&self.now, then));
        page.line(&[(PLAIN, "  "), (style, &recurrence)]);
        page.gap();
        page.paragraph(&[], PLAIN, &finding.summary);
        page.gap();
        source(&mut page, run);
        super::waits::waits(&mut page, run);
        call_path(&mut page, finding);
        wording::cause_line(run)
            .into_iter()
            .for_each(|line| page.labelled("", &[(BAD, "▶ "), (PLAIN, line)]));
        let commit = run
            .culprit_code()
            .and_then(|code| wording::last_change(code, |then| wording::ago(&self.now, then)));
        page.list("Commit", commit.as_slice());
        reasons(&mut page, finding);
        page.gap();
        let mut processes = wording::processes(run);
        if processes.len() > MOST_PROCESSES + 1 {
            let more = processes.drain(MOST_PROCESSES..).count();
            processes.push(format!("and {more} more, which --json lists"));
        }
        page.list("Runs", wording::deployment(run).as_slice());
        page.list("Service", &processes);
        page.list("Watched", wording::window(run).as_slice());
        page.list("Server", run.server.as_slice());
        if self.now.timestamp().duration_since(run.started_at) > STALE {
            let (when, ago) =
                (wording::local(&self.now, run.started_at), wording::ago(&self.now, run.started_at));
            page.field("Captured", PLAIN, &format!("{when}, {ago}"));
        }
        page.list("Touched", &run.touched);
        page.list("Bundle", run.stash.as_ref().map(|stash| stash.uri.clone()).as_slice());
        page.list("Issue", run.issue.as_ref().map(|issue| issue.id.clone()).as_slice());
        let command = run.stash.as_ref().map(|stash| format!("monitor report {} --open", stash.registry_id));
        page.list("Page", command.as_slice());
        steps(&mut page, run);
        page.finish()
    }
}

/// The first two lines of a report.
pub(super) fn what_and_where(
    page: &mut Page,
    symptom: Symptom,
    service: &str,
    aside: &str,
    culprit: Option<&Suspect>,
) {
    let style = match symptom {
        Symptom::None => GOOD,
        Symptom::Unknown => WARN,
        _ => BAD,
    };
    // A long name must not push the symptom off the line.
    let room = page.width.saturating_sub(width_of(&wording::what(symptom, "x")) + 1);
    let what = wording::what(symptom, &fit(service, room));
    let aside = Some(format!("  {aside}")).filter(|aside| 2 + width_of(&what) + aside.len() <= page.width);
    page.line(&[(style, "● "), (style, &what), (DIM, &aside.unwrap_or_default())]);
    let Some(culprit) = culprit else {
        return page.line(&[(PLAIN, "  "), (PLAIN, wording::nowhere(symptom))]);
    };
    let location = wording::location_of(culprit).unwrap_or_default();
    let (func, location) = fit_place(&culprit.func, &location, page.width - "  in  at ".len());
    let at = if location.is_empty() { "" } else { " at " };
    page.line(&[(PLAIN, "  in "), (BOLD, &func), (PLAIN, at), (PLACE.bold(), &location)]);
}

/// Under the culprit, the package in which the cost lies.
pub(super) fn package(page: &mut Page, finding: &Finding) {
    if let Some(through) = wording::through(finding) {
        page.line(&[(PLAIN, "  "), (PLAIN, &through)]);
    }
}

fn source(page: &mut Page, run: &Investigation) {
    let (lines, guilty) = (wording::source_lines(run), wording::guilty_line(run));
    let digits = lines.iter().map(|(number, ..)| number.to_string().len()).max().unwrap_or(0);
    for (number, text, weight) in lines {
        let (mark, share_style, style) = match weight {
            _ if guilty == Some(number) => ("▶", BAD, BOLD),
            Some(_) => (" ", WARN, PLAIN),
            None => (" ", PLAIN, PLAIN),
        };
        let share = format!("{mark} {:>6}  ", weight.map(wording::share).unwrap_or_default());
        page.line(&[
            (share_style, &share),
            (DIM, &format!("{number:>digits$} │")),
            (PLAIN, " "),
            (style, &text),
        ]);
    }
    page.gap();
}

pub(super) fn call_path(page: &mut Page, finding: &Finding) {
    let last = finding.call_path.len().saturating_sub(1);
    for (index, step) in finding.call_path.iter().enumerate() {
        let location = wording::location(step.file.as_deref(), step.line).unwrap_or_default();
        let (func, location) = fit_place(&step.func, &location, page.field_width() - 4);
        let (style, place) = match step.own {
            _ if index == last => (BOLD, PLACE),
            true => (PLAIN, PLACE),
            false => (DIM, DIM),
        };
        let (label, arrow) = if index == 0 { ("Calls", "  ") } else { ("", "→ ") };
        page.labelled(label, &[(DIM, arrow), (style, &func), (PLAIN, "  "), (place, &location)]);
    }
    if let Some(callee) = finding.callee.as_ref().filter(|_| !finding.call_path.is_empty()) {
        page.labelled("", &[(DIM, "→ "), (DIM, callee)]);
    }
    page.list("Cause", finding.cause.as_ref().map(ToString::to_string).as_slice());
}

/// The advice, the runners-up, the evidence, and what to do next.
pub(super) fn reasons(page: &mut Page, finding: &Finding) {
    page.gap();
    if let Some(advice) = &finding.advice {
        page.field("Trap", WARN, &advice.trap);
        page.field("Fix", PLAIN, &advice.fix);
        page.gap();
    }
    for (index, suspect) in wording::suspects(finding).enumerate() {
        let share = format!("{:>5}  ", wording::share(suspect.weight));
        let location = wording::location_of(suspect).unwrap_or_default();
        let (func, location) = fit_place(&suspect.func, &location, page.field_width() - share.len() - 2);
        let label = if index == 0 { "Suspects" } else { "" };
        page.labelled(label, &[(PLAIN, &share), (PLAIN, &func), (PLAIN, "  "), (PLACE, &location)]);
    }
    page.list("Evidence", &finding.evidence);
    page.list("Unseen", &finding.unseen);
    page.list("Next", &finding.next_actions);
}

fn steps(page: &mut Page, run: &Investigation) {
    page.gap();
    for (index, (step, limitation)) in wording::limited_steps(run).enumerate() {
        let style = match step.status {
            StepStatus::Failed => BAD,
            StepStatus::Skipped => PLAIN,
            StepStatus::Ok => WARN,
        };
        let label = if index == 0 { "Limits" } else { "" };
        page.field(label, style, &format!("{}: {}", wording::step_state(step), limitation.message));
        if !limitation.recovery.is_empty() {
            page.paragraph(&[(DIM, "          → ")], PLAIN, &limitation.recovery);
        }
    }
    page.gap();
    let (verdict, why) = wording::verdict(run);
    let style = if run.verdict == Verdict::Complete { GOOD } else { WARN.bold() };
    page.labelled("Verdict", &[(style, verdict), (PLAIN, ": "), (PLAIN, &why)]);
}
