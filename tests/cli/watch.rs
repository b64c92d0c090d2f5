//! `monitor watch --investigate`, and what it keeps of a process that vanishes.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::Signal;
use serde_json::Value;

use crate::sandbox::{Sandbox, wait_for};
use crate::watcher::{QUICK, Receiver};
use crate::workload::Workload;

pub(crate) fn quick_sandbox(more_settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.settings(&format!("{QUICK}{more_settings}"));
    sandbox
}

/// A name that no process but this test's has.
fn unique_name() -> String {
    static NAMES: AtomicUsize = AtomicUsize::new(0);
    format!("q{}n{}", std::process::id(), NAMES.fetch_add(1, Ordering::Relaxed))
}

fn start_as(sandbox: &Sandbox, name: &str) -> Workload {
    sandbox.checkout("queue-c").built().sh(&format!("mv app {name}")).start(&format!("./{name}"))
}

fn history_in(line: &Value) -> Vec<Value> {
    let snapshot = std::fs::read(format!("{}/snapshot.json", line["stash"]["local_path"].as_str().unwrap()));
    serde_json::from_slice::<Value>(&snapshot.unwrap()).unwrap()["history"].as_array().unwrap().clone()
}

#[test]
fn a_program_that_turns_sick_later_becomes_one_issue_and_one_delivery() {
    require!("gcc");
    let (sandbox, name, receiver) = (quick_sandbox(""), unique_name(), Receiver::answering(&[]));
    let mut watcher =
        sandbox.watch(&["--investigate", "--name", &name, "-d", "2s", "--webhook", &receiver.url]);
    let (app, bystander) = (start_as(&sandbox, &name), start_as(&sandbox, &unique_name()));
    watcher.ticks(15);
    assert_eq!(watcher.lines("stash"), [] as [Value; 0]);

    app.signal(Signal::USR1);
    bystander.signal(Signal::USR1);
    let line = watcher.nth("stash", "stays_sick", 0);
    let (_, delivered) = receiver.nth(0);
    // It is still sick, and its cooldown has only begun.
    watcher.ticks(20);
    watcher.terminate();

    app.assert_blamed(&delivered, "cpu", &["rescan_backlog"]);
    assert_eq!((watcher.lines("stash").len(), receiver.requests().len()), (1, 1));
    let issues = sandbox.json(&["issues", "list"]);
    assert_eq!((issues.as_array().unwrap().len(), &issues[0]["occurrence_count"]), (1, &1.into()));
    assert_eq!((&issues[0]["id"], &issues[0]["culprit"]), (&delivered["issue"]["id"], &delivered["culprit"]));
    assert_eq!((&delivered["novelty"], &delivered["pid"]), (&"new".into(), &app.pid().into()));

    let history = history_in(&line);
    assert!(
        history.len() >= 15 && history.iter().all(|reading| reading["at_seconds"].as_f64().unwrap() <= 0.0)
    );
    let manifest =
        &sandbox.json(&["incidents", "show", delivered["evidence_uri"].as_str().unwrap()])["manifest"];
    assert_eq!((&manifest["trigger"], &manifest["alert"]), (&"alert".into(), &line["alert"]));
    let record = sandbox.alert_history().into_iter().find(|record| record.issue_id.is_some()).unwrap();
    assert_eq!((&*record.action_taken, &*record.action_result), ("investigate, webhook", "success"));
}

#[test]
fn a_fault_is_delivered_when_it_is_new_or_regresses_and_not_when_it_recurs() {
    require!("gcc");
    let receiver = Receiver::answering(&[]);
    let sandbox =
        quick_sandbox(&format!("investigation_cooldown = '1s'\n[webhook]\nurl = '{}'", receiver.url));
    let app = sandbox.start("indexer-c", "./app words");
    let watcher = sandbox.watch(&["--investigate", "--pid", &app.pid().to_string(), "-d", "1s"]);
    let second = watcher.nth("stash", "stays_sick", 1);
    assert_eq!(second["novelty"], "recurred");
    sandbox.stdout(&["issues", "resolve", second["issue"]["id"].as_str().unwrap()]);
    assert_eq!([0, 1].map(|index| receiver.nth(index).1["novelty"].clone()), ["new", "regressed"]);
}

#[test]
fn each_symptom_is_caught_and_investigations_take_turns() {
    require!("gcc");
    let sandbox = quick_sandbox("");
    let faults = [
        ("indexer-c", "leak", "memory"),
        ("indexer-c", "descriptors", "descriptors"),
        ("indexer-c", "deadlock", "blocked"),
        ("pool-c", "threads", "tasks"),
    ];
    let built = faults
        .map(|(program, fault, _)| (sandbox.checkout(program).built().sh(&format!("mv app {fault}")), fault));
    let apps = built.map(|(checkout, fault)| checkout.start(&format!("./{fault} {fault}")));
    let pids = apps.each_ref().map(|app| app.pid().to_string()).join(",");
    let watcher = sandbox.watch(&["--investigate", "--pid", &pids, "-d", "2s"]);
    watcher.nth("stash", "stays_sick", faults.len() - 1);

    let lines = watcher.lines("stash");
    for (app, (_, _, symptom)) in apps.iter().zip(faults) {
        let line = lines.iter().find(|line| line["alert"]["pid"] == app.pid()).unwrap();
        assert_eq!(line["finding"]["symptom"], symptom, "{line:#}");
        let report = sandbox.json(&["replay", line["stash"]["uri"].as_str().unwrap()]);
        assert!(!report["touched"].to_string().contains("ptrace"), "it attached: {}", report["touched"]);
    }
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    for pair in lines.windows(2) {
        assert!(time(&pair[0]["timestamp"]) <= time(&pair[1]["occurrence"]["observed_at"]));
    }
}

