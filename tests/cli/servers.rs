//! Other servers, through a real sshd on loopback.

mod failures;
mod host_keys;
mod operations;
mod reach;
mod sshd;
mod tools;

use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use self::sshd::{Sshd, add_table};
use crate::sandbox::{MONITOR, Sandbox, files_under, fixture, json_of, step, text, wait_for};
use crate::workload::Workload;

/// A Node whose inspector is closed, so that attaching leaves something to put back.
fn sick_node(server: &Sshd) -> Workload {
    server.far.start("shop-js", "node-unread --inspect-port=0 server.js render")
}

/// Returns once the target has worked for two seconds under investigation.
fn wait_until_watched(workload: &Workload) {
    wait_for("monitor to connect", || workload.is_connected().then_some(()));
    let ticks = workload.cpu_ticks();
    wait_for("the target to work", || (workload.cpu_ticks() > ticks + 200).then_some(()));
}

/// Starts a five-minute investigation, in a process group of its own as a shell would.
fn begin(here: &Sandbox, workload: &Workload) -> Child {
    let mut command = here.command(&["investigate", &workload.pid().to_string(), "--server", "web"]);
    command.args(["--duration", "5m", "--attach"]).process_group(0);
    let monitor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until_watched(workload);
    monitor
}

fn assert_put_back(server: &Sshd, workload: &Workload) {
    wait_for("the inspector to close", || workload.ports().is_empty().then_some(()));
    wait_for("the server's monitor to clear up", || server.left_behind().is_empty().then_some(()));
    workload.assert_running_freely();
}

