//! What is deleted is gone, and nothing else is: not by a deletion, another store's expiry, or a lock.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, json_of, step, wait_for};

fn replay(sandbox: &Sandbox, function: &str, weight: u32, flags: &[&str]) -> Value {
    let file = sandbox.write("run.folded", format!("main;serve;{function} {weight}\nmain;log 50\n"));
    sandbox.json(&[&["replay", &file, "--service", "api"], flags].concat())
}

fn text_at<'a>(report: &'a Value, pointer: &str) -> &'a str {
    report.pointer(pointer).unwrap().as_str().unwrap()
}

#[test]
fn a_deleted_issue_leaves_no_byte_and_can_come_back_as_new() {
    let sandbox = Sandbox::new();
    sandbox.json(&["feed", "subscribe", "agent"]);
    let kept = replay(&sandbox, "render", 900, &[]);
    let [_, gone] = [900, 901].map(|weight| replay(&sandbox, "parse_private", weight, &[]));
    let id = text_at(&gone, "/issue/id");
    wait_for("the feed", || {
        sandbox.json(&["sync"]);
        sandbox
            .files_holding("parse_private")
            .iter()
            .any(|file| file.to_string_lossy().contains("feed.db"))
            .then_some(())
    });
    assert!(sandbox.error(&["issues", "delete", id]).contains("--yes"));
    assert!(sandbox.error(&["issues", "delete", id, "ISS-0000", "--yes"]).contains("no issue"));

    let done = sandbox.json(&["issues", "delete", id, "--yes"]);
    assert_eq!((&done["issues"], &done["occurrences"], &done["left"]), (&json!([id]), &json!(2), &json!([])));
    assert_eq!(sandbox.files_holding("parse_private"), [""; 0].map(std::path::PathBuf::from));
    assert_eq!(sandbox.json(&["issues", "list"]), json!([kept["issue"]]));
    assert_eq!(sandbox.json(&["incidents", "list"]).as_array().unwrap().len(), 1);
    assert_eq!(replay(&sandbox, "parse_private", 900, &[])["novelty"], "new");
}

#[test]
fn a_deleted_bundle_takes_its_occurrence_and_the_last_one_its_issue() {
    let sandbox = Sandbox::new();
    let first = replay(&sandbox, "parse", 900, &[]);
    let second = replay(&sandbox, "parse", 901, &["--release", "private-build"]);
    let done = sandbox.json(&["incidents", "delete", text_at(&second, "/stash/uri"), "--yes"]);
    assert_eq!((&done["issues"], &done["occurrences"]), (&json!([]), &json!(1)));
    assert_eq!(sandbox.json(&["issues", "list"]), json!([first["issue"]]));
    assert!(sandbox.files_holding("private-build").is_empty());

    let done = sandbox.json(&["incidents", "delete", text_at(&first, "/stash/registry_id"), "--yes"]);
    assert_eq!((&done["issues"][0], sandbox.json(&["issues", "list"])), (&first["issue"]["id"], json!([])));
}

#[test]
fn a_bundle_stays_while_any_store_needs_it() {
    let sandbox = Sandbox::new();
    let scratch = sandbox.path("scratch.db");
    let other = ["--store", scratch.to_str().unwrap()];
    let report = replay(&sandbox, "parse", 900, &["--ttl", "1s"]);
    let (id, uri) = (text_at(&report, "/issue/id"), text_at(&report, "/stash/uri"));
    let prune = || sandbox.json(&[&["incidents", "prune"][..], &other].concat());
    wait_for("its expiry", || (prune() != json!({"removed": [], "kept": []})).then_some(()));
    assert_eq!(prune()["kept"], json!([report["stash"]["registry_id"]]));

    sandbox.json(&[&["replay", uri][..], &other].concat());
    let done = sandbox.json(&[&["issues", "delete", id, "--yes"][..], &other].concat());
    assert!(done["left"][0].as_str().unwrap().contains("another issue store"), "{done}");

    sandbox.json(&["issues", "resolve", id]);
    assert_eq!(prune()["removed"], json!([report["stash"]["registry_id"]]));
    assert_eq!(sandbox.json(&["issues", "show", id])["occurrences"][0]["evidence"][0]["expired"], true);
}

#[test]
fn an_occurrence_that_meets_a_locked_store_waits_for_sync() {
    require!("python3");
    let sandbox = Sandbox::new();
    sandbox.replay_fault(0, &[]);
    let holder = "import sqlite3, sys, time\nstore = sqlite3.connect(sys.argv[1])\nstore.execute('BEGIN IMMEDIATE')\n\
                  print('ready', flush=True)\ntime.sleep(600)\n";
    let store = sandbox.home().join(".local/share/monitor/issues.db");
    let holder =
        sandbox.program_of("holder", &[("hold.py", holder)]).start(&format!("python3 hold.py {store:?}"));
    let mut run = sandbox.command(&["replay", &sandbox.fault_file(1), "--service", "shop"]);
    let report = json_of(&run.stderr(Stdio::piped()).output().unwrap());
    assert!(
        step(&report, "issue")["limitation"].as_str().unwrap().contains("waiting on this machine"),
        "{report}"
    );
    drop(holder);
    assert_eq!(sandbox.json(&["sync"])["occurrences"], 1);
    assert_eq!(sandbox.json(&["issues", "list"])[0]["occurrence_count"], 2);
}
