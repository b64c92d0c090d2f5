//! Services that wait, from the command line.

use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{Sandbox, wait_for, which};
use crate::workload::Workload;

/// `rig` is the peer's delay, and the load as a path, a number of clients and their pause.
fn start(sandbox: &Sandbox, build: &str, rig: &str, command: &str) -> Workload {
    sandbox.checkout("waits-mix").sh(build).start(&format!("python3 rig.py {rig} -- {command}"))
}

/// With no duration, so that a crowded machine gets the time that it needs.
fn investigate(sandbox: &Sandbox, app: &Workload, flags: &[&str]) -> Value {
    let report = sandbox.json(&[&["investigate", &app.pid().to_string()], flags].concat());
    app.assert_running_freely();
    report
}

#[test]
fn a_wait_is_followed_to_its_peers_and_every_view_and_its_replay_show_that() {
    require!("python3");
    let sandbox = Sandbox::new();
    let app = start(&sandbox, "true", "chain /price,4,0", "python3 slow.py threads");
    let report = investigate(&sandbox, &app, &[]);
    app.assert_blamed(&report, "waiting", &["fetch"]);
    let (peer, bundle) = (&report["finding"]["waits_for"], report["stash"]["uri"].as_str().unwrap());
    assert!(
        peer["pid"].is_u64() && peer["pid"] != app.pid() && peer["finding"]["culprit"]["func"] == "fetch",
        "{peer:#}"
    );
    assert!(report["touched"].to_string().contains("in the peer at"), "{}", report["touched"]);
    assert_eq!(sandbox.json(&["replay", bundle])["finding"], report["finding"]);
    let page = sandbox.stdout(&["report", bundle, "--format", "html"]);
    assert!(["Where the time goes", "Chain", "Workers"].iter().all(|heading| page.contains(heading)));

    let analysis = sandbox.json(&["analyze", "--pid", &app.pid().to_string(), "--window", "3s"]);
    assert_eq!(analysis["diagnoses"][0]["symptom"], "waiting", "{analysis:#}");
}

#[test]
fn two_callers_of_one_helper_are_two_issues_and_another_port_is_none() {
    require!("python3");
    let sandbox = Sandbox::new();
    let issues = ["price", "stock", "price"].map(|path| {
        let app = start(&sandbox, "true", &format!("2 /{path},3,0"), "python3 slow.py threads");
        let report = investigate(&sandbox, &app, &[]);
        app.assert_blamed(&report, "waiting", &["fetch"]);
        report["issue"]["id"].clone()
    });
    assert!(issues[0] != issues[1] && issues[0] == issues[2], "{issues:?}");
}

#[test]
fn tasks_and_the_owners_of_locks_are_read_in_every_python() {
    require!("python3");
    let versions = (8..=14).map(|minor| format!("python3.{minor}")).filter(|python| {
        which(python)
            .is_some_and(|path| std::process::Command::new(path).arg("-V").output().unwrap().status.success())
    });
    for python in versions.chain(["python3".into()]) {
        let sandbox = Sandbox::new();
        let app = start(&sandbox, "true", "600 /price,3,0", &format!("{python} tasks.py streams"));
        app.assert_blamed(&investigate(&sandbox, &app, &[]), "waiting", &["ask"]);
        let app = start(&sandbox, "true", "1 -", &format!("{python} slow.py reentrant"));
        let report = investigate(&sandbox, &app, &[]);
        app.assert_blamed(&report, "blocked", &["crossed"]);
        assert_eq!(
            report["finding"]["deadlock"].as_array().map(Vec::len),
            Some(2),
            "{python}: {:#}",
            report["finding"]
        );
    }
}

#[test]
fn greenlets_goroutines_java_threads_and_awaits_give_their_lines() {
    require!("python3", "python-with-gevent", "go", "javac", "node");
    for (build, path, command, function) in [
        ("true", "price", "python-with-gevent slow.py greenlets", "application"),
        ("go build -ldflags='-s -w' -o app ./shop", "search", "./app", "shard"),
        ("javac -g Shop.java", "price", "java Shop", "ask"),
        ("true", "price", "node --inspect-port=0 app.js", "loadProfile"),
    ] {
        let sandbox = Sandbox::new();
        let app = start(&sandbox, build, &format!("2 /{path},6,0"), command);
        app.assert_blamed(&investigate(&sandbox, &app, &["--attach"]), "waiting", &[function]);
    }
}

#[test]
fn a_promise_hook_goes_by_itself_when_monitor_is_killed() {
    require!("python3", "node");
    let sandbox = Sandbox::new();
    let spy = r#"const { promiseHooks: hooks } = require("node:v8"), fs = require("node:fs"), { createHook } = hooks;
        hooks.createHook = (it) => { const stop = createHook(it); fs.writeFileSync("hooked", ""); return () => (stop(), fs.rmSync("hooked")); };"#;
    let app =
        start(&sandbox, &format!("echo '{spy}' >> app.js"), "2 /price,6,0", "node --inspect-port=0 app.js");
    let arguments = ["investigate", &app.pid().to_string(), "--attach", "--duration", "5m"];
    let (mut run, hooked) =
        (sandbox.command(&arguments).stdout(Stdio::null()).spawn().unwrap(), app.folder.join("hooked"));
    wait_for("the hook", || hooked.exists().then_some(()));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_for("the hook to go", || (!hooked.exists()).then_some(()));
    app.assert_running_freely();
}
