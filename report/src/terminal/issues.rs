//! The views of issues.

use anstyle::Style;
use monitor_model::{
    Bucket, INCIDENT_URI_PREFIX, Issue, IssueDetail, IssueHistory, IssuePage, IssueStatus, Occurrence,
    Sighting, count_text, counted, seconds_text,
};

use super::investigation::{call_path, package, reasons, what_and_where};
use super::page::{BAD, BOLD, DIM, GOOD, PLACE, PLAIN, Page, WARN};
use super::table::Grid;
use super::{Column, Terminal};
use crate::wording;

const LIST_BARS: usize = 14;
const SIGHTINGS: usize = 6;

impl Terminal {
    /// A table of issues. `histories` holds each one's history, in the same order.
    pub fn issues(&self, found: &IssuePage, histories: &[IssueHistory]) -> String {
        let mut page = self.page();
        if found.issues.is_empty() {
            page.line(&[(BOLD, "No issues found.")]);
            let next =
                "Record one with `monitor investigate PID` or `monitor replay FILE`, or drop a filter.";
            page.paragraph(&[], PLAIN, next);
            return page.finish();
        }
        let row = |(index, issue): (usize, &Issue)| {
            vec![
                issue.id.clone(),
                status(issue).1.into(),
                issue.service.clone(),
                count_text(issue.occurrence_count),
                histories.get(index).map(|seen| sparkline(&seen.buckets, LIST_BARS)).unwrap_or_default(),
                wording::ago(&self.now, issue.last_seen),
            ]
        };
        let rows: Vec<_> = found.issues.iter().enumerate().map(row).collect();
        let trend = histories.first().and_then(span).map_or("TREND".into(), |span| span.to_uppercase());
        let columns = [
            Column::whole("ISSUE"),
            Column::whole("STATUS"),
            Column::left("SERVICE"),
            Column::right("SEEN"),
            Column::whole(&trend),
            Column::right("LAST"),
        ];
        let grid = Grid::begin(&mut page, &columns, &rows);
        for (issue, row) in found.issues.iter().zip(&rows) {
            grid.row(&mut page, row, &[PLAIN, status(issue).0, PLAIN, PLAIN, PLACE]);
            page.line(&[(PLAIN, "  "), (BOLD, &issue.title)]);
        }
        page.gap();
        let shown = match found.truncated {
            true => {
                format!("{} of {}; --limit shows more.", rows.len(), counted(found.total, "issue"))
            }
            false => format!("{}.", counted(found.total, "issue")),
        };
        page.paragraph(&[], DIM, &format!("{shown} Read one with `monitor issues show ISSUE`."));
        page.finish()
    }

    /// One issue: its latest finding, where it was seen, and its occurrences.
    pub fn issue(&self, detail: &IssueDetail, history: &IssueHistory) -> String {
        let (mut page, issue) = (self.page(), &detail.issue);
        what_and_where(&mut page, issue.symptom, &issue.service, &issue.id, issue.culprit.as_ref());
        detail
            .occurrences
            .iter()
            .take(1)
            .flat_map(|latest| &latest.finding)
            .for_each(|finding| package(&mut page, finding));
        let times = wording::times_seen(issue, |then| wording::day_from(&self.now, then));
        let last = if issue.occurrence_count == 1 { "" } else { "most recently " };
        let seen = format!(", {times}, {last}{}", wording::ago(&self.now, issue.last_seen));
        page.line(&[(PLAIN, "  "), status(issue), (PLAIN, &seen)]);
        page.gap();
        page.paragraph(&[], PLAIN, &issue.message);
        page.gap();
        if let Some(finding) = detail.occurrences.first().and_then(|latest| latest.finding.as_ref()) {
            call_path(&mut page, finding);
            reasons(&mut page, finding);
        }
        page.gap();
        page.field("Issue", PLAIN, &issue.id);
        page.field("Project", PLAIN, &issue.project);
        if let Some(lease) = &detail.lease {
            let until = wording::local(&self.now, lease.expires);
            page.field(
                "Lease",
                WARN,
                &format!("held by {} ({}) until {until}", lease.holder, lease.subscription),
            );
        }
        page.list("Lease", detail.lease_error.as_ref().map(|why| format!("unknown: {why}")).as_slice());
        let resolved = issue.resolved_at.map(|then| wording::ago(&self.now, then));
        page.list("Resolved", resolved.as_slice());
        let notes = issue.notes.iter().map(|note| {
            format!("{}, {}: {}", wording::local(&self.now, note.at), note.status.as_str(), note.text)
        });
        page.list("Notes", &Vec::from_iter(notes));
        if issue.reopened_count > 0 {
            page.field("Reopened", PLAIN, &counted(issue.reopened_count, "time"));
        }
        if let Some(span) = span(history) {
            let bars = sparkline(&history.buckets, page.field_width().saturating_sub(span.len() + 2));
            page.labelled("Trend", &[(PLACE, &bars), (PLAIN, "  "), (DIM, &span)]);
        }
        page.list("Releases", sightings(&history.releases).as_slice());
        page.list("Hosts", sightings(&history.hosts).as_slice());
        page.list("Envs", sightings(&history.environments).as_slice());
        // The oldest first, so that the version that it began with leads.
        let seen = detail
            .occurrences
            .iter()
            .rev()
            .filter_map(|seen| Some((wording::package(seen.finding.as_ref()?)?, seen.observed_at)));
        let mut seen: Vec<_> = seen.collect();
        seen.dedup_by(|later, earlier| later.0 == earlier.0);
        let since =
            |(package, then): &(String, _)| format!("{package} since {}", wording::local(&self.now, *then));
        page.list("Packages", &seen.iter().map(since).collect::<Vec<_>>());
        self.occurrences(&mut page, detail);
        page.finish()
    }

