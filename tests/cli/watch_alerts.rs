//! `monitor watch`: its lines, its quick rules, its deliveries and its limits.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{Sandbox, text, wait_for};
use crate::watch::quick_sandbox;
use crate::watcher::{QUICK, Receiver};

const NOBODY: [&str; 2] = ["--name", "no process has this name"];

/// Any machine is past this memory threshold.
fn overloaded(more_settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.settings(&(QUICK.replace("memory = 0", "memory = 0.001") + more_settings));
    sandbox
}

fn once(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let lines = sandbox.stdout(&[&["watch", "--once"], &NOBODY[..], flags].concat());
    let lines = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line["alert"]["rule"] != "swap_pressure").collect()
}

#[test]
fn once_prints_a_tick_and_delivers_and_stashes_its_alerts_before_it_ends() {
    let (mut sandbox, receiver) = (overloaded(""), Receiver::answering(&[]));
    sandbox.set("MONITOR_PROJECT", "shop");
    let lines = once(&sandbox, &["--stash", "--stash-ttl", "2d", "--webhook", &receiver.url]);
    let [tick, alert, stash] = &lines[..] else { panic!("{lines:#?}") };
    assert_eq!([&tick["type"], &alert["type"], &stash["type"]], ["tick", "alert", "stash"]);
    assert!(tick["cpu"]["usage_percent"].is_number() && tick["memory"]["total_bytes"].is_number());
    assert!(tick["network"].is_object() && tick["hostname"].is_string() && tick["timestamp"].is_string());
    assert_eq!([&alert["alert"]["rule"], &alert["alert"]["severity"]], ["mem_threshold", "warning"]);
    assert!(
        receiver
            .requests()
            .iter()
            .any(|(_, body)| body["detail"] == alert["alert"]["detail"] && body["text"].is_string())
    );
    assert_eq!(
        [&stash["issue"]["kind"], &stash["issue"]["project"]],
        ["monitor.alert.mem_threshold", "shop"]
    );
    assert_eq!(
        sandbox.json(&["incidents", "show", stash["stash"]["uri"].as_str().unwrap()])["manifest"]["ttl"],
        "2d"
    );
    let record = sandbox.alert_history().remove(0);
    assert_eq!(
        [record.metric, record.action_taken, record.action_result],
        ["memory", "stash, webhook", "success"]
    );
}

#[test]
fn the_quick_rules_name_their_processes_and_do_not_repeat() {
    require!("gcc");
    let sandbox = quick_sandbox("");
    let (parent, leaky) =
        (sandbox.start("queue-c", "./app zombie"), sandbox.start("indexer-c", "./app leak"));
    let watcher = sandbox.watch(&["--pid", &parent.pid().to_string(), "--pid", &leaky.pid().to_string()]);
    parent.signal(Signal::USR1);
    let (zombie, growth) = (watcher.nth("alert", "zombie_process", 0), watcher.nth("alert", "rss_growth", 0));
    assert!(zombie["alert"]["detail"].as_str().unwrap().contains(&format!("its parent, {},", parent.pid())));
    assert_eq!((&growth["alert"]["pid"], &growth["alert"]["process"]), (&leaky.pid().into(), &"app".into()));
    assert!(growth["alert"]["diagnosis"]["next_actions"].is_array());
    watcher.ticks(10);
    assert_eq!(["zombie_process", "rss_growth"].map(|rule| watcher.of_rule("alert", rule).len()), [1, 1]);
    assert!(watcher.lines("stash").is_empty());
}

#[test]
fn a_failing_receiver_is_tried_again_with_the_same_key() {
    let (sandbox, receiver) = (overloaded(""), Receiver::answering(&["503 Busy", "429 Slow down"]));
    let mut watcher = sandbox.watch(&[&NOBODY[..], &["--webhook", &receiver.url]].concat());
    let (first, third) = (receiver.nth(0), receiver.nth(2));
    assert!(first == third && first.0.contains("idempotency-key: "));
    watcher.terminate();
    assert_eq!(sandbox.alert_history()[0].action_result, "success");
    assert!(watcher.everything().contains("answered 503") && !watcher.everything().contains("s3cret"));
}

