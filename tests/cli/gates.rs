//! A gate stops what it should, says why, and says the same when its job is run again.

use serde_json::json;

use crate::sandbox::{Sandbox, text};

const JOB: &str =
    "import sys\ndef price():\n    return pow(3, 20000)\nfor _ in range(int(sys.argv[1])):\n    price()\n";

fn outcome(sandbox: &Sandbox, arguments: &[&str]) -> (i32, String) {
    let output = sandbox.run(arguments);
    (output.status.code().unwrap(), text(&output.stderr))
}

/// A V8 profile of one fixed job that took `seconds`.
fn benchmark(sandbox: &Sandbox, seconds: usize) -> String {
    let node = |id: u32, name: &str, children: &[u32]| json!({"id": id, "children": children, "callFrame": {"functionName": name, "url": "file:///srv/a.js", "lineNumber": id}});
    let samples: Vec<_> = (0..seconds * 1000).map(|tick| if tick % 10 == 0 { 3 } else { 2 }).collect();
    let profile = json!({
        "nodes": [node(1, "(root)", &[2, 3]), node(2, "price", &[]), node(3, "log", &[])],
        "startTime": 0, "endTime": seconds * 1_000_000, "timeDeltas": vec![1000; samples.len()], "samples": samples,
    });
    sandbox.write(&format!("{seconds}.cpuprofile"), profile.to_string())
}

#[test]
fn a_job_that_takes_longer_passes_only_by_rate() {
    let sandbox = Sandbox::new();
    let folded = |samples: u32| {
        sandbox
            .write(&format!("{samples}.folded"), format!("main;price {}\nmain;log {samples}\n", 9 * samples))
    };
    for [before, after] in [[1, 4].map(|seconds| benchmark(&sandbox, seconds)), [100, 150].map(folded)] {
        let gate =
            |by: &[&str]| outcome(&sandbox, &[&["diff", &before, &after, "--fail-above", "10"], by].concat());
        let [undecided, by_total, by_rate] = [&[][..], &["--by", "total"], &["--by", "rate"]].map(gate);
        assert_eq!([undecided.0, by_total.0, by_rate.0], [1, 3, 0]);
        assert!(
            undecided.1.contains("--by total") && by_total.1.contains("price"),
            "{undecided:?} {by_total:?}"
        );
        assert!(sandbox.stdout(&["diff", &before, &after]).contains("No change by rate, worse by total"));
        assert_eq!(outcome(&sandbox, &["diff", &after, &before, "--fail-above", "10"]).0, 0);
    }
}

#[test]
fn commands_that_ran_to_their_end_compare_by_total_and_windows_by_rate() {
    require!("python3");
    let sandbox = Sandbox::new();
    let job = sandbox.write("job/job.py", JOB);
    let profile = |name: &str, flags: &[&str], turns: &str| {
        let file = sandbox.path(name).to_str().unwrap().to_owned();
        sandbox.stdout(
            &[&["profile", "-t", "cpu", "-o", &file], flags, &["--", "python3", &job, turns]].concat(),
        );
        file
    };
    let measure = |files: [String; 2]| {
        let comparison = sandbox.json(&["diff", &files[0], &files[1]]);
        assert!(comparison["by_total"].is_null());
        comparison["measure"].clone()
    };
    let to_its_end = sandbox.json(&["investigate", "--until-exit", "--", "python3", &job, "20000"]);
    assert_eq!(
        (&to_its_end["command"]["exit_status"], &to_its_end["verdict"]),
        (&json!(0), &json!("complete"))
    );
    assert_eq!(
        measure([
            to_its_end["stash"]["uri"].as_str().unwrap().into(),
            profile("run", &["--until-exit"], "15000")
        ]),
        "total"
    );
    assert_eq!(
        measure([profile("short", &["-d", "1s"], "99999999"), profile("long", &["-d", "2s"], "99999999")]),
        "per_second"
    );
}

#[test]
fn a_command_that_fails_fails_the_gate() {
    require!("python3");
    let sandbox = Sandbox::new();
    let job = ["--", "sh", "-c", "python3 -c 'import time; time.sleep(2.5)'; exit 7"];
    let (code, said) =
        outcome(&sandbox, &[&["investigate", "--until-exit", "--fail-on", "new"][..], &job].concat());
    assert!(code == 3 && said.contains("status 7"), "{code}: {said}");
}

#[test]
fn a_fault_stays_new_or_regressed_for_the_commit_or_run_that_showed_it() {
    let sandbox = Sandbox::new();
    let gate = |number, label: &[&str]| {
        outcome(
            &sandbox,
            &[&["replay", &sandbox.fault_file(number), "--fail-on", "new,regressed"], label].concat(),
        )
    };
    let (first, commit) = (gate(0, &["--git-sha", "a"]), ["--git-sha", "a"]);
    assert!(first.1.contains("is new") && first.1.contains("parse"), "{first:?}");
    assert_eq!(
        [first.0, gate(0, &commit).0, gate(1, &commit).0, gate(2, &["--git-sha", "b"]).0],
        [3, 3, 3, 0]
    );

    let id = sandbox.json(&["issues"])[0]["id"].as_str().unwrap().to_owned();
    sandbox.json(&["issues", "resolve", &id]);
    let run = ["--run-id", "7"];
    assert_eq!([gate(3, &run).0, gate(4, &run).0, gate(5, &commit).0], [3, 3, 0]);
    sandbox.json(&["issues", "ignore", &id]);
    assert_eq!(gate(6, &run).0, 0);
}

#[test]
fn two_checkouts_are_one_project_when_it_is_named() {
    let sandbox = Sandbox::new();
    let issue = |(number, checkout): (u32, &str)| {
        sandbox.write(&format!("{checkout}/.git/HEAD"), "");
        let root = sandbox.path(checkout);
        sandbox.replay_fault(number, &["--codebase", root.to_str().unwrap(), "--project", "store"])["issue"]
            .take()
    };
    let [base, head] = [(0, "base"), (1, "head")].map(issue);
    assert_eq!((&head["id"], &head["project"]), (&base["id"], &json!("store")));
}
