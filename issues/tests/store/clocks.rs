//! Clocks that are wrong, or jump. In SQLite the host's clock is the store's; PostgreSQL's stays right, so there
//! each setting is also another host of a fleet.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};
use monitor_issues::{NewOccurrence, Store};
use monitor_model::IssueStatus::{Open, Resolved};
use monitor_model::Novelty::{Recurred, Regressed};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{cited, file_store, seen};

on_both_databases!(
    an_issue_follows_the_real_order_of_events,
    what_was_seen_before_the_fix_does_not_regress_after_a_jump,
    a_history_from_a_wrong_clock_is_merged_in_its_real_order,
);

const YEAR: i64 = 365 * 24;
const ERRORS: [i64; 7] = [0, 3, -3, YEAR, -YEAR, 300 * YEAR, -56 * YEAR];

thread_local! {
    static HOURS_AHEAD: Cell<i64> = const { Cell::new(0) };
}

/// The clock of this test's host.
pub(crate) fn now() -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(HOURS_AHEAD.get())
}

fn seen_now(func: &str, number: usize) -> NewOccurrence {
    NewOccurrence {
        observed_at: now(),
        evidence: cited(&format!("{func}-{number}")),
        ..seen(func, number as i64)
    }
}

fn an_issue_follows_the_real_order_of_events(store: &Store) {
    let config =
        Config { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let steps = prop::collection::vec((prop::sample::select(&ERRORS[..]), prop::bool::weighted(0.3)), 1..16);
    let case = Cell::new(0);
    let follow = |steps: Vec<(i64, bool)>| {
        let func = format!("case{}", case.replace(case.get() + 1));
        let id = store.record(seen_now(&func, 0)).unwrap().issue.id;
        let (mut count, mut is_resolved) = (1, false);
        for (error, resolves) in steps {
            HOURS_AHEAD.set(error);
            if resolves {
                is_resolved = store.set_status(&id, Resolved, now()).unwrap().issue.status == Resolved;
                continue;
            }
            let recorded = store.record(seen_now(&func, count)).unwrap();
            prop_assert_eq!(recorded.novelty, if is_resolved { Regressed } else { Recurred });
            (count, is_resolved) = (count + 1, false);

            let detail = store.show(&id, 200).unwrap();
            let messages: Vec<_> = detail.occurrences.iter().map(|one| one.message.clone()).collect();
            prop_assert_eq!(
                &messages,
                &(0..count).rev().map(|n| format!("{func} at {n}")).collect::<Vec<_>>()
            );
            prop_assert_eq!((detail.issue.status, &detail.issue.message), (Open, &messages[0]));
            prop_assert_eq!(detail.issue.last_seen, recorded.occurrence.observed_at);
            let kept = (0..count).filter(|number| store.keeps_evidence(&format!("{func}-{number}")).unwrap());
            prop_assert_eq!(kept.collect::<Vec<_>>(), [0, count - 1]);
        }
        Ok(())
    };
    TestRunner::new(config).run(&steps, follow).unwrap();
}

fn what_was_seen_before_the_fix_does_not_regress_after_a_jump(store: &Store) {
    for (before, after) in ERRORS.into_iter().flat_map(|error| [(error, error), (0, error), (error, 0)]) {
        let func = format!("{before} to {after}, {}", store.last_cursor().unwrap());
        HOURS_AHEAD.set(before);
        let id = store.record(seen_now(&func, 0)).unwrap().issue.id;
        let delayed =
            NewOccurrence { observed_at: now() - SignedDuration::from_mins(10), ..seen_now(&func, 1) };
        store.set_status(&id, Resolved, now()).unwrap();
        HOURS_AHEAD.set(after);
        let issue = store.record(delayed).unwrap().issue;
        assert_eq!((issue.status, issue.occurrence_count), (Resolved, 2), "{func}");
        assert_eq!(store.record(seen_now(&func, 2)).unwrap().novelty, Regressed, "{func}");
    }
}

fn a_history_from_a_wrong_clock_is_merged_in_its_real_order(shared: &Store) {
    let (_home, local) = file_store();
    HOURS_AHEAD.set(YEAR);
    let id = local.record(seen_now("a", 0)).unwrap().issue.id;
    local.set_status(&id, Resolved, now()).unwrap();
    HOURS_AHEAD.set(0);
    shared.merge(&local).unwrap();
    assert_eq!(shared.record(seen_now("a", 1)).unwrap().novelty, Regressed);
    assert_eq!(shared.show(&id, 9).unwrap().occurrences[0].message, "a at 1");
}

#[test]
fn a_fleet_is_dated_by_the_servers_clock() {
    let Some(store) = crate::server_store() else { return };
    for (number, error) in ERRORS.into_iter().enumerate() {
        HOURS_AHEAD.set(error);
        let began = Timestamp::now() - SignedDuration::from_micros(1);
        let observed_at = store.record(seen_now("a", number)).unwrap().occurrence.observed_at;
        assert!((began..=Timestamp::now()).contains(&observed_at), "{error}: {observed_at}");
    }
}
