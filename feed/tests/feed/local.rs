//! The built-in monitor, and the calls that need no token.

use jiff::Timestamp;
use monitor_feed::{Error, Feed, ISSUE_TYPES, ISSUES, Published};
use serde_json::json;

use crate::scene::{expect, refused, seqs, wait_until};
use crate::server::Server;

fn open_issue(feed: &Feed, key: &str) -> Published {
    feed.publish_once(ISSUES, key, ISSUE_TYPES[0], "4f2a", json!({"n": 1}), Timestamp::UNIX_EPOCH).unwrap()
}

#[test]
fn a_repeated_key_appends_nothing_even_after_compaction() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let first = open_issue(&feed, "event-1");
    server.compact(first.seq);
    let again = open_issue(&feed, "event-1");
    assert_eq!(
        (first.is_new, again.is_new, again.seq, feed.head().unwrap()),
        (true, false, first.seq, first.seq)
    );
    assert!(open_issue(&feed, "event-2").is_new);
}

#[test]
fn a_refused_publish_does_not_use_up_its_key() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let outcome = feed.publish_once(ISSUES, "key", "Bad", "4f2a", json!({}), Timestamp::now());
    assert!(matches!(outcome, Err(Error::Refused(_))));
    assert!(open_issue(&feed, "key").is_new);
}

#[test]
fn only_a_local_user_subscribes_to_the_issues_and_keeps_its_place() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let (id, token) = feed.subscribe_local(ISSUES, "fixer").unwrap();
    let seq = open_issue(&feed, "key").seq;
    refused(
        server.post("/subscriptions", "", json!({"monitor": ISSUES, "subscriber": "other"})),
        401,
        "UNAUTHORIZED",
    );
    let page = expect(server.get(&format!("/subscriptions/{id}/pull"), &token), 200);
    let event = &page["observations"][0];
    assert_eq!(
        json!([seqs(&page), event["tier"], event["origin"], event["time"]]),
        json!([[seq], "measured", "probe", "1970-01-01T00:00:00.000Z"])
    );
    expect(server.post(&format!("/subscriptions/{id}/ack"), &token, json!({"cursor": seq + 1})), 200);
    let (same, token) = feed.subscribe_local(ISSUES, "fixer").unwrap();
    let page = server.get(&format!("/subscriptions/{same}/pull"), &token).body;
    assert_eq!((same, seqs(&page)), (id, vec![]));
}

#[test]
fn a_lease_shows_its_holder_until_it_lapses() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    open_issue(&feed, "key");
    let (id, token) = feed.subscribe_local(ISSUES, "fixer").unwrap();
    assert_eq!(feed.lease_of("4f2a").unwrap(), None);
    let lease = |action, seconds| {
        let body = json!({"subject": "4f2a", "lease_duration_seconds": seconds});
        server.post(&format!("/subscriptions/{id}/leases/{action}"), &token, body).body
    };
    let claimed = lease("claim", 900);
    let holder = feed.lease_of("4f2a").unwrap().unwrap();
    assert_eq!(
        json!([holder.subscriber, holder.subscription, format!("{:.3}", holder.expires)]),
        json!(["fixer", id, claimed["expires"]])
    );
    lease("renew", 1);
    wait_until(|| feed.lease_of("4f2a").unwrap().is_none());
}
