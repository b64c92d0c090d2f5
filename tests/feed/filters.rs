//! What filters let through.

use monitor_feed::Feed;
use proptest::prelude::*;
use proptest::sample::subsequence;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

use crate::scene::{number, refused, seqs, text};
use crate::server::Server;

#[test]
fn each_key_selects_what_it_should() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let a = monitor.publish(json!({
    "subject": "Disk", "time": "2026-01-01T00:00:00Z", "tags": {"env": ["prod", "eu"]}, "actor": "probe:a",
}));
    let b = monitor.publish(json!({
    "type": "test.b", "time": "2026-01-02T00:00:00Z", "tags": {"env": "dev", "n": 7}, "data": {"m": "Überlauf"},
}));
    for (query, expected) in [
        ("subjects=Disk,other", vec![a]),
        ("actors=probe:a&actors=agent:owner", vec![a, b]),
        ("tiers=unverified", vec![b]),
        ("origins=probe&tiers=unverified", vec![]),
        ("horizons=day", vec![]),
        (&format!("sources=monitor:{}", monitor.id), vec![a, b]),
        (&format!("sources={}", monitor.id), vec![]),
        ("%23env=eu", vec![a]),
        ("%23env=dev&%23n=7", vec![b]),
        ("since=2026-01-02T00:00:00Z", vec![b]),
        ("until=2026-01-01T00:00:00Z", vec![a]),
        ("text=dISK", vec![a]),
        ("text=%C3%BCBER", vec![b]),
    ] {
        assert_eq!(seqs(&reader.page(query)), expected, "{query}");
    }
}

#[test]
fn a_malformed_filter_is_refused() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    for filter in [
        json!("types"),
        json!({"types": "test.a"}),
        json!({"types": ["nothing.*"]}),
        json!({"subjects": [1]}),
        json!({"tiers": ["gospel"]}),
        json!({"limit": 0}),
        json!({"since": "yesterday"}),
        json!({"#9": ["a"]}),
        json!({"subjects": (0..1001).map(|n| n.to_string()).collect::<Vec<_>>()}),
    ] {
        refused(monitor.try_subscribe("other", "", json!({"filter": filter})), 400, "INVALID_FILTER");
    }
    for query in ["colour=red", "filter=x", "bearer=x", "origins=mars"] {
        refused(reader.pull(query), 400, "INVALID_FILTER");
    }
}

#[test]
fn every_index_finds_what_reading_the_whole_log_would() {
    let folder = tempfile::tempdir().unwrap();
    let feed = Feed::open(&folder.path().join("feed.db")).unwrap();
    let owner = text(&feed.call("monitors/create", json!({"id": "log"}), None).body["owner_token"]);
    let call = |method, params| feed.call(method, params, Some(&owner)).body;
    let (types, subjects) = (["t.a", "t.b", "t.c"], ["x", "y", "z"]);
    // The early ones have an actor each, so that a search from the start has too many kinds to merge.
    let publish = |n: usize| {
        let (kind, subject) = (types[(n % 7).min(2)], subjects[(n % 5).min(2)]);
        let actor = format!("probe:{}", n.min(600));
        let body = json!({"id": "log", "type": kind, "subject": subject, "actor": actor});
        (number(&call("monitors/publish", body)["seq"]), kind, subject)
    };
    let log: Vec<_> = (0..1300).map(publish).collect();
    let created = call("feeds/subscribe", json!({"monitor": "log", "subscriber": "reader"}));
    let filters =
        (subsequence(types.to_vec(), 1..=3), proptest::option::of(subsequence(subjects.to_vec(), 1..=3)));
    let config =
        Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(filters, 0..1400_u64), |((types, subjects), cursor)| {
        let has_subject = |subject| subjects.as_ref().is_none_or(|list| list.contains(&subject));
        let passing = log.iter().filter(|it| types.contains(&it.1) && has_subject(it.2));
        let passing: Vec<_> = passing.map(|it| it.0).collect();
        let id = &created["subscription"]["id"];
        let mut params = json!({"subscription": id, "cursor": cursor, "limit": 200, "types": types});
        if let Some(subjects) = &subjects {
            params["subjects"] = json!(subjects);
        }
        let page = feed.call("feeds/pull", params, created["token"].as_str()).body;
        prop_assert_eq!(number(&page["lag"]), passing.len().min(1000) as u64);
        let expected: Vec<_> = passing.into_iter().filter(|seq| *seq >= cursor).take(200).collect();
        prop_assert_eq!(seqs(&page), expected);
        Ok(())
    });
    outcome.unwrap();
}
