//! The store's file. What a client sees of the feed is tested against the binary, in `tests/feed` of the workspace.
#![allow(clippy::unwrap_used, reason = "a panic is how a test's helper fails")]

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, thread};

use jiff::Timestamp;
use monitor_feed::{Error, Event, Feed, ISSUES};
use monitor_test_support::SmallDisk;
use serde_json::json;

/// The monitor `issues` with two observations, the first compacted, and a lapsed lease of `fixer` on `b`.
const V1: &[u8] = include_bytes!("fixtures/v1.db");
const FIXER: &str = "sub-a92ea323";

fn publish(feed: &Feed, key: &str) -> u64 {
    try_publish(feed, key).unwrap()
}

fn try_publish(feed: &Feed, key: &str) -> Result<u64, Error> {
    let (key, type_name, subject) = (key.into(), "a.b".into(), "s".into());
    let event = Event { key, type_name, subject, data: json!({}), time: Timestamp::now() };
    Ok(feed.publish_once(&[event], None)?[0])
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

/// What a new subscriber is told as it goes through every table, or the first failure.
fn round_trip(path: &Path) -> Result<String, String> {
    let text = |error: Error| error.to_string();
    let feed = Feed::open(path).map_err(text)?;
    let seqs = (try_publish(&feed, "first").map_err(text)?, try_publish(&feed, "new").map_err(text)?);
    let (id, token) = feed.subscribe_local(ISSUES, "other").map_err(text)?;
    let call = |method, params| {
        let reply = feed.call(method, params, Some(&token));
        if reply.is_error() { Err(format!("{} {}", reply.status, reply.message())) } else { Ok(reply.body) }
    };
    let page = call("feeds/pull", json!({"subscription": id}))?;
    let claim = call("leases/claim", json!({"subscription": id, "subject": "b"}))?;
    Ok(json!([seqs, page["observations"][0], page["lag"], claim["lease"]["attempts"]]).to_string())
}

#[test]
fn a_lost_or_garbled_page_is_named_and_never_changes_an_answer() {
    const PAGE: usize = 4_096;
    let with = |content: &[u8]| {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("feed.db"), content).unwrap();
        round_trip(&folder.path().join("feed.db"))
    };
    let (whole, mut refusals) = (with(V1).unwrap(), 0);
    for start in (0..V1.len()).step_by(PAGE) {
        let (head, tail) = (&V1[..start], &V1[start + PAGE..]);
        for content in
            [[head, &[0; PAGE], tail], [head, &[0xa5; PAGE], tail], [head, &V1[start..start + 99], &[]]]
        {
            match with(&content.concat()) {
                Ok(answers) => assert_eq!(answers, whole, "the page at {start}"),
                Err(message) => {
                    assert!(
                        ["feed.db", "is damaged", "move it aside"].iter().all(|part| message.contains(part)),
                        "{start}: {message}"
                    );
                    refusals += 1;
                }
            }
        }
    }
    assert!(refusals > 2 * V1.len() / PAGE);
}

#[test]
fn a_full_or_read_only_disk_is_named_and_loses_nothing() {
    let Some(disk) = SmallDisk::for_test("a_full_or_read_only_disk_is_named_and_loses_nothing") else {
        return;
    };
    let path = disk.path().join("feed.db");
    let assert_named = |message: &str| {
        assert!(message.contains("feed.db") && message.contains("can be written and have room"), "{message}")
    };
    let assert_closed = || {
        assert_named(&Feed::open(&path).and_then(|feed| try_publish(&feed, "late")).unwrap_err().to_string())
    };
    let feed = Feed::open(&path).unwrap();
    let (id, token) = feed.subscribe_local(ISSUES, "reader").unwrap();
    let call =
        |feed: &Feed, method| feed.call(method, json!({"subscription": id, "cursor": 99}), Some(&token));
    let first = publish(&feed, "first");

    disk.set_full(true);
    assert_named(&try_publish(&feed, "second").unwrap_err().to_string());
    let ack = call(&feed, "feeds/ack");
    assert_eq!(ack.status, 503);
    assert_named(ack.message());
    disk.set_full(false);
    assert_eq!(publish(&feed, "second"), first + 1);
    drop(feed);

    for set in [SmallDisk::set_full, SmallDisk::set_read_only] {
        set(&disk, true);
        assert_closed();
        set(&disk, false);
    }
    let feed = Feed::open(&path).unwrap();
    assert_eq!((call(&feed, "feeds/pull").body["lag"].as_u64(), feed.head().unwrap()), (Some(2), first + 1));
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