    fn occurrences(&self, page: &mut Page, detail: &IssueDetail) {
        page.gap();
        let row = |seen: &Occurrence| {
            let label = |label: &Option<String>| label.clone().unwrap_or_else(|| "-".into());
            let evidence = match kept_bundle(seen) {
                Some(id) => id,
                None if seen.evidence.is_empty() => "none",
                None => "expired",
            };
            vec![
                wording::local(&self.now, seen.observed_at),
                label(&seen.release),
                label(&seen.host),
                evidence.into(),
            ]
        };
        let rows: Vec<_> = detail.occurrences.iter().map(row).collect();
        if rows.is_empty() {
            return;
        }
        let columns =
            [Column::whole("SEEN"), Column::left("RELEASE"), Column::left("HOST"), Column::whole("BUNDLE")];
        let grid = Grid::begin(page, &columns, &rows);
        rows.iter().for_each(|row| grid.row(page, row, &[]));
        if detail.occurrences_truncated {
            let older = detail.issue.occurrence_count.saturating_sub(rows.len() as u64);
            page.line(&[(DIM, &format!("and {} older", count_text(older)))]);
        }
        page.gap();
        let (style, next) = match detail.occurrences.iter().find_map(kept_bundle) {
            Some(id) => (DIM, format!("See the evidence with `monitor report {id} --format html --open`.")),
            None => {
                let had_some = detail.occurrences.iter().any(|seen| !seen.evidence.is_empty());
                let why = if had_some { "The evidence has expired" } else { "No evidence was kept" };
                (WARN, format!("{why}. Capture it again with `monitor investigate PID`."))
            }
        };
        page.paragraph(&[], style, &next);
    }
}

fn kept_bundle(seen: &Occurrence) -> Option<&str> {
    let kept = seen.evidence.iter().find(|evidence| !evidence.expired)?;
    Some(kept.uri.strip_prefix(INCIDENT_URI_PREFIX).unwrap_or(&kept.uri))
}

fn status(issue: &Issue) -> (Style, &'static str) {
    match issue.status {
        IssueStatus::Open if issue.reopened_count > 0 => (BAD, "reopened"),
        IssueStatus::Open => (WARN, "open"),
        IssueStatus::Resolved => (GOOD, "resolved"),
        IssueStatus::Ignored => (DIM, "ignored"),
        IssueStatus::Healthy => (DIM, "healthy"),
    }
}

fn span(history: &IssueHistory) -> Option<String> {
    let (first, last) = history.buckets.first().zip(history.buckets.last())?;
    Some(format!("last {}", seconds_text(last.end.duration_since(first.start).as_secs_f64())))
}

/// At most `bars` characters. A dot is none at all, so that one occurrence shows beside thousands.
fn sparkline(buckets: &[Bucket], bars: usize) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let groups = buckets.rchunks(buckets.len().div_ceil(bars.max(1)).max(1)).rev();
    let counts: Vec<f64> = groups.map(|group| group.iter().map(|bucket| bucket.count as f64).sum()).collect();
    let most = counts.iter().copied().fold(1.0, f64::max);
    counts.iter().map(|count| BARS[(8.0 * count / most).ceil() as usize]).collect()
}

fn sightings(all: &[Sighting]) -> Option<String> {
    let named = all.iter().take(SIGHTINGS).map(|seen| format!("{} ({})", seen.name, count_text(seen.count)));
    let more = (all.len() > SIGHTINGS).then(|| "and more".to_owned());
    (!all.is_empty()).then(|| named.chain(more).collect::<Vec<_>>().join(", "))
}
