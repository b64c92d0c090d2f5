//! Runs that found nothing, issues that are one fault after all, and deletion.

use std::time::Duration;

use monitor_issues::{EventKind, IssueQuery, Likeness, NewOccurrence, Store};
use monitor_model::{IssueStatus, Novelty, Symptom, sha256_hex};

use crate::{at, cited, seen};

on_both_databases!(
    a_healthy_run_is_in_no_list_and_no_outbox,
    an_issue_without_a_culprit_goes_into_the_one_that_names_it,
    a_likeness_joins_sightings_unless_both_were_placed,
    a_deleted_issue_is_in_no_count_and_leaves_one_bare_event,
);

fn total(store: &Store, query: IssueQuery) -> (usize, u64) {
    store.list(&query).map(|page| (page.issues.len(), page.total)).unwrap()
}

fn unblamed(second: i64) -> NewOccurrence {
    let mut new = NewOccurrence { host: Some("web-1".into()), ..seen("nobody", second) };
    new.finding.culprit = None;
    new
}

fn named(second: i64) -> NewOccurrence {
    NewOccurrence { unblamed_fingerprint: Some(sha256_hex(b"nobody")), ..seen("parse", second) }
}

fn a_healthy_run_is_in_no_list_and_no_outbox(store: &Store) {
    for (second, symptom) in [(0, Symptom::None), (1, Symptom::Unknown)] {
        let mut new = unblamed(second);
        new.finding.symptom = symptom;
        let recorded = store.record(new).unwrap();
        assert_eq!(recorded.novelty, Novelty::Healthy);
        assert!(!store.set_status(&recorded.issue.id, IssueStatus::Open, at(2)).unwrap().updated);
    }
    assert_eq!((total(store, IssueQuery::default()), store.last_cursor().unwrap()), ((0, 0), 0));
    assert_eq!(
        total(store, IssueQuery { statuses: vec![IssueStatus::Healthy], ..IssueQuery::default() }),
        (1, 1)
    );
}

fn an_issue_without_a_culprit_goes_into_the_one_that_names_it(store: &Store) {
    let old = store.record(NewOccurrence { evidence: cited("first"), ..unblamed(0) }).unwrap().issue.id;
    let issue = store.record(named(1)).unwrap().issue;
    assert_eq!((issue.occurrence_count, issue.first_seen, &issue.aliases[0]), (2, at(0), &old));
    assert_eq!(total(store, IssueQuery { host: Some("web-1".into()), ..IssueQuery::default() }), (1, 1));
    assert_eq!(store.history(&old, at(9), 1, Duration::from_secs(99)).unwrap().buckets[0].count, 2);
    assert!(store.keeps_evidence("first").unwrap());

    let again = store.record(unblamed(2)).unwrap().issue;
    assert_eq!((&again.id, &again.culprit), (&issue.id, &issue.culprit));
    store.set_status(&old, IssueStatus::Resolved, at(3)).unwrap();
    let after_the_fix = store.record(unblamed(4)).unwrap();
    assert_eq!((after_the_fix.novelty, after_the_fix.issue.id), (Novelty::New, old));
}

fn a_likeness_joins_sightings_unless_both_were_placed(store: &Store) {
    let novelty = |(project, is_placed)| {
        let likeness = Some(Likeness { hash: "alike".into(), is_placed });
        store.record(NewOccurrence { likeness, ..seen(project, 0) }).unwrap().novelty
    };
    assert_eq!(
        [("one", false), ("two", true), ("three", false), ("four", true)].map(novelty),
        [Novelty::New, Novelty::Recurred, Novelty::Recurred, Novelty::New]
    );
}

