//! Each change of an issue reaches the feed once, whatever comes in between.

use std::fs;
use std::path::PathBuf;

use monitor_feed::Feed;
use monitor_test_support::Postgres;
use serde_json::json;

use crate::sandbox::{Sandbox, files_under};
use crate::scene::{Subscription, text, wait_until};
use crate::server::Server;

fn data(sandbox: &Sandbox, name: &str) -> PathBuf {
    sandbox.home().join(".local/share/monitor").join(name)
}

/// The last word of each type, once the log ends in `resolved`.
fn story(reader: &Subscription) -> Vec<String> {
    let mut words = Vec::new();
    wait_until(|| {
        let page = reader.page("limit=200");
        let types = page["observations"].as_array().unwrap().iter().map(|event| text(&event["type"]));
        words = types.map(|name| name.strip_prefix("monitor.issue.").unwrap().to_owned()).collect();
        words.last().is_some_and(|word| word == "resolved")
    });
    words
}

fn record(sandbox: &Sandbox, number: u32) -> String {
    text(&sandbox.replay_fault(number, &[])["issue"]["id"])
}

#[test]
fn the_feed_costs_nothing_until_it_is_used_and_then_has_the_whole_history() {
    let sandbox = Sandbox::new();
    let id = record(&sandbox, 1);
    _ = [1, 2].map(|number| record(&sandbox, number));
    for action in ["show", "ignore", "reopen", "resolve"] {
        sandbox.stdout(&["issues", action, &id]);
    }
    record(&sandbox, 3);
    sandbox.stdout(&["issues", "resolve", &id]);
    assert!(!files_under(&sandbox.home()).iter().any(|file| file.ends_with("feed.db")));

    let server = Server::of_issues(sandbox);
    let reader = server.follow_issues("reader");
    assert_eq!(story(&reader), ["opened", "recurred", "resolved", "regressed", "resolved"]);
    let count = |query| reader.page(query)["observations"].as_array().unwrap().len();
    assert_eq!(["%23service=shop", "%23service=other"].map(count), [5, 0]);
}

#[test]
fn a_named_store_is_empty_until_somebody_subscribes_to_the_issues() {
    let mut server = Server::start();
    let id = record(&server.sandbox, 1);
    server.stop();
    server.resume();
    assert!(server.lines[0].ends_with("monitors 0, head 0"));
    assert_eq!(server.get("/monitors", "").body["monitors"], json!([]));
    let reader = server.follow_issues("reader");
    // This command does not know the store, so only the server can relay it.
    server.sandbox.stdout(&["issues", "resolve", &id]);
    assert_eq!(story(&reader), ["opened", "resolved"]);
}

#[test]
fn a_change_is_published_with_no_server_running() {
    let sandbox = Sandbox::new();
    sandbox.stdout(&["feed", "subscribe", "reader"]);
    let feed = Feed::open(&data(&sandbox, "feed.db")).unwrap();
    let (before, mut number) = (feed.head().unwrap(), 0);
    // A command does not wait long for the feed, so on a busy machine it may be left to the next.
    wait_until(|| {
        number += 1;
        record(&sandbox, number);
        feed.head().unwrap() == before + u64::from(number)
    });
}

#[test]
fn a_broken_feed_fails_no_run_and_gets_what_it_missed_once() {
    let sandbox = Sandbox::new();
    let id = record(&sandbox, 1);
    sandbox.stdout(&["feed", "subscribe", "reader"]);
    let (store, aside) = (data(&sandbox, "feed.db"), sandbox.path("aside"));
    drop(Feed::open(&store).unwrap());
    fs::rename(&store, &aside).unwrap();
    fs::write(&store, "not a database").unwrap();
    assert_eq!(sandbox.replay_fault(2, &[])["issue"]["occurrence_count"], 2);
    assert!(text(&sandbox.json(&["issues", "show", &id])["lease_error"]).contains("is not a feed store"));
    assert!(sandbox.error(&["feed", "serve", "--port", "0"]).contains("is not a feed store"));

    fs::rename(&aside, &store).unwrap();
    let mut server = Server::of_issues(sandbox);
    server.kill();
    server.resume();
    server.sandbox.stdout(&["issues", "resolve", &id]);
    assert_eq!(story(&server.follow_issues("reader")), ["opened", "recurred", "resolved"]);
}

#[test]
fn an_issue_store_that_was_restored_from_a_backup_is_followed_on() {
    let mut server = Server::start();
    let (store, backup) = (data(&server.sandbox, "issues.db"), server.sandbox.path("backup"));
    let id = record(&server.sandbox, 1);
    fs::copy(&store, &backup).unwrap();
    record(&server.sandbox, 2);
    let reader = server.follow_issues("reader");
    wait_until(|| reader.page("")["lag"] == 2);
    server.stop();
    for leftover in ["issues.db-wal", "issues.db-shm"] {
        _ = fs::remove_file(data(&server.sandbox, leftover));
    }
    fs::copy(&backup, &store).unwrap();
    // It takes the cursor that the lost occurrence had.
    server.sandbox.stdout(&["issues", "resolve", &id]);
    server.resume();
    assert_eq!(story(&server.follow_issues("reader")), ["opened", "recurred", "resolved"]);
}

#[test]
fn the_server_says_when_it_cannot_read_the_issues_and_serves_on() {
    let sandbox = Sandbox::new();
    let store = sandbox.write("home/.local/share/monitor/issues.db", "not a database");
    let server = Server::of_issues(sandbox);
    let warning = server.warning();
    assert!(warning.contains("do not reach the feed") && warning.contains("issues.db"), "{warning}");
    server.monitor().publish(json!({}));
    fs::remove_file(store).unwrap();
    assert_eq!(server.warning(), "Issues reach the feed again");
}

#[test]
fn what_another_host_records_in_a_shared_store_arrives_also_after_an_outage() {
    let Some(mut postgres) = Postgres::start() else { return };
    let url = postgres.url(&postgres.new_database());
    let [here, elsewhere] = [Sandbox::new(), Sandbox::new()].map(|mut sandbox| {
        sandbox.set("MONITOR_ISSUES_STORE", &url);
        sandbox
    });
    let server = Server::of_issues(here);
    let reader = server.follow_issues("reader");
    let id = record(&elsewhere, 1);
    wait_until(|| reader.page("")["lag"] == 1);

    postgres.kill();
    assert!(server.warning().contains("do not reach the feed"));
    elsewhere.replay_fault(2, &[]);
    postgres.start_with(Some("server"));
    elsewhere.stdout(&["sync"]);
    elsewhere.stdout(&["issues", "resolve", &id]);
    assert_eq!(story(&reader), ["opened", "recurred", "resolved"]);
}
