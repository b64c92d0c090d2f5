//! An agent that goes from a finding to a closed issue, and what that costs it to read.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

#[test]
fn a_finding_leads_through_a_fix_and_a_diff_to_a_resolved_issue() {
    require!("python3");
    let (sandbox, name) = (Sandbox::new(), format!("poller{}.py", std::process::id()));
    let program = |wait: &str| {
        let source = format!(
            "import time\n\ndef poll():\n    while True: {wait}\n\nprint('ready', flush=True)\npoll()\n"
        );
        sandbox
            .program_of("jobs", &[("pyproject.toml", ""), (&name, &source)])
            .start(&format!("python3 {name}"))
    };
    let mut agent = sandbox.agent(&["--toolset", "evidence"]);
    let investigate = json!({"target": name, "compact": true, "duration": 3, "confirm": true});
    let sick = program("time.monotonic()");
    let found = agent.call("monitor_investigate", investigate.clone());
    assert_eq!(
        (&found["pid"], &found["finding"]["culprit"]["line"]),
        (&json!(sick.pid()), &json!(4)),
        "{found:#}"
    );
    assert_eq!(found["next"][0], json!({"kind": "read", "place": format!("{name}:4")}));
    assert!(found["source"][1]["text"].to_string().contains("monotonic") && found.to_string().len() <= 3000);
    let (id, before) = (&found["issue_id"], &found["evidence_uri"]);
    assert!(
        agent.call("monitor_report", json!({"id": id}))["markdown"].to_string().contains("time.monotonic()")
    );

    drop(sick);
    let _fixed = program("time.sleep(1)");
    let after = agent.call("monitor_investigate", investigate);
    let diff = agent.call("monitor_diff", json!({"before": before, "after": after["evidence_uri"]}));
    assert_eq!(
        (&after["finding"]["symptom"], &diff["outcome"]),
        (&json!("none"), &json!("better")),
        "{diff:#}"
    );

    let note = "It sleeps now. password = \"hunter2hunter2\"";
    assert_eq!(agent.call("monitor_issue_resolve", json!({"id": id, "note": note}))["refused"], true);
    agent.error(
        "monitor_issue_resolve",
        json!({"id": id, "note": "x".repeat(2001), "confirm": true}),
        "invalid_argument",
    );
    assert_eq!(agent.call("monitor_issue", json!({"id": id}))["issue"]["status"], "open");
    for (tool, note, status) in [
        ("ignore", "Later.", "ignored"),
        ("reopen", "Now.", "open"),
        ("resolve", note, "resolved"),
        ("resolve", "Deployed.", "resolved"),
    ] {
        let changed =
            agent.call(&format!("monitor_issue_{tool}"), json!({"id": id, "note": note, "confirm": true}));
        assert_eq!(changed["issue"]["status"], status);
    }
    let shown = sandbox.stdout(&["issues", "show", id.as_str().unwrap()]);
    assert!(
        ["ignored: Later.", "open: Now.", "resolved: It sleeps now.", "Deployed."]
            .iter()
            .all(|it| shown.contains(it)),
        "{shown}"
    );
    assert!(sandbox.files_holding("hunter2").is_empty());
}

#[test]
fn a_replay_is_gated_and_reads_only_plain_files() {
    let sandbox = Sandbox::new();
    let (mut agent, file) = (sandbox.agent(&["--toolset", "evidence"]), sandbox.fault_file(1));
    assert_eq!(agent.call("monitor_replay", json!({"source": file}))["refused"], true);
    let report = agent.call("monitor_replay", json!({"source": file, "service": "shop", "confirm": true}));
    assert_eq!((&report["finding"]["culprit"]["func"], &report["novelty"]), (&json!("parse"), &json!("new")));
    for stream in ["-", "/dev/stdin", "/dev/zero"] {
        agent.error("monitor_replay", json!({"source": stream, "confirm": true}), "invalid_argument");
        agent.error("monitor_diff", json!({"before": file, "after": stream}), "invalid_argument");
    }
    for arguments in [json!({"confirm": true}), json!({"pid": 1, "target": "x", "confirm": true})] {
        agent.error("monitor_investigate", arguments, "invalid_argument");
    }
}

#[test]
fn a_compact_result_keeps_its_culprit_within_3_kb() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&["--toolset", "evidence"]);
    let path = Vec::from_iter((0..60).map(|depth| format!("{}{depth}", "f".repeat(900)))).join(";");
    let others: String = (0..9).map(|other| format!("{path};{}{other} 60\n", "o".repeat(900))).collect();
    let file = sandbox.write("long.folded", format!("{path};parse 900\n{others}"));
    let reply = agent.call("monitor_replay", json!({"source": file, "compact": true, "confirm": true}));
    assert!(reply.to_string().len() <= 3000 && reply["finding"]["culprit"]["func"] == "parse", "{reply:#}");
}

#[test]
fn the_default_list_is_short_and_instructions_name_only_what_is_listed() {
    let sandbox = Sandbox::new();
    let default = sandbox.agent(&[]).tools();
    let size = Value::from(default.clone()).to_string().len();
    assert!(default.len() == 10 && size < 24_000, "{size}");
    let names = |tools: Vec<Value>| {
        Vec::from_iter(tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()))
    };
    let sets = ["evidence", "processes", "machines", "feed"];
    let all = names(sandbox.agent(&["--toolset", &sets.join(",")]).tools());
    for flags in
        sets.into_iter().flat_map(|set| [vec!["--toolset", set], vec!["--toolset", set, "--read-only"]])
    {
        let mut agent = sandbox.agent(&flags);
        let (listed, instructions) = (names(agent.tools()), agent.greeting["instructions"].as_str().unwrap());
        let named = instructions.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from);
        let unlisted = Vec::from_iter(
            named.filter(|word| word.contains('_') && all.contains(word) && !listed.contains(word)),
        );
        assert!(unlisted.is_empty() && instructions.contains("monitor_snapshot"), "{flags:?}: {unlisted:?}");
    }
}
