//! Claiming subjects.

use std::sync::Barrier;
use std::thread;

use serde_json::json;

use crate::scene::{expect, refused, text, wait_until};
use crate::server::Server;

#[test]
fn c11_a_claim_needs_act() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    refused(monitor.subscribe_with("reader", json!({})).lease("claim", "job"), 403, "CAPABILITY_MISSING");
}

#[test]
fn c12_one_of_two_racing_claims_wins() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    let start = Barrier::new(2);
    let mut replies = thread::scope(|scope| {
        let racers = [monitor.subscribe("one"), monitor.subscribe("two")].map(|racer| {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                racer.lease("claim", "job")
            })
        });
        racers.map(|racer| racer.join().unwrap())
    });
    replies.sort_by_key(|reply| reply.status);
    let [won, lost] = replies;
    assert_eq!(refused(lost, 409, "LEASE_HELD")["holder"], expect(won, 201)["lease"]["holder"]);
}

#[test]
fn c13_a_lapsed_lease_is_taken_over_and_lost() {
    let server = Server::start();
    let monitor = server.monitor();
    monitor.publish(json!({"subject": "job"}));
    let (old, new) = (monitor.subscribe("old"), monitor.subscribe("new"));
    expect(old.post("leases/claim", json!({"subject": "job", "lease_duration_seconds": 1})), 201);
    wait_until(|| new.lease("claim", "job").status == 201);
    assert_eq!(refused(old.lease("complete", "job"), 409, "LEASE_LOST")["holder"], format!("sub:{}", new.id));
    let actions: Vec<_> = monitor.logged("lease").iter().map(|it| text(&it["action"])).collect();
    assert_eq!(actions, ["claim", "expired", "claim"]);
}

#[test]
fn c20b_the_holders_repeated_claim_changes_nothing() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    let first = expect(reader.lease("claim", "job"), 201);
    let second = expect(reader.lease("claim", "job"), 200);
    assert_eq!(json!([first["idempotent"], second["idempotent"]]), json!([false, true]));
    assert_eq!(first["lease"], second["lease"]);
}

#[test]
fn c24_the_holder_completes() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    expect(reader.lease("claim", "job"), 201);
    let body = expect(reader.lease("complete", "job"), 200);
    assert_eq!(body, json!({"ok": true, "seq": monitor.state()["head"]}));
    assert_eq!(monitor.state()["counters"]["acted"], 1);
}

#[test]
fn c33_the_fifth_rejection_is_for_good() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    monitor.publish(json!({"subject": "job"}));
    for attempt in 1..=5 {
        let lease = &expect(reader.lease("claim", "job"), 201)["lease"];
        assert_eq!(json!([lease["attempts"], lease["lease_transitions"]]), json!([attempt, attempt - 1]));
        assert_eq!(reader.lease("reject", "job").body["dead_letter"], attempt == 5);
    }
    for worker in [reader, monitor.subscribe("other")] {
        assert_eq!(refused(worker.lease("claim", "job"), 409, "DEAD_LETTERED")["attempts"], 5);
    }
}

#[test]
fn c34_only_the_monitors_own_subjects_can_be_claimed() {
    let server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    server.monitor().publish(json!({"subject": "theirs"}));
    let body = refused(reader.lease("claim", "theirs"), 404, "NOT_FOUND");
    assert_eq!(json!([body["subject"], body["monitor"]]), json!(["theirs", monitor.id]));
}
