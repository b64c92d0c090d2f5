//! Discovery, state, and the shapes of the objects.

use std::collections::BTreeSet;

use serde_json::json;

use crate::scene::{expect, refused, text};
use crate::server::Server;
use crate::shapes;

#[test]
fn c01_discover_has_versions_capabilities_server_info_and_ttl() {
    let server = Server::start();
    let found = expect(server.get("/discover", ""), 200);
    let expected = json!({
        "supportedVersions": ["0.1"],
        "protocol": "monitor-protocol",
        "capabilities": {
            "monitors": {"listChanged": false, "publish": true},
            "feeds": {"pull": true, "http": false, "mcp": true, "sse": true},
            "leases": {"delivery_count_limit": 5},
            "extensions": {"ai.mentu/monitors": {"version": "0.1"}},
        },
        "limits": {
            "max_limit": 200, "default_limit": 50, "max_wait_seconds": 50,
            "retire_after_mute_seconds_default": 604_800, "retention_floor": 0,
        },
        "serverInfo": {"name": "monitor", "version": env!("CARGO_PKG_VERSION")},
        "ttlMs": 3_600_000,
        "cacheScope": "public",
    });
    assert_eq!(found, expected);
}

#[test]
fn c14_pausing_resuming_and_retiring_are_logged() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    expect(monitor.post("pause", json!({"reason": "deploy"})), 200);
    let body = refused(monitor.try_publish(json!({})), 409, "UNAVAILABLE");
    assert_eq!(body["live"], json!({"value": false, "reason": "paused"}));
    expect(monitor.post("resume", json!({})), 200);
    monitor.publish(json!({}));
    expect(reader.post("retire", json!({"reason": "done"})), 200);
    let actions: Vec<_> = monitor.logged("configured").iter().map(|it| text(&it["action"])).collect();
    assert_eq!(actions, ["create", "pause", "resume"]);
    assert_eq!(monitor.logged("subscription_retired")[0]["reason"], "done");
}

#[test]
fn c15_confidence_is_null_while_inputs_are_missing() {
    let server = Server::start();
    let monitor = server.monitor();
    let confidence = &monitor.state()["confidence"];
    assert_eq!(confidence.get("value"), Some(&json!(null)));
    assert_eq!(confidence["inputs"]["missing"], json!(["independence", "corroboration", "track_record"]));
}

#[test]
fn c29_every_object_fits_its_shape() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    let replies = [
        server.get("/monitors", ""),
        server.get(&format!("/monitors/{}/state", monitor.id), ""),
        server.get("/monitors/absent", ""),
        monitor.try_subscribe("other", "", json!({})),
        reader.lease("claim", "job"),
        reader.pull(""),
    ];
    let found: BTreeSet<_> = replies.iter().flat_map(shapes::check).collect();
    assert_eq!(found, ["error", "lease", "monitor", "observation", "page", "state", "subscription"].into());
}
