//! What occurrences cite, and what may expire.

use monitor_issues::{NewOccurrence, Recorded, Store};
use monitor_model::{IssueStatus, Novelty};

use crate::{at, cited, seen};

on_both_databases!(
    an_open_issue_keeps_its_first_and_its_latest_evidence,
    a_bundle_that_two_issues_cite_is_kept_for_either,
    a_known_capture_takes_new_evidence_only_when_it_has_none_that_lives,
);

fn record(store: &Store, second: i64, tree_hash: &str) -> Recorded {
    store.record(NewOccurrence { evidence: cited(tree_hash), ..seen("parse", second) }).unwrap()
}

fn an_open_issue_keeps_its_first_and_its_latest_evidence(store: &Store) {
    let id = record(store, 2, "middle").issue.id;
    record(store, 3, "latest");
    record(store, 1, "first");
    store.record(seen("parse", 4)).unwrap();
    let expire = |tree_hash| store.expire_evidence(tree_hash).unwrap();
    let expired = || {
        let occurrences = store.show(&id, 9).unwrap().occurrences;
        occurrences.iter().flat_map(|one| &one.evidence).map(|cited| cited.expired).collect::<Vec<_>>()
    };

    assert_eq!(
        ["first", "latest", "middle", "middle", "uncited"].map(expire),
        [false, false, true, true, true]
    );
    assert_eq!(expired(), [false, true, false]);
    store.set_status(&id, IssueStatus::Resolved, at(5)).unwrap();
    assert_eq!(["first", "latest"].map(expire), [true, true]);
    assert_eq!(expired(), [true, true, true]);
    assert_eq!(store.issue_of_evidence("first").unwrap().unwrap().id, id);
    assert_eq!(store.issue_of_evidence("uncited").unwrap(), None);
}

fn a_bundle_that_two_issues_cite_is_kept_for_either(store: &Store) {
    let ids = ["parse", "render"].map(|func| {
        store.record(NewOccurrence { evidence: cited("shared"), ..seen(func, 0) }).unwrap().issue.id
    });
    store.set_status(&ids[0], IssueStatus::Ignored, at(1)).unwrap();
    assert!(!store.expire_evidence("shared").unwrap());
    store.set_status(&ids[1], IssueStatus::Ignored, at(1)).unwrap();
    assert!(store.expire_evidence("shared").unwrap());
    assert!(ids.iter().all(|id| store.show(id, 1).unwrap().occurrences[0].evidence[0].expired));
}

fn a_known_capture_takes_new_evidence_only_when_it_has_none_that_lives(store: &Store) {
    let first = store.record(seen("parse", 0)).unwrap();
    let again = record(store, 0, "one");
    assert_eq!((again.novelty, &again.issue), (Novelty::AlreadyRecorded, &first.issue));
    assert_eq!((&again.occurrence.id, &again.occurrence.evidence), (&first.occurrence.id, &cited("one")));
    assert_eq!(record(store, 0, "two"), again);

    store.set_status(&first.issue.id, IssueStatus::Resolved, at(1)).unwrap();
    assert!(store.expire_evidence("one").unwrap());
    let renewed = record(store, 0, "two");
    assert_eq!(renewed.occurrence.evidence_refs, ["monitor://incidents/two", "monitor://incidents/one"]);
    assert_eq!(renewed.occurrence.tree_hash.as_deref(), Some("two"));
    assert_eq!(store.find_capture("parse-0").unwrap(), Some(renewed));
    assert_eq!(store.find_capture("other").unwrap(), None);
}
