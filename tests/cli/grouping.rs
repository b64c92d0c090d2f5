//! One fault is one issue, however often it returns; two faults are two.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;
use crate::workload::NODE;

#[test]
fn a_fault_survives_restarts_edits_and_release_folders_and_another_stays_apart() {
    require!("node");
    let sandbox = Sandbox::new();
    let issue_of = |edit: &str, fault: &str| {
        let workload = sandbox.checkout("shop-js").sh(edit).start(&format!("{NODE} server.js {fault}"));
        sandbox.investigate(&workload, &["--duration", "1s"])["issue"].clone()
    };
    let (first, moved) = (issue_of("true", "render"), issue_of("sed -i '1i\\\\n\\n\\n' server.js", "render"));
    assert_ne!(first["culprit"]["line"], moved["culprit"]["line"]);
    assert_eq!((&moved["id"], &moved["occurrence_count"]), (&first["id"], &json!(2)));
    assert_ne!(issue_of("true", "coupon")["id"], first["id"]);
}

#[test]
fn a_near_tie_is_one_issue_whichever_function_leads() {
    let sandbox = Sandbox::new();
    for (number, (encode, decode)) in [(510, 490), (480, 520), (505, 495), (470, 530)].into_iter().enumerate()
    {
        let file = sandbox
            .write(&format!("{number}.folded"), format!("main;encode {encode}\nmain;decode {decode}\n"));
        assert_eq!(sandbox.json(&["replay", &file])["issue"]["occurrence_count"], number + 1);
    }
}

#[test]
fn a_resolved_issue_reopens_and_an_ignored_one_does_not() {
    let sandbox = Sandbox::new();
    let id = sandbox.replay_fault(0, &[])["issue"]["id"].as_str().unwrap().to_owned();
    let prefix = id[4..9].to_lowercase();
    assert_eq!(sandbox.json(&["issues", "resolve", &prefix])["updated"], true);
    let regressed = sandbox.replay_fault(1, &["--release", "1.4"]);
    assert_eq!([&regressed["novelty"], &regressed["issue"]["status"]], ["regressed", "open"]);
    sandbox.json(&["issues", "ignore", &id]);
    assert_eq!(sandbox.replay_fault(2, &[])["issue"]["status"], "ignored");
    assert_eq!(sandbox.json(&["issues", "list", "--status", "open"]), json!([]));
    assert_eq!(sandbox.json(&["issue", "reopen", &id])["issue"]["occurrence_count"], 3);
}

#[test]
fn an_occurrence_from_before_the_fix_does_not_reopen_the_issue() {
    let (elsewhere, sandbox) = (Sandbox::new(), Sandbox::new());
    let older = elsewhere.replay_fault(0, &[])["stash"]["local_path"].clone();
    let id = sandbox.replay_fault(1, &[])["issue"]["id"].clone();
    sandbox.json(&["issues", "resolve", id.as_str().unwrap()]);
    let issue = &sandbox.json(&["replay", older.as_str().unwrap()])["issue"];
    assert_eq!((&issue["status"], &issue["occurrence_count"]), (&json!("resolved"), &json!(2)));
}

#[test]
fn fail_on_exits_3_for_a_new_or_a_regressed_fault_only() {
    let sandbox = Sandbox::new();
    let exit = |number| {
        sandbox.run(&["replay", &sandbox.fault_file(number), "--fail-on", "new,regressed"]).status.code()
    };
    assert_eq!([exit(0), exit(1)], [Some(3), Some(0)]);
    sandbox.json(&["issues", "resolve", sandbox.json(&["issues"])[0]["id"].as_str().unwrap()]);
    assert_eq!(exit(2), Some(3));
}

#[test]
fn labels_come_from_flags_and_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.set("CHALUPA_ENV", "staging");
    sandbox.set("MONITOR_RUN_ID", "overridden");
    let occurrence = &sandbox.replay_fault(0, &["--run-id", "run-7"])["occurrence"];
    assert_eq!(occurrence["run"], json!({"id": "run-7", "environment": "staging"}));
}

#[test]
fn an_unknown_issue_is_a_structured_miss() {
    let output = Sandbox::new().run(&["issues", "show", "ISS-0", "--json"]);
    let miss: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &miss["not_found"], &miss["id"]),
        (Some(1), &json!(true), &json!("ISS-0"))
    );
}

#[test]
fn a_healthy_run_is_recorded_and_is_no_news() {
    require!("python3");
    let sandbox = Sandbox::new();
    let idle = "import signal\nprint('ready', flush=True)\nsignal.pause()\n";
    let workload = sandbox.program_of("idle", &[("idle.py", idle)]).start("python3 idle.py");
    let report = sandbox.investigate(&workload, &["--fail-on", "new"]);
    assert_eq!([&report["novelty"], &report["issue"]["status"]], ["healthy"; 2]);
    assert_eq!(sandbox.json(&["issues", "list"]), json!([]));
    assert_eq!(sandbox.json(&["issues", "list", "--status", "healthy"]), json!([report["issue"]]));
}

#[test]
fn running_it_again_with_attach_leaves_one_issue() {
    require!("node-unread");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", "node-unread --inspect-port=0 server.js render");
    let blind = sandbox.investigate(&workload, &[])["issue"].take();
    assert_eq!((&blind["symptom"], &blind["culprit"]), (&json!("cpu"), &json!(null)));
    let named = sandbox.investigate(&workload, &["--attach"])["issue"].take();
    assert_eq!(sandbox.json(&["issues", "list"]), json!([named]));
    assert_eq!(sandbox.json(&["issues", "show", blind["id"].as_str().unwrap()])["issue"], named);
}

#[test]
fn the_folder_that_a_program_is_started_from_does_not_count() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let built = sandbox.checkout("indexer-c").built().sh("mkdir ../bin && mv app ../bin/indexer");
    let program = built.folder.with_file_name("bin/indexer");
    for (count, folder, marker) in [(1, "one", "notes"), (2, "job-8f3a", "notes"), (3, "tools", ".git/HEAD")]
    {
        let workload = sandbox.program_of(folder, &[(marker, "")]).start(&format!("{program:?} words"));
        assert_eq!(sandbox.investigate(&workload, &["--duration", "1s"])["issue"]["occurrence_count"], count);
    }
}

#[test]
fn a_service_whose_release_was_deleted_keeps_its_name_and_its_issue() {
    require!("python3");
    let sandbox = Sandbox::new();
    let app =
        "def price():\n    return pow(3, 20000)\nprint('ready', flush=True)\nwhile True:\n    price()\n";
    let files = [("pyproject.toml", "[project]\nname = 'shop-api'\n"), ("orders.py", app)];
    let workload = sandbox.program_of("shop/releases/41", &files).start("python3 orders.py");
    let before = sandbox.investigate(&workload, &["--duration", "1s"]);
    std::fs::remove_dir_all(&workload.folder).unwrap();
    let after = sandbox.investigate(&workload, &["--duration", "1s"]);
    assert_eq!((&after["service"], &after["issue"]["id"]), (&json!("orders"), &before["issue"]["id"]));
}
