//! Cursors, retention and waiting.

use std::thread;

use monitor_feed::Feed;
use serde_json::json;

use crate::scene::{expect, refused, seqs, text, wait_until};
use crate::server::Server;

#[test]
fn an_ack_stops_at_the_head_and_only_a_seek_goes_back() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({}));
    assert_eq!(reader.ack(u64::MAX).body["cursor"], seq + 1);
    assert_eq!(monitor.state()["counters"]["delivered"], seq + 1);
    refused(reader.post("seek", json!({"cursor": 0})), 400, "INVALID");
    expect(reader.post("seek", json!({"cursor": 0, "reason": "again"})), 200);
    assert_eq!(seqs(&reader.page("")), [seq]);
    assert_eq!(monitor.logged("subscribed")[1]["seek"], json!({"from": seq + 1, "to": 0}));
}

#[test]
fn a_replay_records_nothing_and_limits_are_clamped() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let [first, second] = [0; 2].map(|_| monitor.publish(json!({})));
    let replay = reader.page(&format!("cursor={second}&limit=9999&wait=-1"));
    assert_eq!(json!([seqs(&replay), replay["cursor"], replay["lag"]]), json!([[second], 0, 2]));
    let page = reader.page("limit=0");
    assert_eq!(
        json!([seqs(&page), page["next"], page["lag"], page["redelivered"]]),
        json!([[first], second, 2, 0])
    );
}

#[test]
fn a_page_of_large_observations_ends_early_and_says_where() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let all = [0; 10].map(|_| monitor.publish(json!({"data": {"blob": "x".repeat(1_000_000)}})));
    let page = reader.page("");
    assert_eq!(json!([seqs(&page), page["next"], page["lag"]]), json!([all[..9], all[9], 10]));
}

#[test]
fn a_stored_cursor_that_compaction_passed_has_expired() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let [lost, kept] = [0; 2].map(|_| monitor.publish(json!({})));
    let started = monitor.subscribe("started");
    expect(started.ack(lost), 200);
    server.compact(lost);
    for behind in [reader, started] {
        assert_eq!(refused(behind.pull(""), 410, "CURSOR_EXPIRED")["retention_floor"], kept);
        refused(behind.post("seek", json!({"cursor": lost, "reason": "r"})), 410, "CURSOR_EXPIRED");
        expect(behind.post("seek", json!({"cursor": kept, "reason": "r"})), 200);
        assert_eq!(seqs(&behind.page("")), [kept]);
    }
    assert_eq!(seqs(&monitor.subscribe("new").page("")), [kept]);
}

#[test]
fn a_reader_that_missed_nothing_does_not_expire() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    expect(reader.ack(u64::MAX), 200);
    let elsewhere = server.monitor().publish(json!({}));
    assert_eq!(server.compact(1_000_000)["retention_floor"], elsewhere + 1);
    let seq = monitor.publish(json!({}));
    assert_eq!(seqs(&reader.page("")), [seq]);
}

#[test]
fn renewing_or_subscribing_again_replaces_the_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let mut reader = monitor.subscribe("reader");
    expect(reader.ack(2), 200);
    let token = text(&expect(reader.post("renew", json!({})), 200)["token"]);
    refused(reader.pull(""), 401, "UNAUTHORIZED");
    refused(monitor.try_subscribe("reader", &token, json!({"from": 1})), 409, "CURSOR_BACKWARDS");
    let again = expect(monitor.try_subscribe("reader", &token, json!({"capabilities": ["act"]})), 201);
    reader.token = text(&again["token"]);
    assert_eq!(reader.page("")["cursor"], 2);
}

#[test]
fn subscribing_checks_in_the_protocols_order() {
    let server = Server::start();
    let monitor = server.monitor_with(json!({"subscribe_token": true}));
    let reader = monitor.subscribe("reader");
    let attempt = |name, token, capability| {
        monitor.try_subscribe(name, token, json!({"capabilities": [capability], "filter": {"bad": 1}}))
    };
    refused(attempt("", "", "fly"), 400, "INVALID");
    refused(attempt("reader", "", "fly"), 400, "UNKNOWN_VOCABULARY");
    assert_eq!(refused(attempt("reader", "", "react"), 401, "UNAUTHORIZED")["existing"], true);
    refused(attempt("new", "", "act"), 403, "CAPABILITY_MISSING");
    refused(attempt("new", &monitor.token, "react"), 403, "CAPABILITY_MISSING");
    refused(attempt("new", "", "observe"), 401, "UNAUTHORIZED");
    refused(attempt("reader", &reader.token, "act"), 400, "INVALID_FILTER");
}

#[test]
fn a_waiting_pull_ends_at_the_first_match_from_any_writer() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let other_writer = Feed::open(&server.state()).unwrap();
    let publish = |kind| {
        other_writer.call("monitors/publish", json!({"id": monitor.id, "type": kind}), Some(&monitor.token))
    };
    thread::scope(|scope| {
        let waiting = scope.spawn(|| reader.page("wait=50"));
        wait_until(|| !monitor.state()["ages"]["since_last_pull_s"].is_null());
        publish("other.thing");
        let seq = publish("test.a").body["seq"].clone();
        assert_eq!(json!(seqs(&waiting.join().unwrap())), json!([seq]));
    });
}

#[test]
fn a_subscriber_is_not_mute_while_it_waits() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| reader.pull("wait=50"));
        wait_until(|| !monitor.state()["ages"]["since_last_pull_s"].is_null());
        monitor.subscribe("silent");
        expect(monitor.post("update", json!({"patch": {"retire_after_mute_seconds": 1}})), 200);
        wait_until(|| monitor.state()["counters"]["subscriptions_active"] == 1);
        let seq = monitor.publish(json!({}));
        assert_eq!(seqs(&expect(waiting.join().unwrap(), 200)), [seq]);
    });
}

#[test]
fn one_publish_wakes_a_crowd_and_each_delivery_is_noted() {
    let server = Server::start();
    let monitor = server.monitor();
    let readers: Vec<_> = (0..40).map(|name| monitor.subscribe(&name.to_string())).collect();
    thread::scope(|scope| {
        let pulls: Vec<_> = readers.iter().map(|reader| scope.spawn(|| reader.page("wait=50"))).collect();
        let seq = monitor.publish(json!({}));
        pulls.into_iter().for_each(|pull| assert_eq!(seqs(&pull.join().unwrap()), [seq]));
    });
    readers.iter().for_each(|reader| assert_eq!(reader.page("")["redelivered"], 1));
}