#[test]
fn a_receiver_that_hangs_delays_nothing_and_its_queue_is_bounded() {
    let (sandbox, receiver) = (overloaded("alert_cooldown = 0"), Receiver::answering(&[""; 9]));
    let mut watcher =
        sandbox.watch(&[&NOBODY[..], &["--webhook", &receiver.url, "--delivery-limit", "2"]].concat());
    receiver.nth(0);
    watcher.warning("a delivery was dropped");
    watcher.nth("alert", "mem_threshold", 8);
    watcher.terminate();
    assert!(sandbox.alert_history().iter().all(|record| record.action_result == "failed"));
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Receiver::answering(&[]);
    let moved = format!("307 Moved\r\nlocation: {}", elsewhere.url);
    let (sandbox, receiver) = (overloaded(""), Receiver::answering(&[&moved, &moved]));
    let watcher = sandbox.watch(&[&NOBODY[..], &["--webhook", &receiver.url]].concat());
    assert!(watcher.warning("no redirect is followed").ends_with("it is given up"));
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_notification_gets_a_process_name_as_plain_text() {
    require!("gcc");
    let mut sandbox = quick_sandbox("");
    let shown = sandbox.path("shown");
    let double =
        sandbox.write("bin/notify-send", format!("#!/bin/sh\nprintf '%s\\n' \"$@\" >> {}", shown.display()));
    std::fs::set_permissions(double, std::fs::Permissions::from_mode(0o755)).unwrap();
    sandbox.set("PATH", sandbox.path("bin"));
    let app = sandbox.checkout("queue-c").built().sh("mv -- app '-a <b>&$x'").start("'./-a <b>&$x'");
    let (pid, mut watcher) = (app.pid(), sandbox.watch(&["--notify", "--pid", &app.pid().to_string()]));
    drop(app);
    watcher.wait_for_success();
    let expected = format!("--\nmonitor: process_vanished\n-a &lt;b&gt;&amp;$x (pid {pid}): it has ended\n");
    assert!(std::fs::read_to_string(shown).unwrap().contains(&expected));
}

#[test]
fn the_disk_cap_removes_spare_bundles_and_then_refuses_new_ones() {
    let sandbox = overloaded("");
    let stash = || once(&sandbox, &["--stash"]).pop().unwrap();
    let opens = |line: &Value| {
        sandbox.run(&["incidents", "show", line["stash"]["uri"].as_str().unwrap()]).status.success()
    };
    let (manual, earlier) = (sandbox.json(&["stash"]), [stash(), stash(), stash()]);
    sandbox.stdout(&["config", "set", "retention.disk_cap", "1KB"]);
    let capped = stash();
    assert!(
        capped["stash"].is_null() && capped["stash_error"].as_str().unwrap().contains("retention.disk_cap")
    );
    assert_eq!(capped["issue"]["occurrence_count"], 4);
    assert_eq!((opens(&manual), earlier.each_ref().map(opens)), (true, [true, false, true]));
}

#[test]
fn old_alerts_leave_the_history() {
    let sandbox = overloaded("[retention]\nalerts = '1s'");
    once(&sandbox, &[]);
    let first = sandbox.alert_history().remove(0);
    wait_for("the first alert to be pruned", || {
        once(&sandbox, &[]);
        (!sandbox.alert_history().contains(&first)).then_some(())
    });
}

#[test]
fn changed_settings_apply_at_once_and_broken_ones_are_only_a_warning() {
    let sandbox = quick_sandbox("");
    let watcher = sandbox.watch(&NOBODY);
    sandbox.stdout(&["config", "set", "thresholds.memory", "0.001"]);
    watcher.nth("alert", "mem_threshold", 0);
    sandbox.settings("[thresholds]\ncpu = 'lots'");
    watcher.warning("config.toml:2: thresholds.cpu must be");
    watcher.ticks(2);
}

#[test]
fn a_reader_that_leaves_ends_it_cleanly() {
    let sandbox = quick_sandbox("");
    let mut command = sandbox.command(&[&["watch"], &NOBODY[..]].concat());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    wait_for("the watcher to end", || child.try_wait().unwrap());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && !text(&output.stderr).contains("Error"), "{output:?}");
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let sandbox = Sandbox::new();
    for (flags, expected) in [
        (&["--pid", "4194304"][..], "there is no process 4194304"),
        (&["--interval", "1ms"], "from 100ms to 1h"),
        (&["--investigate", "--duration", "1h"], "from 1s to 5m"),
        (&["--attach"], "--investigate"),
        (&["--delivery-limit", "0"], "delivery limit"),
        (&["--webhook", "hook/s3cret"], "--webhook must be an http"),
    ] {
        let message = sandbox.error(&[&["watch", "--once"], &NOBODY[..], flags].concat());
        assert!(message.contains(expected) && !message.contains("s3cret"), "{message}");
    }
    let own_pid = sandbox.shell("exec $MONITOR watch --once --investigate --pid $$");
    assert!(text(&own_pid.stderr).contains("it is monitor itself"));
}

#[test]
fn a_protected_process_is_alerted_on_and_never_investigated() {
    require!("gcc");
    let sandbox = quick_sandbox("");
    let checkout = sandbox.checkout("indexer-c").built().sh("mv app powerd");
    let family = checkout.start("sh -c './powerd words; true'");
    let watcher = sandbox.watch(&["--investigate", "--pid", &family.pid().to_string(), "-d", "1s"]);
    assert_eq!(watcher.nth("alert", "stays_sick", 0)["alert"]["process"], "powerd");
    watcher.ticks(15);
    assert!(watcher.lines("stash").is_empty() && !watcher.everything().contains("cannot investigate"));
}