#[test]
fn requests_that_keep_waiting_for_a_peer_start_an_investigation() {
    require!("python3");
    let sandbox = quick_sandbox("");
    let app = sandbox.checkout("waits-mix").start("python3 rig.py 600 /price,4,0 -- python3 slow.py threads");
    let watcher = sandbox.watch(&["--investigate", "--pid", &app.pid().to_string()]);
    app.assert_blamed(&watcher.nth("stash", "stays_sick", 0), "waiting", &["fetch"]);
}

#[test]
fn with_attach_a_deadlock_gets_its_line() {
    require!("gcc");
    let sandbox = quick_sandbox("");
    let app = sandbox.start("indexer-c", "./app deadlock");
    let watcher = sandbox.watch(&["--investigate", "--attach", "--pid", &app.pid().to_string(), "-d", "1s"]);
    app.assert_blamed(&watcher.nth("stash", "stays_sick", 0), "blocked", &["flush_index", "rotate_log"]);
    app.assert_running_freely();
}

#[test]
fn false_alarms_start_no_investigation() {
    require!("gcc");
    let sandbox = Sandbox::new();
    sandbox.settings(&QUICK.replace("'2s'", "'6s'"));
    let modes = ["parked", "turns", "cache", "warmup"];
    let built = modes.map(|mode| (sandbox.checkout("pool-c").built(), mode));
    let apps = built.map(|(checkout, mode)| checkout.start(&format!("./app {mode}")));
    let pids = apps.each_ref().map(|app| app.pid().to_string()).join(",");
    let watcher = sandbox.watch(&["--investigate", "--pid", &pids]);
    watcher.ticks(60);
    assert_eq!(watcher.lines("tick").last().unwrap()["watched"], modes.len());
    assert_eq!(watcher.of_rule("alert", "stays_sick"), [] as [Value; 0]);
}

#[test]
fn sigterm_during_an_investigation_puts_the_target_back() {
    require!("node", "node-unread");
    let sandbox = quick_sandbox("");
    sandbox.write("spin.js", "console.log('ready'); setInterval(() => { for (let i = 0; i < 1e7; i++); });");
    let app = crate::workload::Checkout { folder: sandbox.path("") }.start("node-unread spin.js");
    let mut watcher =
        sandbox.watch(&["--investigate", "--attach", "--pid", &app.pid().to_string(), "-d", "5m"]);
    wait_for("the inspector to be in use", || app.is_connected().then_some(()));
    watcher.terminate();
    app.assert_running_freely();
    assert!(app.ports().is_empty(), "the inspector was left open");
}

#[test]
fn a_name_is_followed_across_a_restart_and_each_end_is_kept_with_its_history() {
    require!("gcc");
    let (sandbox, name) = (quick_sandbox("alert_cooldown = 0"), unique_name());
    let watcher = sandbox.watch(&["--name", &name]);
    for life in 0..2 {
        let app = start_as(&sandbox, &name);
        let pid = app.pid();
        watcher.ticks(6);
        drop(app);
        let line = watcher.nth("stash", "process_vanished", life);
        assert_eq!(
            (&line["occurrence"]["pid"], &line["issue"]["service"]),
            (&pid.into(), &name.as_str().into())
        );
        assert_eq!(line["issue"]["kind"], "monitor.alert.process_vanished");
        assert_eq!(line["issue"]["occurrence_count"], life + 1);
        assert!(history_in(&line).len() >= 4);

        let page = sandbox.path("report.html");
        sandbox.stdout(&["report", line["stash"]["uri"].as_str().unwrap(), "-o", page.to_str().unwrap()]);
        let page = std::fs::read_to_string(page).unwrap();
        assert!(page.contains("it has ended") && page.contains("<polyline"), "{page}");
        let replayed = sandbox.json(&["replay", line["stash"]["uri"].as_str().unwrap()]);
        assert_eq!(
            (&replayed["finding"], &replayed["issue"]["id"]),
            (&line["finding"], &line["issue"]["id"])
        );
    }
}

#[test]
fn a_service_is_found_by_its_script() {
    require!("python3");
    let (sandbox, name) = (quick_sandbox(""), unique_name());
    sandbox.write(&format!("{name}.py"), "import time\nprint('ready', flush=True)\ntime.sleep(600)");
    let start = |command: String| crate::workload::Checkout { folder: sandbox.path("") }.start(&command);
    let _app = start(format!("python3 {name}.py"));
    let _mere_mention = start(format!("sh -c 'echo ready; sleep 600' {name}"));
    assert_eq!(sandbox.watch(&["--name", &name]).lines("tick")[0]["watched"], 1);
}

#[test]
fn it_ends_with_the_last_pid_that_it_was_given() {
    require!("gcc");
    let sandbox = quick_sandbox("");
    let app = sandbox.start("queue-c", "./app");
    let mut watcher = sandbox.watch(&["--pid", &app.pid().to_string()]);
    drop(app);
    watcher.wait_for_success();
    assert_eq!(watcher.of_rule("stash", "process_vanished").len(), 1);
}
