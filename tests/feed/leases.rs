//! Leases, beyond the conformance checks.

use serde_json::json;

use crate::scene::{expect, refused};
use crate::server::Server;

#[test]
fn only_the_holder_renews_or_releases() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    let other = monitor.subscribe("other");
    refused(reader.post("leases/claim", json!({})), 400, "INVALID");
    assert_eq!(reader.lease("claim", "job").body["lease"]["lease_duration_seconds"], 900);
    for action in ["renew", "complete", "release", "reject"] {
        refused(other.lease(action, "job"), 409, "LEASE_LOST");
    }
    let renewed = reader.post("leases/renew", json!({"subject": "job", "lease_duration_seconds": 60}));
    assert_eq!(renewed.body["lease"]["lease_duration_seconds"], 60);
    assert_eq!(reader.lease("release", "job").body["dead_letter"], false);
    assert_eq!(other.lease("claim", "job").body["lease"]["attempts"], 2);
    assert_eq!(monitor.logged("lease")[2]["reason"], "unstated");
}

#[test]
fn a_subject_is_one_lease_across_monitors_until_its_monitor_retires() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let second = server.monitor();
    let rival = second.subscribe("rival");
    _ = [&monitor, &second].map(|it| it.publish(json!({"subject": "job"})));
    expect(reader.lease("claim", "job"), 201);
    refused(rival.lease("claim", "job"), 409, "LEASE_HELD");
    expect(monitor.post("retire", json!({})), 200);
    expect(rival.lease("claim", "job"), 201);
    expect(rival.post("retire", json!({})), 200);
    expect(reader.lease("claim", "job"), 201);
}

#[test]
fn a_subject_outlives_compaction() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    server.compact(monitor.publish(json!({"subject": "job"})));
    expect(reader.lease("claim", "job"), 201);
}
