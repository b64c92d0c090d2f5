//! What keeps the memory, and which line opened the descriptor.

use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{Sandbox, wait_for, which};
use crate::workload::Workload;

fn investigate(build: &str, command: &str, flags: &[&str]) -> (Workload, Value, Sandbox) {
    let sandbox = Sandbox::new();
    let app = sandbox.checkout("leaks-mix").sh(build).start(command);
    let report = sandbox.investigate(&app, flags);
    (app, report, sandbox)
}

#[test]
fn a_python_container_is_named_with_the_line_that_adds_to_it() {
    require!("python3");
    let oldest = ["python3.8", "python3.9", "python3.10"].into_iter().find(|python| {
        which(python)
            .is_some_and(|path| std::process::Command::new(path).arg("-V").output().unwrap().status.success())
    });
    for (python, how, function, name) in [
        ("python3", "global", "remember", "RENDERED"),
        (oldest.unwrap_or("python3"), "attribute", "note", "self.events"),
    ] {
        let (app, report, _sandbox) =
            investigate("true", &format!("{python} keep.py {how}"), &["--duration", "10s"]);
        app.assert_blamed(&report, "memory", &[function]);
        assert_eq!(report["finding"]["kept_by"]["name"], name);
    }
}

#[test]
fn diffuse_growth_in_python_gives_its_types_and_blames_no_line() {
    require!("python3");
    let (_app, report, _sandbox) = investigate("true", "python3 keep.py chain", &["--duration", "10s"]);
    let finding = &report["finding"];
    assert!(finding["symptom"] == "memory" && finding["culprit"].is_null(), "{finding:#}");
    assert!(finding["evidence"].to_string().contains("Link by"), "{finding:#}");
}

#[test]
fn native_allocations_and_descriptors_are_paired_with_their_ends() {
    require!("gcc");
    let build = "gcc -O2 -g -o app scratch.c";
    let (app, report, sandbox) = investigate(build, "./app", &["--attach", "--duration", "6s"]);
    app.assert_blamed(&report, "memory", &["remember"]);
    let unpaired = &sandbox.investigate(&app, &["--duration", "4s"])["finding"];
    assert!(
        unpaired["confidence"] == "low" && unpaired["summary"].to_string().contains("touch"),
        "{unpaired:#}"
    );

    let (app, report, _sandbox) = investigate(build, "./app descriptors", &["--duration", "8s"]);
    app.assert_blamed(&report, "descriptors", &["reopen"]);
}

#[test]
fn a_jvm_gives_the_line_the_field_and_its_own_limit_and_records_no_environment() {
    require!("javac");
    let command = "env PLANTED=only-in-the-environment java -Xmx400m -Xmn16m Sessions";
    let (app, report, sandbox) = investigate(
        "javac -g Sessions.java",
        command,
        &["--attach", "--max-pause", "9s", "--duration", "25s"],
    );
    app.assert_blamed(&report, "memory", &["login"]);
    let finding = &report["finding"];
    assert_eq!(finding["kept_by"]["name"], "Sessions.OPEN", "{finding:#}");
    assert!(finding["evidence"].to_string().contains("the runtime's limit on its heap"), "{finding:#}");
    assert_eq!(sandbox.files_holding("only-in-the-environment"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn the_python_line_that_opens_a_descriptor_or_starts_a_thread_is_named() {
    require!("python3");
    for (what, symptom, function) in [
        ("files", "descriptors", "reopen"),
        ("sockets", "descriptors", "dial"),
        ("threads", "tasks", "offload"),
    ] {
        let (app, report, _sandbox) =
            investigate("true", &format!("python3 handles.py {what}"), &["--duration", "10s"]);
        app.assert_blamed(&report, symptom, &[function]);
    }
}

#[test]
fn node_gives_the_line_that_keeps_where_a_snapshot_is_allowed_and_else_the_one_that_allocates() {
    require!("node");
    let flags = ["--attach", "--max-pause", "20s", "--duration", "25s"];
    let (app, report, _sandbox) = investigate("true", "node --inspect-port=0 listen.js", &flags);
    app.assert_blamed(&report, "memory", &["follow"]);
    assert_eq!(report["finding"]["kept_by"]["name"], "settings");

    let flags = ["--attach", "--max-pause", "100ms", "--duration", "8s"];
    let (_app, report, _sandbox) = investigate("true", "node --inspect-port=0 listen.js", &flags);
    assert!(!report["touched"].to_string().contains("snapshot"), "{:#}", report["touched"]);
    assert!(report["finding"]["kept_by"].is_null());
}

#[test]
fn node_gives_the_line_that_connects_the_sockets_that_stay_open() {
    require!("node");
    let flags = ["--attach", "--duration", "10s"];
    let (app, report, _sandbox) = investigate("true", "node --inspect-port=0 listen.js sockets", &flags);
    app.assert_blamed(&report, "descriptors", &["dial"]);
}

#[test]
fn node_gives_the_line_that_opens_the_files_that_stay_open() {
    require!("node");
    for (way, flags) in
        [("stream", "--attach"), ("callback", "--attach"), ("promise", "--attach"), ("direct", "--no-save")]
    {
        let (app, report, _sandbox) = investigate(
            "true",
            &format!("node --inspect-port=0 files.js {way}"),
            &[flags, "--duration", "12s"],
        );
        app.assert_blamed(&report, "descriptors", &[way]);
    }
}

#[test]
fn the_java_line_that_opens_a_file_or_starts_a_thread_is_named_with_no_flag() {
    require!("javac");
    for (command, symptom, function) in
        [("java Handles", "descriptors", "reopen"), ("java Handles threads", "tasks", "offload")]
    {
        let (app, report, _sandbox) = investigate("javac -g Handles.java", command, &["--duration", "10s"]);
        app.assert_blamed(&report, symptom, &[function]);
    }
}

#[test]
fn go_without_pprof_gives_its_line_and_gets_its_rate_back_however_monitor_ends() {
    require!("go");
    let build = "go build -ldflags=-s -o app store.go";
    let (app, report, sandbox) = investigate(build, "./app", &["--attach", "--duration", "15s"]);
    app.assert_blamed(&report, "memory", &["remember"]);
    let rate = || std::fs::read_to_string(app.folder.join("rate")).ok()?.parse::<u64>().ok();
    wait_for("the rate to be put back", || rate().filter(|rate| *rate == 0));

    let arguments = ["investigate", &app.pid().to_string(), "--attach", "--duration", "5m"];
    let mut run = sandbox.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    wait_for("the rate to be set", || rate().filter(|rate| *rate > 0));
    run.kill().unwrap();
    run.wait().unwrap();
    wait_for("the rate to be put back", || rate().filter(|rate| *rate == 0));
}
