//! The log of what happened to issues.

use std::collections::BTreeSet;

use monitor_issues::EventKind::{Ignored, Opened, Recurred, Regressed, Reopened, Resolved};
use monitor_issues::{NewOccurrence, Store};
use monitor_model::IssueStatus;

use crate::{at, cited, file_store, seen};

on_both_databases!(each_change_is_one_event_and_no_change_is_none, two_stores_share_no_key_and_no_id);

fn each_change_is_one_event_and_no_change_is_none(store: &Store) {
    assert_eq!((store.events_after(0, 9).unwrap(), store.last_cursor().unwrap()), (Vec::new(), 0));
    let first = store.record(NewOccurrence { evidence: cited("one"), ..seen("a", 0) }).unwrap();
    let set = |status, second| store.set_status(&first.issue.id, status, at(second)).unwrap();
    store.record(seen("a", 0)).unwrap();
    store.record(NewOccurrence { evidence: cited("two"), ..seen("a", 1) }).unwrap();
    set(IssueStatus::Resolved, 2);
    set(IssueStatus::Resolved, 3);
    store.record(seen("a", 4)).unwrap();
    set(IssueStatus::Ignored, 5);
    set(IssueStatus::Open, 6);
    store.record(NewOccurrence { capture_id: String::new(), ..seen("a", 7) }).unwrap_err();

    let events = store.events_after(0, usize::MAX).unwrap();
    let told: Vec<_> =
        events.iter().map(|event| (event.kind, event.at, event.issue.occurrence_count)).collect();
    let expected = [
        (Opened, 0, 1),
        (Recurred, 1, 2),
        (Resolved, 2, 2),
        (Regressed, 4, 3),
        (Ignored, 5, 3),
        (Reopened, 6, 3),
    ];
    assert_eq!(told, expected.map(|(kind, second, count)| (kind, at(second), count)));
    assert_eq!((&events[0].issue, &events[0].finding), (&first.issue, &first.occurrence.finding));
    assert_eq!(events[2].evidence_uri.as_deref(), Some("monitor://incidents/two"));
    assert_eq!(events.iter().map(|event| &event.key).collect::<BTreeSet<_>>().len(), 6);

    assert_eq!(store.events_after(events[1].cursor, 2).unwrap(), events[2..4]);
    assert_eq!(store.last_cursor().unwrap(), events[5].cursor);
    assert_eq!(store.events_after(events[5].cursor, 9).unwrap(), []);
    assert_eq!(store.events_after(u64::MAX, 9).unwrap(), []);
}

fn two_stores_share_no_key_and_no_id(store: &Store) {
    let (_home, other) = file_store();
    let id = store.store_id().unwrap();
    let [ours, theirs] = [store, &other].map(|store| {
        let issue = store.record(seen("a", 0)).unwrap().issue;
        store.set_status(&issue.id, IssueStatus::Resolved, at(1)).unwrap();
        store.events_after(0, 9).unwrap().into_iter().map(|event| event.key).collect::<BTreeSet<_>>()
    });
    assert_eq!(ours.union(&theirs).count(), 4);
    assert_eq!((id.len(), &store.store_id().unwrap()), (32, &id));
    assert_ne!(other.store_id().unwrap(), id);
}
