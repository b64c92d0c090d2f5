//! One fault is one issue, and two faults are two.

use monitor_issues::{Error, NewOccurrence, Store};
use monitor_model::{IssueStatus, Novelty, sha256_hex};

use crate::{at, seen, suspect};

on_both_databases!(
    a_near_tie_is_one_issue_whichever_leads,
    a_tie_between_two_issues_stays_with_its_first_leader,
    a_former_rival_that_leads_clearly_is_a_fault_of_its_own,
    fixing_the_leader_does_not_make_its_rival_a_regression,
    a_tie_that_returns_reopens_its_issue,
    a_malformed_or_colliding_fingerprint_is_refused,
);

fn tie(leader: &str, rivals: &[&str], second: i64) -> NewOccurrence {
    let mut new = seen(leader, second);
    new.rival_fingerprints = rivals.iter().map(|rival| sha256_hex(rival.as_bytes())).collect();
    new.finding.suspects = rivals.iter().map(|rival| suspect(rival, 49.0)).collect();
    new
}

fn lead(leader: &str, runner_up: &str, weight: f64, second: i64) -> NewOccurrence {
    let mut new = seen(leader, second);
    new.finding.suspects = vec![suspect(runner_up, weight)];
    new
}

fn a_near_tie_is_one_issue_whichever_leads(store: &Store) {
    let ties = [tie("a", &["b"], 0), tie("b", &["a"], 1), tie("c", &["b"], 2), lead("b", "a", 42.0, 3)];
    let issues = ties.map(|new| store.record(new).unwrap().issue);
    assert!(issues.iter().all(|issue| issue.id == issues[0].id && issue.title == "a"));
    assert_eq!((issues[3].occurrence_count, &issues[3].symbols), (4, &vec!["b".to_owned(), "a".to_owned()]));
}

fn a_tie_between_two_issues_stays_with_its_first_leader(store: &Store) {
    let [a, b] = [seen("a", 0), seen("b", 1)].map(|new| store.record(new).unwrap().issue.id);
    for new in [tie("b", &["a"], 2), tie("a", &["b"], 3), tie("c", &["a", "b"], 4), tie("c", &["b", "a"], 5)]
    {
        assert_eq!(store.record(new).unwrap().issue.id, b);
    }
    assert_eq!(store.record(seen("a", 6)).unwrap().issue.id, a);
}

fn a_former_rival_that_leads_clearly_is_a_fault_of_its_own(store: &Store) {
    store.record(tie("a", &["b"], 0)).unwrap();
    assert_eq!(store.record(lead("b", "a", 5.0, 1)).unwrap().novelty, Novelty::New);
}

fn fixing_the_leader_does_not_make_its_rival_a_regression(store: &Store) {
    let id = store.record(tie("a", &["b"], 0)).unwrap().issue.id;
    store.set_status(&id, IssueStatus::Resolved, at(1)).unwrap();
    assert_eq!(store.record(tie("b", &["c"], 2)).unwrap().novelty, Novelty::New);
}

fn a_tie_that_returns_reopens_its_issue(store: &Store) {
    let id = store.record(tie("a", &["b"], 0)).unwrap().issue.id;
    store.set_status(&id, IssueStatus::Resolved, at(1)).unwrap();
    assert_eq!(store.record(tie("b", &["a"], 2)).unwrap().novelty, Novelty::Regressed);
}

fn a_malformed_or_colliding_fingerprint_is_refused(store: &Store) {
    let with = |fingerprint: String, second| store.record(NewOccurrence { fingerprint, ..seen("a", second) });
    with(format!("{:064}", 1), 0).unwrap();
    for fingerprint in [format!("{:064}", 2), "abc".into(), "é".repeat(32)] {
        assert!(matches!(with(fingerprint, 1), Err(Error::InvalidOccurrence { .. })));
    }
}
