//! Filters that are refused.

use serde_json::json;

use crate::scene::refused;
use crate::server::Server;

#[test]
fn c02_an_unknown_filter_key_is_refused_with_the_known_ones() {
    let server = Server::start();
    let monitor = server.monitor();
    let reply = monitor.try_subscribe("reader", "", json!({"filter": {"colour": ["red"]}}));
    let body = refused(reply, 400, "INVALID_FILTER");
    assert_eq!(body["invalid"], json!(["colour"]));
    assert!(body["known_keys"].as_array().unwrap().contains(&json!("types")));
}

#[test]
fn c03_an_unknown_filter_type_is_refused_with_the_known_ones() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"type": "not.declared"}));
    let reply = monitor.try_subscribe("reader", "", json!({"filter": {"types": ["no.such"]}}));
    let known = refused(reply, 400, "INVALID_FILTER")["known_types"].as_array().unwrap().clone();
    assert_eq!(known.len(), 9 + 2 + 1);
    assert!(known.contains(&json!("not.declared")));
}

#[test]
fn c08_an_inline_filter_cannot_widen_the_stored_one() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe_with("reader", json!({"filter": {"types": ["test.a"]}}));
    let body = refused(reader.pull("types=test.b"), 400, "INVALID_FILTER");
    assert_eq!(json!([body["key"], body["stored"]]), json!(["types", ["test.a"]]));
}
