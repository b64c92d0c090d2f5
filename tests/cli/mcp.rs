//! The server's protocol, and the rules that every tool follows.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::sandbox::{AS_NOBODY, MONITOR, Sandbox, available, text, wait_for};
use crate::workload::{NODE, Workload};

const BOTH: [&str; 2] = ["--toolset", "processes,machines"];

/// A shell script that is not root's, which kill would refuse. It has to say `ready`.
pub(crate) fn unprivileged(sandbox: &Sandbox, script: &str) -> Workload {
    let user = if rustix::process::geteuid().is_root() { AS_NOBODY } else { "" };
    sandbox.checkout("no-perf-c").start(&format!("{user} sh -c '{script}'"))
}

pub(crate) fn sleeper(sandbox: &Sandbox) -> Workload {
    let sleeper = unprivileged(sandbox, "echo ready; exec sleep 600");
    let name = || std::fs::read_to_string(format!("/proc/{}/comm", sleeper.pid())).unwrap();
    wait_for("it to sleep", || (name() == "sleep\n").then_some(()));
    sleeper
}

fn names(tools: &[Value], keep: impl Fn(&Value) -> bool) -> Vec<&str> {
    tools.iter().filter(|tool| keep(tool)).map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[test]
fn ten_tools_say_what_they_do_and_toolsets_add_eighteen() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&[]);
    let tools = agent.tools();
    let writes = names(&tools, |tool| tool["requires_confirmation"] == true);
    assert_eq!(writes, ["monitor_kill", "monitor_profile_capture", "monitor_investigate", "monitor_record"]);
    assert_eq!(names(&tools, |tool| tool["annotations"]["readOnlyHint"] == true).len(), 6);
    assert_eq!(names(&tools, |tool| tool["annotations"]["destructiveHint"] == true), ["monitor_kill"]);
    assert_eq!(names(&tools, |tool| tool["annotations"]["openWorldHint"] == false).len(), 10);
    assert_eq!(names(&tools, |tool| tool["inputSchema"]["required"].to_string().contains("confirm")), writes);
    let instructions = agent.greeting["instructions"].as_str().unwrap();
    let order = ["snapshot", "processes", "analyze", "investigate", "kill"];
    assert!(order.map(|tool| instructions.find(&format!("monitor_{tool}")).unwrap()).is_sorted());

    let all = sandbox.agent(&BOTH).tools();
    assert_eq!(all.len(), 28);
    assert!(names(&all, |tool| tool["annotations"]["openWorldHint"] == true).contains(&"network_scan"));
    assert!(sandbox.error(&["mcp", "serve", "--toolset", "disks"]).contains("processes, machines"));
}

#[test]
fn no_write_acts_without_a_true_confirm_or_on_a_read_only_server() {
    let sandbox = Sandbox::new();
    let (victim, mut agent) = (sleeper(&sandbox), sandbox.agent(&BOTH));
    let mut reader = sandbox.agent(&[&BOTH[..], &["--read-only"]].concat());
    let tools = agent.tools();
    let writes = names(&tools, |tool| tool["requires_confirmation"] == true);
    assert_eq!((writes.len(), reader.tools().len()), (7, 21));
    for tool in writes {
        let mut arguments = match tool {
            "threshold_set" => json!({"cpu": 1, "mem": 1, "disk": 1}),
            "config_set" => json!({"theme": "dark"}),
            _ => json!({"pid": victim.pid()}),
        };
        for confirm in [json!(null), json!(false), json!("true"), json!(1)] {
            arguments["confirm"] = confirm;
            assert_eq!(agent.call(tool, arguments.clone())["reason"], "refused: confirm=true required");
        }
        arguments["confirm"] = true.into();
        assert_eq!(reader.error(tool, arguments, "invalid_argument")["detail"]["read_only"], true);
    }
    let refusal = json!({"killed": false, "refused": true, "reason": "refused: confirm=true required", "pid": victim.pid()});
    assert_eq!(agent.call("monitor_kill", json!({"pid": victim.pid()})), refusal);
    victim.assert_running_freely();
    assert_eq!(crate::sandbox::files_under(&sandbox.home()), [] as [&Path; 0]);
}

#[test]
fn every_action_refuses_the_server_itself() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&[]);
    for tool in ["monitor_profile_capture", "monitor_investigate", "monitor_record"] {
        let reply = agent.call(tool, json!({"pid": agent.pid(), "confirm": true}));
        assert!(
            reply["refused"] == true && reply["reason"].to_string().contains("monitor itself"),
            "{reply}"
        );
    }
}

