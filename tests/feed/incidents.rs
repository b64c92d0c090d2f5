//! From a sick process to the agent that claims it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::running::{Running, field};
use crate::sandbox::{MONITOR, Sandbox};
use crate::scene::text;
use crate::server::Server;

/// Runs `script` as a user would, with `monitor` on PATH.
fn shell(sandbox: &Sandbox, script: &str) -> std::process::Command {
    let path =
        format!("{}:{}", Path::new(MONITOR).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut shell = sandbox.program("sh");
    shell.args(["-ec", script]).env("PATH", path);
    shell
}

#[test]
fn a_sick_process_becomes_a_line_and_one_of_two_subscribers_gets_its_lease() {
    require!("gcc");
    let server = Server::of_issues(Sandbox::new());
    let sandbox = &server.sandbox;
    let printed = sandbox.stdout(&["feed", "subscribe", "reader", "--base", &server.base()]);
    let (token, command) = printed.split_once(' ').unwrap();
    let watcher = Running::start(&mut shell(sandbox, &format!("{token} exec {command}")));
    let workload = sandbox.start("indexer-c", "./app words");
    let report = sandbox.investigate(&workload, &[]);
    drop(workload);

    let (line, id) = (watcher.line(), text(&report["issue"]["id"]));
    let fields = ["type", "subject", "tier", "origin"].map(|name| field(&line, name));
    assert_eq!(fields, ["monitor.issue.opened", &id, "measured", "probe"]);
    assert!(
        line.contains("count_words (indexer.c:") && line.contains(&text(&report["stash"]["uri"])),
        "{line}"
    );
    let racers = ["one", "two"].map(|name| (name, server.follow_issues(name)));
    assert_eq!(racers[0].1.page("")["observations"][0]["data"]["finding"], report["finding"]);

    assert_eq!(sandbox.json(&["issues", "show", &id]).get("lease"), None);
    let claims = racers
        .each_ref()
        .map(|(_, racer)| racer.command(&["lease", "claim", &id]).stdout(Stdio::piped()).spawn().unwrap());
    let claims = claims.map(|claim| claim.wait_with_output().unwrap());
    let won = claims.iter().position(|claim| claim.status.success()).unwrap();
    let ((name, winner), lost) = (&racers[won], &claims[1 - won]);
    let refusal: Value = serde_json::from_slice(&lost.stdout).unwrap();
    assert_eq!((lost.status.code(), text(&refusal["code"]).as_str()), (Some(1), "LEASE_HELD"));
    assert_eq!(refusal["holder"], format!("sub:{}", winner.id));
    assert_eq!(sandbox.json(&["issues", "show", &id])["lease"]["holder"], *name);
    assert!(sandbox.stdout(&["issues", "show", &id]).contains(&format!("held by {name} ({})", winner.id)));

    assert!(winner.command(&["lease", "complete", &id]).output().unwrap().status.success());
    assert_eq!(sandbox.json(&["issues", "show", &id]).get("lease"), None);
}

#[test]
fn the_quick_start_works_as_it_is_written() {
    require!("gcc");
    let (_, rest) = include_str!("../../docs/feed.md").split_once("```sh\n").unwrap();
    let (script, _) = rest.split_once("```").unwrap();
    assert!(script.lines().count() < 10);
    let sandbox = Sandbox::new();
    let workload = sandbox.start("indexer-c", "./app words");
    let port = monitor_test_support::free_port();
    let log = sandbox.path("log");
    let mut shell = shell(&sandbox, script);
    shell.env("PID", workload.pid().to_string()).env("MONITOR_FEED_PORT", port.to_string());
    let mut shell = shell.process_group(0).stdout(std::fs::File::create(&log).unwrap()).spawn().unwrap();
    let status = shell.wait().unwrap();
    // The server that it left in the background.
    kill_process_group(Pid::from_child(&shell), Signal::KILL).unwrap();

    let log = std::fs::read_to_string(log).unwrap();
    assert!(status.success(), "{log}");
    for expected in ["\"idempotent\":false", "held by fixer", "is now resolved", "\"ok\":true"] {
        assert!(log.contains(expected), "no {expected} in {log}");
    }
}
