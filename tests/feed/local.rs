//! The built-in monitor, and the calls that need no token.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::Timestamp;
use monitor_feed::{Bookmark, Error, Event, Feed, ISSUE_TYPES, ISSUES};
use serde_json::json;

use crate::scene::{expect, refused, seqs, wait_until};
use crate::server::Server;

fn event(key: &str, type_name: &str) -> Event {
    let (key, type_name, subject) = (key.into(), type_name.into(), "4f2a".into());
    Event { key, type_name, subject, data: json!({"n": 1}), time: Timestamp::UNIX_EPOCH }
}

fn open_issue(feed: &Feed, key: &str) -> u64 {
    feed.publish_once(&[event(key, ISSUE_TYPES[0])], None).unwrap()[0]
}

#[test]
fn a_repeated_key_appends_nothing_even_after_compaction() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let first = open_issue(&feed, "event-1");
    server.compact(first);
    assert_eq!((open_issue(&feed, "event-1"), feed.head().unwrap()), (first, first));
    assert_eq!(open_issue(&feed, "event-2"), first + 1);
}

#[test]
fn a_refused_batch_uses_up_no_key_and_moves_no_bookmark() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let reached = Bookmark { source: "log".into(), cursor: 7, key: "key".into() };
    let outcome = feed.publish_once(&[event("key", "Bad")], Some(&reached));
    assert!(matches!(outcome, Err(Error::Refused(_))));
    assert_eq!(feed.bookmark("log").unwrap(), None);
    assert_eq!(feed.publish_once(&[event("key", "a.b")], Some(&reached)).unwrap(), [2]);
    assert_eq!(feed.bookmark("log").unwrap(), Some(reached));
}

#[test]
fn only_a_local_user_subscribes_to_the_issues_and_keeps_its_place() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let (id, token) = feed.subscribe_local(ISSUES, "fixer").unwrap();
    let seq = open_issue(&feed, "key");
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

#[test]
fn files_are_private_and_hold_no_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.try_publish(json!({"type": "Bad", "note": monitor.token}));
    let files: Vec<_> =
        fs::read_dir(server.state().parent().unwrap()).unwrap().map(|it| it.unwrap().path()).collect();
    assert_eq!(files.len(), 3);
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let content = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        assert!(!content.contains(&monitor.token) && !content.contains(&reader.token));
    }
}