#[test]
fn wrong_arguments_are_named_and_nothing_is_guessed() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&[]);
    for (tool, arguments, said) in [
        ("monitor_analyze", json!({"pid": 0}), "pid: give a process's id"),
        ("monitor_analyze", json!({"pid": -1}), "pid: give a process's id"),
        ("monitor_analyze", json!({"process": 7}), "no argument \"process\""),
        ("monitor_issue", json!({}), "missing field `id`"),
        ("monitor_issues", json!({"statuses": ["closed"]}), "`open`, `resolved`, `ignored`"),
        ("monitor_processes", json!({"sort_by": "x".repeat(100_000)}), "sort_by"),
    ] {
        let body = agent.error(tool, arguments, "invalid_argument");
        assert!(
            body["message"].as_str().unwrap().contains(said) && body.to_string().len() < 32_000,
            "{body}"
        );
    }
    assert_eq!(agent.request("tools/call", json!({"name": "open_ports"}))["error"]["code"], -32602);
    let clamped = agent
        .call("monitor_snapshot", json!({"compact": true, "process_limit": 1e30, "filesystem_limit": -4}));
    assert_eq!((&clamped["processes"]["limit"], &clamped["filesystem_limit"]), (&json!(25), &json!(10)));
}

#[test]
fn a_call_meant_for_another_run_of_the_server_is_refused() {
    let sandbox = Sandbox::new();
    let [mut first, mut second] = [sandbox.agent(&[]), sandbox.agent(&[])];
    let id = first.call("monitor_doctor", json!({}))["runtime_id"].take();
    assert_eq!(first.call("monitor_issues", json!({"expected_runtime_id": id}))["total"], 0);
    let refusal = second.error("monitor_issues", json!({"expected_runtime_id": id}), "instance_mismatch");
    assert!(refusal["detail"]["expected_runtime_id"] == id && refusal["detail"]["actual_runtime_id"] != id);
    first.error(
        "monitor_issues",
        json!({"expected_runtime_id": id.as_str().unwrap().replace('-', "")}),
        "invalid_argument",
    );
}

#[test]
fn a_store_that_cannot_be_read_is_an_error_and_no_empty_list() {
    let sandbox = Sandbox::new();
    let store = sandbox.write("notes.txt", "not a database, but long enough to be taken for one".repeat(20));
    let mut agent = sandbox.agent(&["--store", &store, "--toolset", "machines"]);
    for (tool, arguments) in [
        ("monitor_issues", json!({})),
        ("monitor_issue", json!({"id": "ISS-1"})),
        ("alerts_history", json!({})),
    ] {
        assert_eq!(agent.error(tool, arguments, "backend_unavailable")["detail"]["tried"], json!([store]));
    }
}

#[test]
fn default_replies_stay_small_whatever_the_store_holds() {
    let sandbox = Sandbox::new();
    let replay = |function: &str, count: u32| {
        let file = sandbox.write("run.folded", format!("main;{function}{} {count}\n", "é".repeat(900)));
        sandbox.json(&["replay", &file, "--service", "shop", "--no-save"])
    };
    (0..22).for_each(|number| drop(replay(&"f".repeat(number + 1), 900)));
    let id = (0..20).map(|number| replay("f", 901 + number)).collect::<Vec<_>>()[0]["issue"]["id"].clone();
    let mut agent = sandbox.agent(&[]);
    for (tool, arguments) in [("monitor_issues", json!({})), ("monitor_issue", json!({"id": id}))] {
        let reply = agent.call(tool, arguments);
        assert!(
            reply.to_string().len() <= 32_000 && reply["cuts"][0].is_string(),
            "{tool}: {}",
            reply["cuts"]
        );
    }
    let asked_for = agent.call("monitor_issues", json!({"limit": 200}));
    assert_eq!((asked_for["issues"].as_array().unwrap().len(), asked_for.get("cuts")), (22, None));
}

#[test]
fn bad_lines_and_slow_calls_hold_nothing_up() {
    let sandbox = Sandbox::new();
    let (idle, mut agent) = (sleeper(&sandbox), sandbox.agent(&[]));
    for line in [&b"{not json"[..], b"", b"[]", b"\xff\xfe", br#"{"jsonrpc":"2.0","id":99,"result":{}}"#] {
        agent.write(line);
    }
    let arguments = json!({"pid": idle.pid(), "window_seconds": 600});
    let slow = agent.send(
        "tools/call",
        json!({"name": "monitor_analyze", "arguments": arguments, "_meta": {"progressToken": "p"}}),
    );
    let quick = agent.send("tools/call", json!({"name": "monitor_issues"}));
    assert_eq!(agent.receive(|message| message["id"] == slow || message["id"] == quick)["id"], quick);
    let progress = agent.receive(|message| message["params"]["total"].is_number());
    assert_eq!(
        (&progress["params"]["progressToken"], &progress["params"]["total"]),
        (&json!("p"), &json!(60.0))
    );
}

#[test]
fn a_line_that_is_not_json_is_answered_before_and_after_the_handshake() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::unacquainted(sandbox.command(&["mcp", "serve"]));
    agent.write(b"{not json");
    assert_eq!(agent.receive(|_| true)["error"]["code"], -32700);
    agent.shake_hands();
    agent.write(b"\xff");
    agent.close_stdin();
    assert_eq!(agent.receive(|_| true)["error"]["code"], -32700);
}

