//! A server whose clock is set while it runs. libfaketime sets it for that process alone.

use std::fs;
use std::process::Command;
use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::sandbox::{self, Sandbox};
use crate::scene::{expect, refused, seqs, text, wait_until};
use crate::server::{ADMIN, Server};

const HOURS: [i64; 4] = [3, -3, 24 * 3_650, -24 * 3_650];

/// Stop it at the end: killed, it leaves libfaketime's shared memory in the way of the next process with its pid.
fn start() -> Server {
    let mut sandbox = Sandbox::new();
    let library =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().unwrap();
    let file = sandbox.write("clock", "+0");
    sandbox.set("LD_PRELOAD", sandbox::text(&library.stdout).trim());
    sandbox.set("FAKETIME_TIMESTAMP_FILE", file);
    sandbox.set("FAKETIME_NO_CACHE", "1");
    sandbox.set("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    Server::new(sandbox, Some("~/state/feed.db"), &[&format!("--allow-admin={ADMIN}")])
}

fn set_clock(server: &Server, hours: i64) {
    fs::rename(server.sandbox.write("clock.new", format!("{hours:+}h")), server.sandbox.path("clock"))
        .unwrap();
}

fn has_pulled(server: &Server, id: &str) -> bool {
    let snapshot = expect(server.get("/admin/snapshot", ADMIN), 200);
    snapshot["subscriptions"]
        .as_array()
        .unwrap()
        .iter()
        .any(|it| it["id"] == id && !it["last_pull"].is_null())
}

#[test]
fn a_lease_keeps_the_time_that_it_had_left() {
    require!("faketime");
    let mut server = start();
    let monitor = server.monitor();
    let (holder, rival) = (monitor.subscribe("holder"), monitor.subscribe("rival"));
    monitor.publish(json!({"subject": "job"}));
    expect(holder.lease("claim", "job"), 201);
    for hours in HOURS {
        set_clock(&server, hours);
        let expires: Timestamp =
            text(&refused(rival.lease("claim", "job"), 409, "LEASE_HELD")["expires"]).parse().unwrap();
        let left = expires.duration_since(Timestamp::now()) - SignedDuration::from_hours(hours);
        assert!((1..=910).contains(&left.as_secs()), "{left} after {hours} h");
    }
    for hours in HOURS {
        expect(holder.post("leases/renew", json!({"subject": "job", "lease_duration_seconds": 1})), 200);
        set_clock(&server, hours);
        wait_until(|| rival.lease("claim", "job").status == 201);
        expect(rival.lease("release", "job"), 200);
        expect(holder.lease("claim", "job"), 201);
    }
    server.stop();
}

#[test]
fn a_waiting_pull_is_neither_retired_nor_stalled_and_the_log_keeps_its_order() {
    require!("faketime");
    let mut server = start();
    let monitor = server.monitor();
    let (reader, idle) = (monitor.subscribe("reader"), monitor.subscribe("idle"));
    let published = HOURS.map(|hours| {
        let newcomer = monitor.subscribe(&hours.to_string());
        expect(newcomer.ack(u64::MAX), 200);
        thread::scope(|scope| {
            let waiting = scope.spawn(|| newcomer.page("wait=50"));
            wait_until(|| has_pulled(&server, &newcomer.id));
            let timing_out = scope.spawn(|| reader.page("wait=1&types=test.*&subjects=none"));
            set_clock(&server, hours);
            assert!(seqs(&timing_out.join().unwrap()).is_empty());
            let seq = monitor.publish(json!({}));
            assert_eq!(seqs(&waiting.join().unwrap()), [seq]);
            seq
        })
    });
    assert_eq!(seqs(&idle.page("")), published);
    server.stop();
}