fn a_deleted_issue_is_in_no_count_and_leaves_one_bare_event(store: &Store) {
    store.record(seen("render", 0)).unwrap();
    let old = store.record(unblamed(0)).unwrap().issue.id;
    let id = store.record(NewOccurrence { evidence: cited("bundle"), ..named(1) }).unwrap().issue.id;
    assert_eq!(store.issue_and_bundles(&id).unwrap().1, ["bundle"]);
    assert_eq!(store.delete_issue(&old).unwrap().issues, [id, old]);

    assert_eq!(total(store, IssueQuery::default()), (1, 1));
    assert_eq!(total(store, IssueQuery { host: Some("web-1".into()), ..IssueQuery::default() }), (0, 0));
    assert_eq!(total(store, IssueQuery { text: Some("parse".into()), ..IssueQuery::default() }), (0, 0));
    let events = store.events_after(0, 9).unwrap();
    assert_eq!(
        events.iter().map(|event| event.kind).collect::<Vec<_>>(),
        [EventKind::Opened, EventKind::Deleted]
    );
    assert!(!format!("{events:?}").contains("parse"));
}

/// Makes the resolved issue of the version 1 fixture one that found nothing.
pub(crate) const FOUND_NOTHING: &str = r#"UPDATE issues SET record = replace(record, '"symptom":"cpu"', '"symptom":"none"') WHERE status = 'resolved'"#;

pub(crate) fn assert_migrated_to_healthy(store: &Store) {
    assert_eq!(total(store, IssueQuery::default()), (2, 2));
    let page =
        store.list(&IssueQuery { statuses: vec![IssueStatus::Healthy], ..IssueQuery::default() }).unwrap();
    let shown = store.show(&page.issues[0].id, 9).unwrap();
    assert_eq!(
        (page.total, shown.issue.status, shown.occurrences[0].novelty),
        (1, IssueStatus::Healthy, Novelty::Healthy)
    );
    assert!(store.events_after(0, 99).unwrap().iter().all(|event| event.issue.id != shown.issue.id));
}

/// Both fixtures of version 2 hold a healthy run, and an issue that took in another and was resolved with a note.
fn assert_version_2(store: &Store) {
    let issue = store.list(&IssueQuery::default()).unwrap().issues.remove(0);
    assert_eq!(
        (issue.status, issue.occurrence_count, &*issue.notes[0].text),
        (IssueStatus::Resolved, 2, "Parsed once.")
    );
    assert_eq!(store.show(&issue.aliases[0], 9).unwrap().occurrences.len(), 2);
    assert_eq!(store.issue_of_evidence("first").unwrap().unwrap().id, issue.id);
    assert_eq!(
        total(store, IssueQuery { statuses: vec![IssueStatus::Healthy], ..IssueQuery::default() }),
        (1, 1)
    );
    let again = store.record(named(99)).unwrap();
    assert_eq!((again.novelty, again.issue.notes), (Novelty::Regressed, issue.notes));
}

#[test]
fn a_file_of_version_2_opens_whole() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, include_bytes!("../fixtures/v2.db")).unwrap();
    assert_version_2(&Store::open(file.path()).unwrap());
}

#[test]
fn a_database_of_version_2_opens_whole() {
    let Some(postgres) = monitor_test_support::Postgres::shared() else { return };
    let database = postgres.new_database();
    postgres.sql(&database, include_str!("../fixtures/v2.sql"));
    assert_version_2(&Store::connect(&crate::server_at(&postgres.url(&database))).unwrap());
}

#[test]
fn notes_follow_their_issue_through_both_kinds_of_merge() {
    let [(_here, ours), (_there, theirs)] = [(); 2].map(|()| crate::file_store());
    for (store, new, note, second) in
        [(&ours, unblamed(0), "Seen.", 1), (&theirs, named(2), "Parsed once.", 3)]
    {
        let id = store.record(new).unwrap().issue.id;
        store.set_status_with_note(&id, IssueStatus::Open, Some(note), at(second)).unwrap();
    }
    let id = ours.record(named(4)).unwrap().issue.id;
    ours.merge(&theirs).unwrap();
    let notes = ours.show(&id, 1).unwrap().issue.notes;
    assert_eq!(Vec::from_iter(notes.iter().map(|note| &*note.text)), ["Seen.", "Parsed once."]);
}
