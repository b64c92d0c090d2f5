//! The commands that look at the machine, or act on one process.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::mcp::sleeper;
use crate::sandbox::{AS_NOBODY, Sandbox, json_of, text};

fn analyze(sandbox: &Sandbox, pid: u32) -> Value {
    sandbox.json(&["analyze", "--pid", &pid.to_string(), "--window", "3s", "-i", "100ms"])
}

#[test]
fn a_snapshot_leaves_out_what_it_did_not_observe_and_says_what_it_cut() {
    let sandbox = Sandbox::new();
    let flags = ["snapshot", "--interval", "0", "--no-temperature-source", "--process-limit", "1"];
    let full = sandbox.json(&flags);
    assert!(full["cpu"].get("usage_percent").is_none() && full["memory"]["total_bytes"].is_u64());
    assert!(full["summary"].as_str().unwrap().starts_with("CPU not measured"));
    assert!(full["note"].as_str().unwrap().starts_with("1 of "), "{}", full["note"]);
    assert!(sandbox.stdout(&flags).contains("not observed: turned off by --no-temperature-source"));
    assert!(sandbox.error(&["snapshot", "--interval", "2h"]).contains("0 to 60s"));
}

#[test]
fn roots_processes_are_hidden_only_from_others_who_do_not_ask() {
    require_root!();
    let sandbox = Sandbox::new();
    let lists_this_test = |user: &str, flag: &str| {
        let list = json_of(&sandbox.shell(&format!("{user} $MONITOR ps --json --sort pid -n 1000 {flag}")));
        list["processes"].as_array().unwrap().iter().any(|row| row["pid"] == std::process::id())
    };
    assert!(
        lists_this_test("", "") && !lists_this_test(AS_NOBODY, "") && lists_this_test(AS_NOBODY, "--all")
    );
}

#[test]
fn doctor_fails_only_for_what_is_required() {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", sandbox.home());
    let checkup = sandbox.json(&["doctor"]);
    assert_eq!(checkup["codemap"], json!({"available": false, "note": "codemap not on PATH"}));
    assert!(checkup["recorder"]["available"] == false && checkup["recorder"]["recovery"].is_string());
    assert_eq!(checkup["profilers"]["go-pprof"]["runtimes"], json!(["go"]));
    sandbox.stdout(&["doctor", "--require", "go-pprof"]);
    assert!(
        sandbox.error(&["doctor", "--require", "go-pprof,vecgrep"]).ends_with("not available: vecgrep\n")
    );
    assert!(sandbox.error(&["doctor", "--strict"]).contains("codemap"));
    assert!(sandbox.error(&["doctor", "--require", "codemop"]).contains("choose from"));
}

#[test]
fn analyze_tells_a_leak_and_a_deadlock_from_an_idle_process() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let idle = analyze(&sandbox, sleeper(&sandbox).pid());
    assert_eq!(
        [&idle["healthy"], &idle["diagnoses"], &idle["window"], &idle["interval"]],
        [&json!(true), &json!([]), &json!("3s"), &json!("100ms")]
    );
    for (command, symptom) in [("./app leak", "memory"), ("./app deadlock", "blocked")] {
        let workload = sandbox.start("indexer-c", command);
        let analysis = analyze(&sandbox, workload.pid());
        assert!(analysis["healthy"] == false && analysis["diagnoses"][0]["symptom"] == symptom, "{analysis}");
    }
    assert!(sandbox.error(&["analyze", "--window", "2s", "-i", "1s"]).contains("4 readings"));
    assert!(sandbox.error(&["analyze", "--window", "61s"]).contains("at most 60s"));
}

#[test]
fn a_process_that_exits_during_the_window_is_not_healthy() {
    let sandbox = Sandbox::new();
    let brief = sandbox.checkout("no-perf-c").start("sh -c 'echo ready; exec sleep 1'");
    assert!(sandbox.error(&["analyze", &brief.pid().to_string(), "--window", "60s"]).contains("exited"));
}

