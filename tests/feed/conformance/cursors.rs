//! Pulling, acknowledging and retention.

use serde_json::json;

use crate::scene::{expect, number, refused, seqs, wait_until};
use crate::server::Server;

#[test]
fn c05_a_pull_commits_nothing() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let published = [monitor.publish(json!({})), monitor.publish(json!({}))];
    let (first, second) = (reader.page(""), reader.page(""));
    assert_eq!((seqs(&first), seqs(&second)), (published.into(), published.into()));
    assert_eq!(first["cursor"], second["cursor"]);
    assert_eq!((&first["redelivered"], &second["redelivered"]), (&json!(0), &json!(2)));
    assert_eq!(first["observations"][0].get("redelivered"), None);
    assert_eq!(second["observations"][0]["redelivered"], true);
}

#[test]
fn c06_an_ack_cannot_go_backwards() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let seq = monitor.publish(json!({}));
    let next = number(&reader.page("")["next"]);
    expect(reader.ack(next), 200);
    let body = refused(reader.ack(next - 1), 409, "CURSOR_BACKWARDS");
    assert_eq!(json!([body["cursor"], body["requested"], body["head"]]), json!([seq + 1, seq, seq]));
}

#[test]
fn c07_head_ignores_the_filter() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({}));
    let hidden = monitor.publish(json!({"type": "other.thing"}));
    let page = reader.page("");
    assert_eq!((seqs(&page).len(), number(&page["head"])), (1, hidden));
}

#[test]
fn c17_a_replay_below_the_floor_has_expired() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let head = monitor.publish(json!({}));
    assert_eq!(seqs(&reader.page("cursor=0")), [head]);
    assert_eq!(server.compact(head - 1), json!({"compacted": head - 1, "retention_floor": head}));
    let body = refused(reader.pull("cursor=0"), 410, "CURSOR_EXPIRED");
    assert_eq!(body["retention_floor"], head);
    assert_eq!(body["relist"], format!("monitors/state?id={}", monitor.id));
}

#[test]
fn c19_a_mute_subscription_is_retired_and_keeps_its_place() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe_with("reader", json!({"retire_after_mute_seconds": 1, "from": "head"}));
    wait_until(|| monitor.state()["counters"]["subscriptions_active"] == 0);
    let body = refused(reader.pull(""), 404, "NOT_FOUND");
    assert_eq!(json!([body["retired"], body["cursor"]]), json!([true, 2]));
    assert_eq!(monitor.logged("subscription_retired")[0]["reason"], "mute");
    let again = &expect(monitor.try_subscribe("reader", &reader.token, json!({})), 201)["subscription"];
    assert_eq!(json!([again["id"], again["cursor"], again["active"]]), json!([reader.id, 2, true]));
}

#[test]
fn c20_a_repeated_ack_has_the_same_body() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let next = monitor.publish(json!({})) + 1;
    assert_eq!(expect(reader.ack(next), 200), expect(reader.ack(next), 200));
}

#[test]
fn c22_what_is_acknowledged_does_not_return() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let [_, second, third] = [0; 3].map(|_| monitor.publish(json!({})));
    expect(reader.ack(second + 1), 200);
    assert_eq!(seqs(&reader.page("")), [third]);
}

#[test]
fn c25_another_monitor_moves_neither_lag_nor_head() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let head = monitor.publish(json!({}));
    assert_eq!(reader.page("")["lag"], 1);
    assert_eq!(reader.ack(head + 1).body["lag"], 0);
    server.monitor().publish(json!({}));
    let page = reader.page("");
    assert_eq!(json!([page["lag"], page["head"], page["next"]]), json!([0, head, head + 1]));
}

#[test]
fn c27_a_cursor_is_a_whole_number() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    for cursor in [json!("abc"), json!(-1), json!(1.5), json!(""), json!("1e3"), json!(null), json!(true)] {
        refused(reader.post("ack", json!({"cursor": cursor})), 400, "INVALID");
    }
    refused(reader.pull("cursor=abc"), 400, "INVALID");
    assert_eq!(reader.post("ack", json!({"cursor": "2"})).body["cursor"], 2);
}
