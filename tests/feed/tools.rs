//! What an MCP server is built from, on a store that an HTTP server has open too.

use std::thread;
use std::time::Duration;

use monitor_feed::{Cancel, Feed, ISSUES, resource_templates, tools};
use serde_json::json;

use crate::scene::{expect, over, refused, seqs, wait_until};
use crate::server::{DEADLINE, Server};

#[test]
fn each_of_the_thirteen_tools_does_its_job() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    let mut unused = tools();
    let mut call = |name: &str, arguments: serde_json::Value| {
        let spec = tools().into_iter().find(|tool| tool.name == name).unwrap();
        assert!(
            arguments
                .as_object()
                .unwrap()
                .keys()
                .all(|key| spec.input_schema["properties"].get(key).is_some())
        );
        unused.retain(|tool| tool.name != name);
        let before = feed.head().unwrap();
        let reply = feed.call_tool(name, arguments, &Cancel::new());
        assert!(!reply.is_error(), "{name}: {}", reply.body);
        assert_eq!(spec.is_write, feed.head().unwrap() > before || name == "monitor_ack", "{name}");
        reply.body
    };
    assert_eq!(call("monitor_discover", json!({}))["protocol"], "monitor-protocol");
    let definition =
        json!({"id": "ci", "name": "CI", "horizon": "event", "capabilities": ["observe", "act"]});
    let bearer = call("monitor_create", definition)["owner_token"].clone();
    let owner = |more| over(json!({"id": "ci", "bearer": bearer}), more);
    assert_eq!(call("monitor_list", json!({"bearer": bearer}))["monitors"][0]["id"], "ci");
    call("monitor_configure", owner(json!({"action": "update", "patch": {"name": "Builds"}})));
    assert_eq!(call("monitor_get", owner(json!({})))["name"], "Builds");
    let seq = call("monitor_publish", owner(json!({"type": "build.failed", "subject": "7"})))["seq"].clone();
    let created = call(
        "monitor_subscribe",
        json!({"monitor": "ci", "subscriber": "a", "bearer": bearer, "capabilities": ["act"]}),
    );
    let holder =
        |more| over(json!({"subscription": created["subscription"]["id"], "bearer": created["token"]}), more);
    let page = call("monitor_pull", holder(json!({"filter": {"types": ["build.*"]}, "wait": 99})));
    assert_eq!(json!(seqs(&page)), json!([seq]));
    call("monitor_ack", holder(json!({"cursor": page["next"]})));
    for tool in ["lease_claim", "lease_release", "lease_claim", "lease_complete"] {
        call(tool, holder(json!({"subject": "7"})));
    }
    assert_eq!(call("monitor_state", owner(json!({})))["counters"]["acted"], 1);
    assert_eq!(unused, []);
}

#[test]
fn a_bad_tool_call_is_refused() {
    let server = Server::start();
    let monitor = server.monitor();
    let feed = Feed::open(&server.state()).unwrap();
    let call = |name, arguments| feed.call_tool(name, arguments, &Cancel::new());
    refused(call("monitor_seek", json!({})), 404, "NOT_FOUND");
    refused(call("monitor_create", json!({"name": "x"})), 400, "INVALID");
    refused(call("monitor_publish", json!({"id": monitor.id, "type": "a.b"})), 401, "UNAUTHORIZED");
    refused(
        call("monitor_configure", json!({"id": monitor.id, "action": "publish"})),
        400,
        "UNKNOWN_VOCABULARY",
    );
    refused(call("monitor_list", json!({"bearer": "x".repeat(1 << 20)})), 413, "TOO_LARGE");
}

#[test]
fn a_local_client_subscribes_to_the_issues_but_to_no_other_closed_monitor() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    feed.ensure_issues_monitor().unwrap();
    let closed = server.monitor_with(json!({"subscribe_token": true}));
    let subscribe = |monitor: &str| {
        feed.call_tool("monitor_subscribe", json!({"monitor": monitor, "subscriber": "a"}), &Cancel::new())
    };
    expect(subscribe(ISSUES), 201);
    refused(subscribe(ISSUES), 401, "UNAUTHORIZED");
    refused(subscribe(&closed.id), 401, "UNAUTHORIZED");
}

#[test]
fn resources_are_those_of_monitors_that_are_not_private() {
    let server = Server::start();
    let feed = Feed::open(&server.state()).unwrap();
    server.monitor_with(json!({"id": "team", "visibility": "shared"}));
    server.monitor_with(json!({"id": "mine", "visibility": "private"}));
    let uris: Vec<_> = feed.resources().unwrap().into_iter().map(|it| it.uri).collect();
    assert_eq!(uris, ["monitor://team/definition", "monitor://team/state"]);
    assert_eq!(resource_templates()[1].uri, "monitor://{id}/state");
    assert_eq!(feed.read_resource(&uris[0]).body["visibility"], "shared");
    assert_eq!(feed.read_resource(&uris[1]).body["live"]["value"], true);
    for uri in ["monitor://mine/state", "monitor://team/log", "monitor://incidents/state", "team"] {
        refused(feed.read_resource(uri), 404, "NOT_FOUND");
    }
}

#[test]
fn waiting_for_an_append_names_the_monitor_that_grew() {
    let server = Server::start();
    let monitor = server.monitor();
    let feed = Feed::open(&server.state()).unwrap();
    server.monitor();
    let head = feed.head().unwrap();
    assert_eq!(feed.wait_for_append(head, Duration::ZERO, &Cancel::new()).unwrap(), None);
    let waiting =
        thread::spawn(move || feed.wait_for_append(head, DEADLINE, &Cancel::new()).unwrap().unwrap());
    let seq = monitor.publish(json!({}));
    let appended = waiting.join().unwrap();
    assert_eq!((appended.head, appended.monitors), (seq, vec![monitor.id]));
}

#[test]
fn a_wait_without_an_end_can_be_cancelled() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let (feed, cancel) = (Feed::open(&server.state()).unwrap(), Cancel::new());
    thread::scope(|scope| {
        let arguments = json!({"subscription": reader.id, "bearer": reader.token, "wait": 25});
        let pull = scope.spawn(|| feed.call_tool("monitor_pull", arguments, &cancel));
        let append = scope.spawn(|| feed.wait_for_append(1000, Duration::MAX, &cancel));
        wait_until(|| !monitor.state()["ages"]["since_last_pull_s"].is_null());
        cancel.cancel();
        assert_eq!(append.join().unwrap().unwrap(), None);
        assert_eq!(expect(pull.join().unwrap(), 200)["observations"], json!([]));
    });
}