#[test]
fn analyze_finds_the_sick_among_all_and_under_a_wrapper() {
    require_root!();
    require!("unshare");
    let sandbox = Sandbox::new();
    let script = "sleep 600 & sh -c \"yes > /dev/null; true\" & wrapper=$!
        $MONITOR analyze --window 2s --json > all.json; $MONITOR analyze $wrapper --window 2s --json";
    let wrapper =
        json_of(&sandbox.shell(&format!("unshare --pid --fork --kill-child --mount-proc sh -c '{script}'")));
    assert!(wrapper["note"].as_str().unwrap().starts_with("its descendant yes"), "{wrapper}");
    let all = json_of(&sandbox.shell("cat all.json"));
    assert_eq!(
        (all["diagnoses"].as_array().unwrap().len(), &all["diagnoses"][0]["process"]),
        (1, &json!("yes"))
    );
}

#[test]
fn kill_ends_each_process_unless_one_of_them_is_refused() {
    require_root!();
    require!("unshare");
    let sandbox = Sandbox::new();
    let script = format!(
        "mkfifo -m 666 /dev/shm/ready; sleep 600 & roots=$!
         {AS_NOBODY} sh -c \"echo > /dev/shm/ready; exec sleep 600\" & theirs=$!; read x < /dev/shm/ready
         $MONITOR kill $theirs $roots && exit 1
         $MONITOR kill $theirs 0 && exit 1
         $MONITOR kill $theirs $roots --json > refused.json && kill -0 $theirs && $MONITOR kill $theirs --json"
    );
    let output = sandbox.shell(&format!(
        "unshare --pid --fork --kill-child --mount-proc sh -c 'mount -t tmpfs none /dev/shm; {script}'"
    ));
    assert_eq!(json_of(&output)["results"][0]["outcome"], "terminated");
    assert!(text(&output.stderr).contains("nothing was signalled"));
    assert_eq!(json_of(&sandbox.shell("cat refused.json"))["refused"], true);
}

#[test]
fn a_profile_is_a_private_file_that_replays_to_the_line() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("indexer-c", "./app words");
    let pid = workload.pid().to_string();
    let capture = sandbox.json(&["profile", &pid, "-t", "sample", "-d", "2s", "--attach"]);
    let path = capture["artifact"]["path"].as_str().unwrap();
    let file = std::fs::metadata(path).unwrap();
    assert!(path.starts_with(sandbox.home().to_str().unwrap()) && file.permissions().mode() & 0o777 == 0o600);
    assert_eq!((&capture["artifact"]["size_bytes"], &capture["type"]), (&json!(file.len()), &json!("cpu")));
    assert_eq!(
        sandbox.json(&["replay", path])["finding"]["culprit"]["file"]
            .as_str()
            .map(|file| file.ends_with("indexer.c")),
        Some(true)
    );

    let kept = sandbox.write("kept.pb.gz", "an earlier profile");
    assert!(sandbox.error(&["profile", &pid, "-t", "goroutine", "-o", &kept]).contains("has no goroutines"));
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "an earlier profile");
    assert!(sandbox.error(&["profile", &pid, "-o", "no/such/folder"]).contains("cannot write"));
}

#[test]
fn a_go_profile_is_the_whole_of_it_as_pprof_serves_it() {
    require!("go");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("gateway-go", "./app leak pprof");
    let pid = workload.pid().to_string();
    let goroutines = sandbox.json(&["profile", &pid, "-t", "goroutine", "-o", "goroutines.pb.gz"]);
    assert!(
        goroutines["provider"] == "go-pprof" && goroutines["total"].as_f64().unwrap() >= 2.0,
        "{goroutines}"
    );
    crate::sandbox::wait_for("the heap to be sampled", || {
        sandbox.run(&["profile", &pid, "-o", "heap.pb.gz"]).status.success().then_some(())
    });
    // monitor's own encoding has one column, and pprof's four.
    let unpacked = text(&sandbox.shell("gzip -dc heap.pb.gz").stdout);
    assert!(unpacked.contains("alloc_objects") && unpacked.contains("inuse_space"));
}
