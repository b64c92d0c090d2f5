//! Any mix of occurrences and status changes, against a plain model.

use std::cell::Cell;

use monitor_issues::{IssueQuery, NewOccurrence, Store};
use monitor_model::IssueStatus::{self, Open, Resolved};
use monitor_model::Novelty;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{at, seen};

on_both_databases!(an_issue_follows_its_history);

#[derive(Clone, Debug)]
enum Event {
    Seen(i64),
    Set(IssueStatus, i64),
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let status = prop::sample::select(&[IssueStatus::Open, IssueStatus::Resolved, IssueStatus::Ignored][..]);
    let set = (status, 0..20i64).prop_map(|(status, second)| Event::Set(status, second));
    prop::collection::vec(prop_oneof![(0..20i64).prop_map(Event::Seen), set], 1..30)
}

fn an_issue_follows_its_history(store: &Store) {
    let config =
        Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let case = Cell::new(0);
    let follow = |events| follow(store, &format!("case{}", case.replace(case.get() + 1)), events);
    TestRunner::new(config).run(&events(), follow).unwrap();
}

/// `func` is new to the store, and names the project too.
fn follow(store: &Store, func: &str, events: Vec<Event>) -> Result<(), TestCaseError> {
    let id = store.record(NewOccurrence { project: func.into(), ..seen(func, 10) }).unwrap().issue.id;
    let (mut seconds, mut status, mut since, mut reopened) = (vec![10], Open, 0, 0);
    for event in events {
        match event {
            Event::Seen(second) => {
                let expected = if seconds.contains(&second) {
                    Novelty::AlreadyRecorded
                } else if status == Resolved && second > since {
                    (status, reopened) = (Open, reopened + 1);
                    Novelty::Regressed
                } else {
                    Novelty::Recurred
                };
                prop_assert_eq!(store.record(seen(func, second)).unwrap().novelty, expected);
                seconds.push(second);
            }
            Event::Set(next, second) => {
                prop_assert_eq!(store.set_status(&id, next, at(second)).unwrap().updated, next != status);
                if next != status {
                    reopened += u64::from(status == Resolved && next == Open);
                    (status, since) = (next, second);
                }
            }
        }
        seconds.sort_by(|a, b| b.cmp(a));
        seconds.dedup();
        let detail = store.show(&id, 200).unwrap();
        let (issue, times) = (detail.issue, seconds.iter().copied().map(at).collect::<Vec<_>>());
        prop_assert_eq!((issue.status, issue.reopened_count), (status, reopened));
        prop_assert_eq!(issue.resolved_at, (status == Resolved).then(|| at(since)));
        prop_assert_eq!((issue.last_seen, issue.first_seen), (times[0], times[times.len() - 1]));
        prop_assert_eq!(issue.occurrence_count, times.len() as u64);
        prop_assert_eq!(issue.message, format!("{func} at {}", seconds[0]));
        prop_assert_eq!(detail.occurrences.iter().map(|one| one.observed_at).collect::<Vec<_>>(), times);
        for asked in IssueStatus::ALL {
            let page = store
                .list(&IssueQuery {
                    statuses: vec![asked],
                    project: Some(func.into()),
                    ..IssueQuery::default()
                })
                .unwrap();
            let expected = u64::from(asked == status);
            prop_assert_eq!((page.total, page.issues.len() as u64), (expected, expected));
        }
    }
    Ok(())
}