#[test]
fn one_fault_on_three_servers_is_one_issue_with_its_evidence_here() {
    require!("sshd", "ssh", "node");
    let server = Sshd::start();
    let mut here = server.client();
    here.set("MONITOR_RELEASE", "1.4");
    server.add_server(&here, "web2", MONITOR);
    server.add_script(&here, "web3", r#"printf 'Welcome\n{"a":1}\nno line end'; "$MONITOR" "$@"; echo Bye"#);
    let reports = ["web", "web2", "web3"].map(|name| {
        let workload = sick_node(&server);
        let report = here.investigate(&workload, &["--server", name, "--attach", "--ttl", "2w"]);
        workload.assert_blamed(&report, "cpu", &["renderCatalog"]);
        assert_eq!(
            (&report["occurrence"]["host"], &report["occurrence"]["release"]),
            (&json!(name), &json!("1.4"))
        );
        report
    });
    assert_eq!(reports.each_ref().map(|report| report["novelty"] == "new"), [true, false, false]);
    assert!(reports.iter().all(|report| report["issue"]["id"] == reports[0]["issue"]["id"]));
    assert_eq!(server.left_behind(), Vec::<std::path::PathBuf>::new());

    let report = &reports[2];
    assert_eq!((&report["verdict"], &report["issue"]["occurrence_count"]), (&json!("complete"), &json!(3)));
    assert_eq!(step(report, "correlate")["receipt"]["provider"], "built-in");
    assert!(
        report["correlations"][0]["source"].is_array() && !report["touched"].as_array().unwrap().is_empty()
    );
    let profile = std::path::Path::new(report["profile"]["path"].as_str().unwrap());
    assert!(profile.starts_with(here.home()) && profile.is_file());
    let uri = report["stash"]["uri"].as_str().unwrap();
    assert_eq!(here.json(&["incidents", "show", uri])["manifest"]["ttl"], "2w");
    assert_eq!(report["server"], "web3");
    assert!(here.stdout(&["report", uri]).contains(&format!("pid {} on web3", report["pid"])));
    let elsewhere = here.json(&["replay", uri, "--store", here.path("other.db").to_str().unwrap()]);
    assert_eq!(
        (&elsewhere["finding"], &elsewhere["occurrence"]["host"]),
        (&report["finding"], &json!("web3"))
    );
}

#[test]
fn no_save_records_the_occurrence_alone_and_a_copy_is_made_only_here() {
    require!("sshd", "ssh", "gcc", "python3");
    let server = Sshd::start();
    let (mut here, workload) = (server.client(), server.far.start("indexer-c", "./app words"));
    let report = here.investigate(&workload, &["--server", "web", "--no-save", "--duration", "1s"]);
    assert!(report["stash"].is_null() && report["occurrence"]["host"] == "web", "{report:#}");
    assert!(!files_under(&here.home()).iter().any(|file| file.ends_with("manifest.json")));

    let path = format!("{}:{}", fixture("companions").display(), std::env::var("PATH").unwrap());
    let (near_vault, far_vault) = (here.path("vault"), server.far.path("vault"));
    [&near_vault, &far_vault].into_iter().for_each(|vault| std::fs::create_dir(vault).unwrap());
    server.add_script(
        &here,
        "vaulted",
        &format!(r#"PATH='{path}' FCHEAP_DOUBLE_VAULT={far_vault:?} exec "$MONITOR" "$@""#),
    );
    here.set("PATH", path);
    here.set("FCHEAP_DOUBLE_VAULT", near_vault);
    let report = here.investigate(&workload, &["--server", "vaulted", "--duration", "1s"]);
    assert_eq!(step(&report, "stash")["receipt"]["provider"], "fcheap", "{:#}", report["steps"]);
    assert!(files_under(&far_vault).is_empty());
}

#[test]
fn ctrl_c_here_ends_the_window_there_and_the_report_comes_back() {
    require!("sshd", "ssh", "node");
    let server = Sshd::start();
    let (here, workload) = (server.client(), sick_node(&server));
    let monitor = begin(&here, &workload);
    kill_process_group(Pid::from_child(&monitor), Signal::INT).unwrap();
    let report = json_of(&monitor.wait_with_output().unwrap());
    workload.assert_blamed(&report, "cpu", &["renderCatalog"]);
    assert_eq!(step(&report, "profile")["limitation_code"], "interrupted");
    assert_eq!(report["occurrence"]["host"], "web");
    assert_put_back(&server, &workload);
}

#[test]
fn a_dropped_connection_is_said_and_leaves_the_target_as_it_was() {
    require!("sshd", "ssh", "node");
    let server = Sshd::start();
    let (here, workload) = (server.client(), sick_node(&server));
    let monitor = begin(&here, &workload);
    server.cut_connections();
    let output = monitor.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert!(text(&output.stderr).contains("\"web\" dropped the connection"), "{}", text(&output.stderr));
    assert_put_back(&server, &workload);
    assert!(files_under(&here.home()).is_empty());
}

#[test]
fn killing_monitor_here_leaves_the_target_there_as_it_was() {
    require!("sshd", "ssh", "node");
    let server = Sshd::start();
    let (here, workload) = (server.client(), sick_node(&server));
    let mut monitor = begin(&here, &workload);
    monitor.kill().unwrap();
    monitor.wait().unwrap();
    assert_put_back(&server, &workload);
}

#[test]
fn what_cannot_run_on_a_server_is_refused_and_a_local_server_needs_no_ssh() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    let (recording, mark) = (here.fault_file(1), here.path("ran"));
    for command in [&["replay", &recording][..], &["stash"], &["issues", "list"], &["config", "path"]] {
        assert!(here.error(&[command, &["--server", "web"]].concat()).contains("this machine only"));
    }
    let message = here.error(&["--server", "web", "investigate", "--", "touch", mark.to_str().unwrap()]);
    assert!(message.contains("starts no command on a server") && !mark.exists(), "{message}");
    assert!(files_under(&here.home()).is_empty());

    add_table(&here, "me", &format!("local = true\nhost = '127.0.0.1'\nport = {}", server.port));
    assert!(here.json(&["investigate", "--server", "me"])["processes"].is_array());
    assert!(here.json(&["replay", &recording, "--server", "me"])["issue"].is_object());
    assert_eq!(server.connection_count(), 0);
}

/// The reply of the far side's command to one call, made without ssh.
fn reply_to(sandbox: &Sandbox, call: &Value) -> Value {
    let mut far =
        sandbox.command(&["answer-ssh"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdin = far.stdin.take().unwrap();
    std::io::Write::write_all(&mut stdin, format!("{call}\n").as_bytes()).unwrap();
    let output = text(&far.wait_with_output().unwrap().stdout);
    serde_json::from_str(output.lines().last().unwrap().strip_prefix("@monitor ").unwrap()).unwrap()
}

#[test]
fn the_far_side_has_a_gate_of_its_own() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let (workload, mark) = (sandbox.start("indexer-c", "./app words"), sandbox.path("ran"));
    let call = |operation, confirm, request| {
        reply_to(
            &sandbox,
            &json!({"protocol": 2, "operation": operation, "confirm": confirm, "request": request}),
        )
    };
    for operation in ["kill", "investigate", "profile"] {
        let reply = call(operation, false, json!({"targets": [{"pid": workload.pid()}]}));
        assert_eq!(reply["failed"]["code"], "refused", "{reply}");
    }
    workload.assert_running_freely();

    let second = json!({"secs": 1, "nanos": 0});
    let start = json!({"target": {"command": ["touch", mark]}, "duration": second, "host": "web"});
    assert!(call("investigate", true, start)["unsupported"].is_object());
    assert!(call("reboot", true, json!({}))["unsupported"].is_object());
    assert!(reply_to(&sandbox, &json!({"protocol": 3, "operation": "ports"}))["unsupported"].is_object());
    assert_eq!(reply_to(&sandbox, &json!("ports"))["failed"]["code"], "invalid_argument");
    assert!(!mark.exists());
}
