//! Who may see and do what.

use serde_json::json;

use crate::scene::{expect, refused};
use crate::server::{Server, reply};

#[test]
fn c18_a_private_monitor_is_listed_only_to_its_owner() {
    let server = Server::start();
    let monitor = server.monitor_with(json!({"visibility": "private"}));
    assert_eq!(server.get("/monitors", "").body["monitors"], json!([]));
    assert_eq!(server.get("/monitors", &monitor.token).body["monitors"][0]["id"], monitor.id);
}

#[test]
fn c23_a_pull_needs_the_subscriptions_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    for token in ["", "wrong", &monitor.token] {
        refused(server.get(&format!("/subscriptions/{}/pull", reader.id), token), 401, "UNAUTHORIZED");
    }
}

#[test]
fn c28_act_is_not_granted_to_strangers() {
    let server = Server::start();
    let monitor = server.monitor();
    let reply = monitor.try_subscribe("reader", "", json!({"capabilities": ["observe", "act"]}));
    let body = refused(reply, 403, "CAPABILITY_MISSING");
    assert_eq!(
        json!([body["granted"], body["monitor_capabilities"]]),
        json!([["observe"], ["observe", "act"]])
    );
}

#[test]
fn c30_a_foreign_origin_is_refused() {
    let server = Server::start();
    for path in ["/discover", "/no/such/route"] {
        refused(
            reply(server.send("GET", path, "", &[("origin", "https://page.example")], "")),
            403,
            "ORIGIN_REFUSED",
        );
    }
    expect(server.get("/discover", ""), 200);
}

#[test]
fn c32_a_taken_name_needs_its_token() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let body = refused(monitor.try_subscribe("reader", "", json!({})), 401, "UNAUTHORIZED");
    assert_eq!(json!([body["subscription"], body["existing"]]), json!([reader.id, true]));
    expect(reader.pull(""), 200);
}
