//! The store's file. What a client sees of the feed is tested against the binary, in `tests/feed` of the workspace.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

use std::collections::BTreeSet;
use std::{fs, thread};

use jiff::Timestamp;
use monitor_feed::{Error, Event, Feed, ISSUES};
use serde_json::json;

/// The monitor `issues` with two observations, the first compacted, and a lapsed lease of `fixer` on `b`.
const V1: &[u8] = include_bytes!("fixtures/v1.db");
const FIXER: &str = "sub-a92ea323";

fn publish(feed: &Feed, key: &str) -> u64 {
    let (key, type_name, subject) = (key.into(), "a.b".into(), "s".into());
    let event = Event { key, type_name, subject, data: json!({}), time: Timestamp::now() };
    feed.publish_once(&[event], None).unwrap()[0]
}

#[test]
fn looking_for_a_store_creates_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data/feed.db");
    assert!(Feed::open_existing(&path).unwrap().is_none());
    assert!(!folder.path().join("data").exists());
    Feed::open(&path).unwrap();
    assert!(Feed::open_existing(&path).unwrap().is_some());
}

#[test]
fn racing_writers_share_a_new_store_and_double_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("feed.db");
    let write = || {
        let feed = Feed::open(&path).unwrap();
        (0..20).map(|key| publish(&feed, &key.to_string())).collect::<BTreeSet<_>>()
    };
    thread::scope(|scope| {
        for writer in [0; 8].map(|_| scope.spawn(write)) {
            assert_eq!(writer.join().unwrap(), (2..22).collect());
        }
    });
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("feed.db");
    // The header has the format at byte 60 and the application's id at byte 68.
    let patched = |at: usize| [&V1[..at], &9_u32.to_be_bytes(), &V1[at + 4..]].concat();
    for (content, expected) in [
        (b"{\"monitors\": []}".to_vec(), "is not a feed store"),
        (b"\n".to_vec(), "is not a feed store"),
        (patched(68), "is not a feed store"),
        (patched(60), "has format 9"),
        (V1[..V1.len() / 2].to_vec(), "is damaged"),
    ] {
        fs::write(&path, &content).unwrap();
        let message = Feed::open(&path).err().unwrap().to_string();
        assert!(message.contains(expected) && message.contains("feed.db"), "{message}");
        assert!(fs::read(&path).unwrap() == content);
    }
    assert!(matches!(Feed::open(folder.path()), Err(Error::Foreign { .. })));
}

#[test]
fn a_store_of_format_1_still_works() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("feed.db");
    fs::write(&path, V1).unwrap();
    let feed = Feed::open(&path).unwrap();
    assert_eq!(publish(&feed, "first"), 2);
    assert_eq!(feed.bookmark("log").unwrap(), None);
    let (id, token) = feed.subscribe_local(ISSUES, "other").unwrap();
    let call = |method, subject: Option<&str>| {
        let params =
            subject.map_or(json!({"subscription": id}), |it| json!({"subscription": id, "subject": it}));
        feed.call(method, params, Some(&token))
    };
    assert_eq!(call("feeds/pull", None).body["observations"][0]["id"], "3");
    assert_eq!(call("leases/claim", Some("a")).status, 201);

    assert_eq!(call("leases/claim", Some("b")).body["lease"]["attempts"], 2);
    assert_eq!(feed.subscribe_local(ISSUES, "fixer").unwrap().0, FIXER);
}
