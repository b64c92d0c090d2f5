//! What a terminal shows.

use insta::assert_snapshot;
use jiff::SignedDuration;
use jiff::tz::TimeZone;
use monitor_model::{Investigation, IssuePage, Novelty, Precision, Review, StepStatus, Symptom, Verdict};
use monitor_report::terminal::{Column, Terminal};
use unicode_width::UnicodeWidthStr;

use crate::incident::{self, detail, fix_of, review, review_with};

fn terminal(width: usize) -> Terminal {
    Terminal { width, now: incident::now().to_zoned_datetime(TimeZone::UTC) }
}

/// Without the styles that the views use. Any other escape stays.
pub(crate) fn plain(styled: &str) -> String {
    [0, 1, 2, 31, 32, 33, 36]
        .iter()
        .fold(styled.to_owned(), |text, code| text.replace(&format!("\x1b[{code}m"), ""))
}

/// The investigation, the list, the issue and the comparison.
pub(crate) fn views(review: &Review, width: usize) -> [String; 4] {
    let (terminal, detail, history) = (terminal(width), detail(review), review.history.clone().unwrap());
    let page = IssuePage { issues: vec![detail.issue.clone()], total: 3, truncated: true };
    [
        terminal.investigation(&review.investigation),
        terminal.issues(&page, std::slice::from_ref(&history)),
        terminal.issue(&detail, &history),
        terminal.comparison(&fix_of(&detail.issue.culprit.as_ref().unwrap().func).0),
    ]
}

#[test]
fn an_ordinary_incident_reads_as_recorded() {
    for (name, view) in
        ["investigation", "issues", "issue", "comparison"].into_iter().zip(views(&review(), 80))
    {
        assert_snapshot!(name, plain(&view));
    }
}

#[test]
fn the_third_line_says_whether_it_happened_before() {
    let third_line = |novelty, count| {
        let mut run = review().investigation;
        (run.novelty, run.issue.as_mut().unwrap().occurrence_count) = (Some(novelty), count);
        plain(&terminal(80).investigation(&run)).lines().nth(2).unwrap().trim().to_owned()
    };
    assert_eq!(third_line(Novelty::New, 1), "new");
    assert_eq!(third_line(Novelty::Recurred, 22), "22nd time since Tuesday");
    assert_eq!(third_line(Novelty::Recurred, 112), "112th time since Tuesday");
    assert_eq!(third_line(Novelty::AlreadyRecorded, 1), "already recorded, seen once");
}

#[test]
fn a_run_that_saw_nothing_says_why() {
    let mut run = review().investigation;
    let finding = r#"{"symptom": "unknown", "summary": "nothing could be observed", "confidence": "low",
        "culprit": null, "suspects": [], "evidence": [], "next_actions": []}"#;
    (run.finding, run.verdict) = (serde_json::from_str(finding).unwrap(), Verdict::Partial);
    (run.issue, run.stash, run.steps[0].status) = (None, None, StepStatus::Failed);
    assert_eq!(run.finding.symptom, Symptom::Unknown);
    assert_snapshot!("unobserved", plain(&terminal(80).investigation(&run)));
}

#[test]
fn an_old_recording_without_a_service_or_lines_says_what_it_knows() {
    let mut run = review().investigation;
    run.service = Investigation::UNNAMED.into();
    run.started_at -= SignedDuration::from_hours(72);
    let culprit = run.finding.culprit.as_mut().unwrap();
    (culprit.precision, culprit.line) = (Precision::Function, Some(39));
    run.correlations[0].source.iter_mut().for_each(|line| line.weight = None);
    let view = plain(&terminal(80).investigation(&run));
    for expected in [
        "● The process is burning CPU",
        "\n   70.0%  39 │ function renderCatalog",
        "\nCaptured  2026-03-03 14:30, 3 days ago\n",
    ] {
        assert!(view.contains(expected), "{view}");
    }
}

#[test]
fn a_long_label_stays_apart_from_its_value() {
    let facts = [("Host", "web-1".into()), ("Environment", "production".into())];
    assert_eq!(plain(&terminal(80).facts(facts)), "Host      web-1\nEnvironment production\n");
}

#[test]
fn empty_states_say_what_to_do_next() {
    assert!(terminal(80).issues(&IssuePage::default(), &[]).contains("monitor investigate PID"));
    let mut expired = detail(&review());
    expired.occurrences.remove(0);
    assert!(
        terminal(80)
            .issue(&expired, &Default::default())
            .contains("The evidence has expired. Capture it again")
    );
}

#[test]
fn long_and_wide_text_fits_and_leaves_the_symptom_and_line_in_view() {
    for filler in ["x", "商品", "👩‍💻 ", "e\u{301}\t", "❤\u{fe0f}"] {
        let review = review_with(|text| format!("{text}{}", filler.repeat(90)));
        for width in [40, 80, 133] {
            let views = views(&review, width).map(|view| plain(&view));
            for line in views.iter().flat_map(|view| view.lines()) {
                assert!(line.width() <= width, "{line}");
            }
            let lines: Vec<_> = views[0].lines().collect();
            assert!(lines[0].contains("burning CPU") && lines[1].ends_with("catalog.js:42"), "{lines:?}");
        }
    }
}

#[test]
fn a_table_cuts_text_before_ids_and_numbers() {
    let columns = [Column::whole("ID"), Column::right("SIZE"), Column::left("NOTE"), Column::path("PATH")];
    let rows = [
        vec!["966c9b9d303a", "48 KiB", "商品の一覧がとても遅い", "/srv/shop/src/catalog.js"],
        vec!["7", "1 B"],
    ];
    let rows = rows.map(|row| row.into_iter().map(String::from).collect());
    assert_snapshot!("table", plain(&terminal(50).table(&columns, &rows)));
}