#[test]
fn a_client_of_2026_listens_for_the_feed_s_changes() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::unacquainted(sandbox.command(&["mcp", "serve", "--toolset", "feed"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    });
    let uri = "monitor://issues/state";
    let wanted = json!({"resourceSubscriptions": [uri]});
    let id = agent.send("subscriptions/listen", json!({"_meta": meta, "notifications": wanted}));
    let accepted = agent.receive(|_| true);
    assert_eq!(accepted["params"]["notifications"], wanted, "{accepted}");
    agent.request("resources/list", json!({"_meta": meta}));
    sandbox.replay_fault(1, &[]);
    let notice = agent.receive(|message| message["method"] == "notifications/resources/updated");
    let subscription = &notice["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"];
    assert_eq!((&notice["params"]["uri"], subscription), (&json!(uri), &json!(id)));
    agent.close_stdin();
    assert!(agent.exit_status().success());
}

#[test]
fn a_huge_or_endless_line_is_refused_and_never_held() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&[]);
    let huge = format!(
        r#"{{"jsonrpc":"2.0","id":"huge","method":"ping","params":{{"x":"{}"}}}}"#,
        "x".repeat(3 << 20)
    );
    agent.write(huge.as_bytes());
    assert_eq!(agent.receive(|message| message["id"] == "huge")["error"]["code"], -32600);
    agent.write("[".repeat(1 << 20).as_bytes());
    agent.write(&vec![b'x'; 128 << 20]);
    assert_eq!(agent.tools().len(), 10);
    let status = std::fs::read_to_string(format!("/proc/{}/status", agent.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 100 << 10, "it took {peak}");
}

#[test]
fn bad_lines_before_the_handshake_do_not_end_the_server() {
    let sandbox = Sandbox::new();
    let mut agent = Agent::unacquainted(sandbox.command(&["mcp", "serve"]));
    for line in [&b"{not json"[..], b"[]", b"7", b"\xff", br#"{"jsonrpc":"2.0","id":99,"result":{}}"#] {
        agent.write(line);
    }
    agent.notify("notifications/initialized", json!({}));
    assert!(agent.request("tools/list", json!({}))["error"]["message"].is_string());
    assert!(agent.request("initialize", json!({"protocolVersion": 7}))["error"]["message"].is_string());
    agent.shake_hands();
    assert_eq!(agent.tools().len(), 10);
}

#[test]
fn a_target_is_put_back_after_a_cancellation_a_closed_stdin_or_a_signal() {
    require!("node");
    let sandbox = Sandbox::new();
    let workload = sandbox.start("shop-js", "node-unread --inspect-port=0 server.js render");
    let ports = workload.ports();
    let begin = || -> (Agent, u64) {
        let mut agent = sandbox.agent(&[]);
        let arguments = json!({"pid": workload.pid(), "confirm": true, "attach": true, "duration": 300});
        let id = agent.send("tools/call", json!({"name": "monitor_investigate", "arguments": arguments}));
        wait_for("the inspector to be in use", || {
            (workload.ports() != ports && workload.is_connected()).then_some(())
        });
        (agent, id)
    };
    let (mut agent, id) = begin();
    agent.notify("notifications/cancelled", json!({"requestId": id}));
    wait_for("the inspector to close", || (workload.ports() == ports).then_some(()));
    assert_eq!(agent.tools().len(), 10);

    let endings: [fn(&mut Agent); 2] = [Agent::close_stdin, |agent| {
        kill_process(Pid::from_raw(agent.pid() as i32).unwrap(), Signal::TERM).unwrap()
    }];
    for end in endings {
        let (mut agent, _) = begin();
        end(&mut agent);
        assert!(agent.exit_status().success());
        assert_eq!(workload.ports(), ports);
        workload.assert_running_freely();
    }
}

#[test]
fn the_official_sdk_accepts_every_result() {
    require!("node");
    let modules = std::env::var_os("MONITOR_TEST_NODE_MODULES").map(std::path::PathBuf::from);
    let modules = modules.filter(|modules| modules.join("@modelcontextprotocol/sdk").is_dir());
    if !available("@modelcontextprotocol/sdk in MONITOR_TEST_NODE_MODULES", modules.is_some()) {
        return;
    }
    let sandbox = Sandbox::new();
    let script = sandbox.write("client.mjs", include_str!("../mcp-client/client.mjs"));
    std::os::unix::fs::symlink(modules.unwrap().canonicalize().unwrap(), sandbox.path("node_modules"))
        .unwrap();
    sandbox.stdout(&["config", "set", "machine.accept_container", "true"]);
    let (busy, disposable) =
        (sandbox.start("shop-js", &format!("{NODE} server.js render")), sleeper(&sandbox));
    let pids = [busy.pid(), disposable.pid()].map(|pid| pid.to_string());
    let output = sandbox.program("node").args([&script, MONITOR]).args(pids).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{}", text(&output.stderr));
}
