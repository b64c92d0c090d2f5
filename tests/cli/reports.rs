//! Reports, exports and comparisons, and the manners of the terminal.

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::sandbox::{Sandbox, fixture, text};
use crate::workload::NODE;

const GO_PROFILE: &str = "recordings/gateway-go.route.pb.gz";

fn replay_go(sandbox: &Sandbox) -> Value {
    let codebase = sandbox.checkout("gateway-go").folder;
    sandbox.json(&[
        "replay",
        fixture(GO_PROFILE).to_str().unwrap(),
        "--codebase",
        codebase.to_str().unwrap(),
        "--release",
        "1.4",
    ])
}

fn weights(report: &Value) -> Vec<f64> {
    report["profile"]["symbols"]
        .as_array()
        .unwrap()
        .iter()
        .map(|symbol| symbol["weight"].as_f64().unwrap())
        .collect()
}

#[test]
fn the_first_three_lines_say_what_where_and_whether_it_happened_before() {
    let sandbox = Sandbox::new();
    let id = replay_go(&sandbox)["issue"]["id"].as_str().unwrap().to_owned();
    let view = sandbox.stdout(&["report", &id]);
    let lines: Vec<_> = view.lines().take(3).map(str::to_lowercase).collect();
    assert!(
        lines[0].contains("cpu") && lines[1].contains("main.go:17") && lines[2].contains("new"),
        "{view}"
    );
    for view in [
        view,
        sandbox.stdout(&["issues"]),
        sandbox.stdout(&["issues", "show", &id]),
        sandbox.stdout(&["incidents"]),
    ] {
        assert!(view.lines().all(|line| line.chars().count() <= 80) && !view.contains('\x1b'), "{view}");
    }
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    require!("script");
    let sandbox = Sandbox::new();
    let file = sandbox.fault_file(0);
    let on_terminal = |setting| {
        text(
            &sandbox
                .shell(&format!("TERM=xterm {setting} script -qec '$MONITOR replay {file}' /dev/null"))
                .stdout,
        )
    };
    let (coloured, plain) = (on_terminal(""), on_terminal("NO_COLOR=1"));
    assert!(
        coloured.contains("\x1b[")
            && !plain.contains('\x1b')
            && plain.contains("parse")
            && !plain.contains("\"schema\""),
        "{plain}"
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (sandbox, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    let output = sandbox
        .command(&["replay", &sandbox.fault_file(0)])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
}

#[test]
fn empty_states_say_what_to_do_next() {
    let sandbox = Sandbox::new();
    for command in ["issues", "incidents"] {
        assert!(sandbox.stdout(&[command]).contains("monitor investigate"));
    }
}

#[test]
fn completions_and_the_manual_know_the_commands() {
    let sandbox = Sandbox::new();
    for command in [&["completions", "bash"][..], &["completions", "zsh"], &["completions", "fish"], &["man"]]
    {
        assert!(sandbox.stdout(command).contains("investigate"));
    }
}

#[test]
fn every_export_replays_to_the_same_weights_and_go_reads_the_pprof() {
    require!("go");
    let sandbox = Sandbox::new();
    let original = replay_go(&sandbox);
    for format in ["pprof", "speedscope", "folded"] {
        sandbox.stdout(&[
            "report",
            original["stash"]["uri"].as_str().unwrap(),
            "--format",
            format,
            "-o",
            format,
        ]);
        assert_eq!(weights(&sandbox.json(&["replay", format, "--no-save"])), weights(&original), "{format}");
    }
    let top = text(&sandbox.shell("go tool pprof -top -nodecount=1 pprof").stdout);
    assert!(
        top.trim_end()
            .trim_end_matches(" (inline)")
            .ends_with(original["profile"]["symbols"][0]["func"].as_str().unwrap()),
        "{top}"
    );
}

#[test]
fn an_exported_bundle_makes_the_same_report_on_a_machine_with_no_store() {
    let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
    let uri = replay_go(&sandbox)["stash"]["uri"].as_str().unwrap().to_owned();
    let archive = elsewhere.path("incident.tar.gz").to_str().unwrap().to_owned();
    sandbox.stdout(&["incidents", "export", &uri, "-o", &archive]);
    assert_eq!(elsewhere.json(&["incidents", "import", &archive])["uri"], uri);
    for format in ["html", "markdown"] {
        assert!(
            elsewhere.stdout(&["report", &uri, "--format", format]).contains("route := regexp.MustCompile"),
            "{format}"
        );
    }
    let whole = fs::read(&archive).unwrap();
    assert!(
        elsewhere
            .error(&["incidents", "import", &elsewhere.write("cut.tgz", &whole[..whole.len() / 2])])
            .contains("cut.tgz")
    );
}

#[test]
fn diff_sees_no_change_in_one_program_and_puts_a_fixed_function_first() {
    require!("node");
    let sandbox = Sandbox::new();
    let capture = |edit: &str| {
        let workload = sandbox.checkout("shop-js").sh(edit).start(&format!("{NODE} server.js render"));
        sandbox.investigate(&workload, &[])["stash"]["uri"].as_str().unwrap().to_owned()
    };
    let [first, second, fixed] =
        ["true", "true", "sed -i 's/JSON.stringify(catalog)/catalog/' server.js"].map(capture);
    assert_eq!(
        sandbox.json(&["diff", &first, &second, "--fail-above", "5"])["changes"],
        serde_json::json!([])
    );
    let better = sandbox.json(&["diff", &first, &fixed, "--fail-above", "50"]);
    assert_eq!([&better["outcome"], &better["changes"][0]["func"]], ["better", "renderCatalog"]);
    assert_eq!(
        sandbox.run(&["diff", &fixed, &first, "--fail-above", "50", "-o", "diff.html"]).status.code(),
        Some(3)
    );
    assert!(fs::read_to_string(sandbox.home().join("diff.html")).unwrap().contains("<svg"));
}
