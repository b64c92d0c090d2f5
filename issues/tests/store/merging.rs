//! A local history, moved into another store.

use std::time::Duration;

use monitor_issues::{EventKind, IssueQuery, NewOccurrence, Store};
use monitor_model::IssueStatus::{Ignored, Open, Resolved};
use monitor_model::{IssueDetail, IssueHistory, Novelty, sha256_hex};

use crate::{at, cited, file_store, seen};

on_both_databases!(a_history_arrives_whole_and_once, statuses_that_differ_follow_the_order_of_events);

fn contents(store: &Store) -> Vec<(IssueDetail, IssueHistory)> {
    let issues = store.list(&IssueQuery { limit: 200, ..IssueQuery::default() }).unwrap().issues;
    let history = |id| store.history(id, at(999), 3, Duration::from_secs(9_999)).unwrap();
    issues.iter().map(|issue| (store.show(&issue.id, 200).unwrap(), history(&issue.id))).collect()
}

fn a_history_arrives_whole_and_once(shared: &Store) {
    let (_home, local) = file_store();
    let set = |id: &str, status, second| local.set_status(id, status, at(second)).unwrap();
    // More than one batch of occurrences, with ties in time, and more than one of issues.
    for number in 0..130 {
        let (capture_id, evidence) = (format!("capture-{number}"), cited(&format!("bundle-{number}")));
        let new =
            NewOccurrence { capture_id, evidence, host: Some("laptop".into()), ..seen("a", 50 - number / 3) };
        let id = local.record(new).unwrap().issue.id;
        set(&id, if number % 50 == 29 { Resolved } else { Open }, 60);
    }
    local.expire_evidence("bundle-7").unwrap();
    for number in 0..105 {
        let id = local.record(seen(&format!("f{number}"), number / 2)).unwrap().issue.id;
        set(&id, [Open, Resolved, Ignored][number as usize % 3], 70);
    }
    let tie = |leader, second| NewOccurrence {
        rival_fingerprints: vec![sha256_hex(b"rival")],
        ..seen(leader, second)
    };
    local.record(tie("f0", 80)).unwrap();

    let merged = shared.merge(&local).unwrap();
    assert_eq!((merged.issues, merged.occurrences, merged.already_there), (106, 236, 0));
    assert!(contents(shared) == contents(&local));
    assert_eq!(
        shared.list(&IssueQuery { statuses: vec![Resolved], ..IssueQuery::default() }).unwrap().total,
        36
    );
    let (events, local_events) = (shared.events_after(0, 999).unwrap(), local.events_after(0, 999).unwrap());
    assert_eq!(events.len(), 35);
    assert!(
        events
            .iter()
            .all(|event| event.kind == EventKind::Opened
                && local_events.iter().any(|old| old.key == event.key))
    );

    let again = shared.merge(&local).unwrap();
    assert_eq!((again.issues, again.occurrences, again.already_there), (0, 0, 236));
    assert!(contents(shared) == contents(&local));
    assert_eq!(shared.record(tie("newcomer", 90)).unwrap().issue.title, "f0");
    assert_eq!(shared.record(seen("f1", 90)).unwrap().novelty, Novelty::Regressed);
}

fn statuses_that_differ_follow_the_order_of_events(shared: &Store) {
    // Each side has one occurrence, and got its status five seconds later.
    let cases = [
        ((Open, 10), (Resolved, 20), Resolved),
        ((Open, 20), (Resolved, 10), Open),
        ((Resolved, 10), (Open, 20), Open),
        ((Resolved, 20), (Open, 10), Resolved),
        ((Resolved, 10), (Resolved, 20), Resolved),
        ((Ignored, 10), (Open, 20), Ignored),
        ((Open, 10), (Ignored, 20), Open),
    ];
    let (_home, local) = file_store();
    let add = |store: &Store, case: usize, (status, second)| {
        let id = store.record(seen(&format!("f{case}"), second)).unwrap().issue.id;
        store.set_status(&id, status, at(second + 5)).unwrap().issue.id
    };
    let ids: Vec<_> = cases
        .iter()
        .enumerate()
        .map(|(case, (ours, theirs, _))| {
            add(&local, case, *theirs);
            add(shared, case, *ours)
        })
        .collect();
    let cursor = shared.last_cursor().unwrap();
    shared.merge(&local).unwrap();
    for (case, id) in ids.iter().enumerate() {
        let issue = shared.show(id, 0).unwrap().issue;
        assert_eq!(
            (issue.status, issue.resolved_at),
            (cases[case].2, (cases[case].2 == Resolved).then(|| at(25))),
            "{case}"
        );
        assert_eq!(
            (issue.occurrence_count, issue.first_seen, issue.message),
            (2, at(10), format!("f{case} at 20"))
        );
    }
    let mut kinds: Vec<_> =
        shared.events_after(cursor, 9).unwrap().iter().map(|event| event.kind.as_str()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds, ["regressed", "resolved"]);

    shared.set_status(&ids[0], Open, at(30)).unwrap();
    shared.merge(&local).unwrap();
    assert_eq!(shared.show(&ids[0], 0).unwrap().issue.status, Open);
}
