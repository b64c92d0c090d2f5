//! The window on live services: what it looks at, and when it ends. The rules are tested on recordings.

use crate::sandbox::{Sandbox, json_of, text, wait_for};

#[test]
fn a_clear_fault_ends_the_window_and_a_duration_does_not_let_it() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let app = sandbox.start("indexer-c", "./app deadlock");
    let output = sandbox.run(&["investigate", &app.pid().to_string(), "-v"]);
    let (report, log) = (json_of(&output), text(&output.stderr));
    app.assert_blamed(&report, "blocked", &["flush_index", "rotate_log"]);
    assert_eq!(report["window"]["ended"], "sure");
    assert!(["wants time", "starts a probe", "decides"].iter().all(|event| log.contains(event)), "{log}");

    let window = &sandbox.investigate(&app, &["--duration", "3s"])["window"];
    assert!(window["ended"] == "time" && window["seconds"].as_f64().unwrap() >= 3.0, "{window}");
}

#[test]
fn a_worker_that_starts_late_is_found_and_its_bundle_replays_to_the_same_finding() {
    require!("python3");
    let sandbox = Sandbox::new();
    let app = sandbox.start("service-py", "python3 service.py late_worker");
    let report = sandbox.investigate(&app, &["--duration", "7s"]);
    let (finding, rows) = (&report["finding"], report["processes"].as_array().unwrap());
    assert!(finding["symptom"] == "cpu" && finding["culprit"]["line"] == 16, "{finding:#}");
    let worker = rows.iter().find(|row| row["pid"] == report["pid"]).unwrap();
    assert!(
        worker["parent"] == app.pid() && worker["symptom"] == "cpu" && rows[0]["symptom"] == "none",
        "{rows:?}"
    );

    let replayed = sandbox.json(&["replay", report["stash"]["uri"].as_str().unwrap()]);
    for field in ["finding", "processes", "window", "pid"] {
        assert_eq!(replayed[field], report[field], "{field}");
    }
}

#[test]
fn past_256_processes_the_rest_are_said_to_be_unseen() {
    let sandbox = Sandbox::new();
    let script = "for _ in $(seq 260); do sleep 600 & done; echo ready; wait";
    let app = sandbox.program_of("crowd", &[("crowd.sh", script)]).start("sh crowd.sh");
    let report = sandbox.investigate(&app, &[]);
    assert_eq!(report["processes"].as_array().unwrap().len(), 256);
    assert!(
        report["finding"]["unseen"][0].as_str().unwrap().starts_with("5 descendants"),
        "{:#}",
        report["finding"]
    );
    assert_eq!(report["finding"]["confidence"], "low");
}

#[test]
fn analyze_and_investigate_agree_that_idle_consumers_are_healthy() {
    require!("python3");
    let sandbox = Sandbox::new();
    let app = sandbox.start("service-py", "python3 service.py consumers");
    let threads = format!("/proc/{}/task", app.pid());
    wait_for("its threads", || (std::fs::read_dir(&threads).unwrap().count() == 5).then_some(()));
    assert_eq!(
        sandbox.json(&["analyze", "--pid", &app.pid().to_string(), "--window", "2s"])["healthy"],
        true
    );
    assert_eq!(sandbox.investigate(&app, &[])["finding"]["symptom"], "none");
}
