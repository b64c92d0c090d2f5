//! `kill -9` under load.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use monitor_feed::Client;
use serde_json::json;

use crate::running::{Running, field};
use crate::scene::{expect, number};
use crate::server::Server;

const KILLS: usize = 4;
const PUBLISHERS: usize = 3;

/// Publishes through every outage, and returns the subject of each seq that the server confirmed.
fn publish_until(is_over: &AtomicBool, owner: &Client, publisher: usize) -> Vec<(u64, String)> {
    let mut confirmed = Vec::new();
    for count in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
        let subject = format!("{publisher}-{count}");
        match owner
            .post(&["monitors", "load", "observations"], &json!({"type": "test.a", "subject": subject}))
        {
            Ok(reply) => confirmed.push((number(&expect(reply, 201)["seq"]), subject)),
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    }
    confirmed
}

/// Ends the load however the test ends.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_watcher_misses_nothing_while_the_server_is_killed_again_and_again() {
    let mut server = Server::start();
    let monitor = server.monitor_with(json!({"id": "load"}));
    let owner = Client::new(&server.base(), &monitor.token).unwrap();
    let watcher = Running::start(&mut monitor.subscribe("reader").command(&["watch", "--limit", "200"]));

    let (mut printed, is_over) = (Vec::new(), AtomicBool::new(false));
    let mut read_until = |start: &str| loop {
        printed.push(watcher.line());
        if printed.last().unwrap().starts_with(start) {
            break;
        }
    };
    let confirmed: Vec<_> = thread::scope(|scope| {
        let (load, is_over, owner) = (Ends(&is_over), &is_over, &owner);
        let publishers: Vec<_> =
            (0..PUBLISHERS).map(|name| scope.spawn(move || publish_until(is_over, owner, name))).collect();
        for _ in 0..KILLS {
            (0..30).for_each(|_| read_until("OBS "));
            server.kill();
            read_until("DOWN ");
            server.resume();
            read_until("UP ");
        }
        drop(load);
        publishers.into_iter().flat_map(|publisher| publisher.join().unwrap()).collect()
    });
    let last = owner.post(&["monitors", "load", "observations"], &json!({"type": "test.b"})).unwrap();
    read_until(&format!("OBS seq={} ", last.body["seq"]));

    let (observations, others): (Vec<_>, Vec<_>) = printed.iter().partition(|line| line.starts_with("OBS "));
    let words: Vec<_> = others.iter().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(words, ["DOWN", "UP"].repeat(KILLS));
    let seen: BTreeMap<u64, _> = observations
        .iter()
        .map(|line| (field(line, "seq").parse().unwrap(), field(line, "subject")))
        .collect();
    assert_eq!(seen.len(), observations.len(), "an observation was printed twice");
    assert_eq!(seen.keys().copied().collect::<BTreeSet<_>>(), (3..=number(&last.body["seq"])).collect());
    assert!(confirmed.len() >= 100);
    for (seq, subject) in &confirmed {
        assert_eq!(seen.get(seq), Some(&subject.as_str()), "seq {seq} was confirmed");
    }
}

#[test]
fn a_cursor_and_a_lease_survive_the_kill() {
    let mut server = Server::start();
    let monitor = server.monitor();
    let reader = monitor.subscribe("reader");
    let next = monitor.publish(json!({"subject": "job"})) + 1;
    expect(reader.ack(next), 200);
    expect(reader.lease("claim", "job"), 201);
    let (path, token) = (format!("/subscriptions/{}", reader.id), reader.token);
    server.kill();
    server.resume();
    assert_eq!(server.get(&format!("{path}/pull"), &token).body["cursor"], next);
    let again = server.post(&format!("{path}/leases/claim"), &token, json!({"subject": "job"}));
    assert_eq!(again.body["idempotent"], true);
}
