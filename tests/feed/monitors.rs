//! Creating, changing and reading monitors.

use serde_json::json;

use crate::scene::{expect, refused, text};
use crate::server::{Server, reply};

#[test]
fn an_empty_body_creates_a_monitor_with_the_defaults() {
    let server = Server::start();
    let created = expect(reply(server.send("POST", "/monitors", "", &[], "")), 201);
    let monitor = &created["monitor"];
    let id = text(&monitor["id"]);
    assert_eq!(
        (id.len(), text(&created["owner_token"]).len(), created.get("subscribe_token")),
        (10, 32, None)
    );
    let defaults = json!({
        "name": id, "owner": "agent:owner", "source": {"kind": "log", "ref": "monitor-protocol://log"},
        "filter": {}, "horizon": "event", "capabilities": ["observe"], "default_grant": ["observe"],
        "visibility": "private", "cadence": {"event_driven": true}, "version": 1, "attested": false, "head": 1,
    });
    defaults.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&monitor[field], value));
}

#[test]
fn a_bad_definition_is_refused_and_leaves_nothing() {
    let server = Server::start();
    server.monitor_with(json!({"id": "taken"}));
    for (body, status, code) in [
        (json!({"id": "x"}), 400, "INVALID"),
        (json!({"id": "a/b"}), 400, "INVALID"),
        (json!({"id": "taken"}), 409, "DUPLICATE"),
        (json!({"id": "incidents"}), 409, "DUPLICATE"),
        (json!({"id": "issues"}), 409, "DUPLICATE"),
        (json!({"horizon": "year"}), 400, "UNKNOWN_VOCABULARY"),
        (json!({"source": {"kind": "pigeon"}}), 400, "UNKNOWN_VOCABULARY"),
        (json!({"capabilities": ["act", "act"]}), 400, "INVALID"),
        (json!({"default_grant": ["act"]}), 400, "INVALID"),
        (json!({"filter": {"types": ["un.declared"]}}), 400, "INVALID_FILTER"),
        (json!({"rules": [{"id": "r", "when": {}, "then": "run:"}]}), 400, "UNKNOWN_VOCABULARY"),
        (json!([]), 400, "INVALID"),
    ] {
        refused(server.post("/monitors", "", body), status, code);
    }
    assert_eq!(server.monitor().state()["head"], 2);
}

#[test]
fn a_registration_token_gates_creation_and_attests() {
    let server = Server::with(&["--registration-token", "let-me-in"]);
    refused(server.post("/monitors", "wrong", json!({"id": "x"})), 401, "UNAUTHORIZED");
    for (bearer, body) in [("let-me-in", json!({})), ("", json!({"registration_token": "let-me-in"}))] {
        let monitor = &expect(server.post("/monitors", bearer, body), 201)["monitor"];
        assert_eq!(json!([monitor["attested"], monitor["owner"]]), json!([true, "human:owner"]));
    }
}

#[test]
fn a_shared_monitor_is_hidden_without_its_subscribe_token() {
    let server = Server::start();
    let created = expect(server.post("/monitors", "", json!({"id": "team", "visibility": "shared"})), 201);
    let token = text(&created["subscribe_token"]);
    let subscribe =
        |token| server.post("/subscriptions", token, json!({"monitor": "team", "subscriber": "a"}));
    for path in ["/monitors/team", "/monitors/team/state"] {
        refused(server.get(path, ""), 404, "NOT_FOUND");
        expect(server.get(path, &token), 200);
    }
    refused(subscribe(""), 404, "NOT_FOUND");
    expect(subscribe(&token), 201);
    refused(server.post("/monitors/team/observations", &token, json!({"type": "a.b"})), 401, "UNAUTHORIZED");
}

#[test]
fn an_update_is_versioned_and_logged_with_its_diff() {
    let server = Server::start();
    let monitor = server.monitor();
    let patch = json!({"name": "new", "types": ["x.y"], "filter": {"types": ["x.*", "ai.*"]}});
    assert_eq!(
        expect(monitor.post("update", json!({"patch": patch, "reason": "why"})), 200)["monitor"]["version"],
        2
    );
    refused(monitor.post("update", json!({"patch": {"owner": "human:me"}})), 400, "INVALID");
    let [created, updated] = monitor.logged("configured").try_into().unwrap();
    assert_eq!(json!([created["diff"], created["before_digest"]]), json!([null, null]));
    assert_eq!(updated["diff"]["name"], json!({"before": monitor.id, "after": "new"}));
    assert_eq!((updated["diff"].as_object().unwrap().len(), text(&updated["before_digest"]).len()), (3, 64));
}

#[test]
fn a_refused_publish_is_logged_without_tokens() {
    let server = Server::start();
    let monitor = server.monitor();
    let body = json!({"type": "Bad", "bearer": "one", "owner_token": "two", "data": {"note": monitor.token}});
    refused(monitor.try_publish(body), 400, "UNKNOWN_VOCABULARY");
    assert_eq!(monitor.logged("rejected")[0]["raw"], json!({"type": "Bad", "data": {"note": "[token]"}}));
}

#[test]
fn state_adds_up_the_rows_that_pass_the_filter() {
    let server = Server::start();
    // The first filter is answered from the counts, the second from the log.
    for filter in [json!({"origins": ["probe"]}), json!({"#origin": ["probe"]})] {
        let monitor = server.monitor_with(json!({"filter": filter, "ttl_seconds": 60}));
        let probe =
            |kind| monitor.publish(json!({"type": kind, "actor": "probe:a", "time": "2020-01-01T00:00:00Z"}));
        let [first, _, last] = ["x.contradiction", "x.contradiction", "x.contradiction_resolved"].map(probe);
        monitor.publish(json!({"type": "x.contradiction", "time": "2021-01-01T00:00:00Z"}));
        monitor.try_publish(json!({"type": "Bad"}));
        let state = monitor.state();
        let counters =
            json!({"observations": 3, "delivered": 0, "acted": 0, "subscriptions_active": 0, "rejected": 1});
        assert_eq!(state["counters"], counters);
        assert_eq!(json!([state["contradictions_open"], state["last"]["seq"]]), json!([1, last]));
        assert_eq!(state["covers_until"], "2021-01-01T00:00:00.000Z");
        assert_eq!(state["ages"]["since_last_pull_s"], json!(null));
        let gaps =
            ["independence_unknown", "single_actor", "stale_source", "no_subscribers", "unattested_origin"];
        assert_eq!(state["confidence"]["gaps"], json!(gaps));

        server.compact(first);
        let state = monitor.state();
        assert_eq!(json!([state["counters"]["observations"], state["contradictions_open"]]), json!([2, 0]));
    }
}
