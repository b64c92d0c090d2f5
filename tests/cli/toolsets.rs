//! The `processes` and `machines` toolsets, and their commands.

use std::net::TcpListener;
use std::process::Command;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::mcp::sleeper;
use crate::sandbox::{MONITOR, Sandbox, json_of};

const BOTH: [&str; 2] = ["--toolset", "processes,machines"];

fn find(list: &Value, pid: u32) -> Option<&Value> {
    list.as_array().unwrap().iter().find(|row| row["pid"] == pid)
}

/// A server in namespaces of its own, after `setup` has run there.
fn isolated(sandbox: &Sandbox, namespaces: &[&str], setup: &str) -> Agent {
    let mut command = sandbox.program("unshare");
    command.args(["--pid", "--fork", "--kill-child", "--mount-proc"]).args(namespaces);
    command.args([
        "sh",
        "-ec",
        &format!("{setup}\nexec \"$0\" mcp serve --toolset processes,machines"),
        MONITOR,
    ]);
    Agent::of(command)
}

#[test]
fn a_search_finds_by_any_field_and_never_sees_arguments() {
    let sandbox = Sandbox::new();
    let subject =
        sandbox.checkout("no-perf-c").start("sh -c 'echo ready; sleep 600; true' --password=hunter2");
    let (mut agent, folder) = (sandbox.agent(&BOTH), format!("^{}$", subject.folder.display()));
    let found = agent.call("processes_search", json!({"pattern": folder, "fields": "name, cwd"}));
    assert_eq!(find(&found, subject.pid()).unwrap()["cmd"], "sh");
    assert!(!found.to_string().contains("hunter2"));
    assert_eq!(agent.call("processes_search", json!({"pattern": folder})), json!([]));
    assert_eq!(agent.call("processes_search", json!({"pattern": "hunter2", "fields": "cmd"})), json!([]));
    assert_eq!(agent.call("process_info", json!({"pid": subject.pid()}))["ppid"], std::process::id());
    assert!(find(&sandbox.json(&["ps", &folder, "--fields", "cwd"])["processes"], subject.pid()).is_some());

    for wrong in [json!({"pattern": "("}), json!({"pattern": ""}), json!({"pattern": "a", "fields": "argv"})]
    {
        agent.error("processes_search", wrong, "invalid_argument");
    }
    agent.error("processes_top", json!({"count": 0}), "invalid_argument");
    agent.error("process_info", json!({"pid": i32::MAX}), "not_found");
    assert!(sandbox.error(&["ps", "a{1000}{1000}"]).contains("is not a regular expression"));
}

#[test]
fn a_bare_list_that_was_cut_says_so_in_a_second_text() {
    let sandbox = Sandbox::new();
    let result = sandbox.agent(&BOTH).result("processes_top", json!({"count": 1}));
    let texts = [0, 1]
        .map(|at| serde_json::from_str::<Value>(result["content"][at]["text"].as_str().unwrap()).unwrap());
    assert_eq!(
        (&texts[0], &texts[1]["truncated"]),
        (&result["structuredContent"]["processes"], &json!(true))
    );
}

#[test]
fn ports_name_their_owner_and_zombies_are_listed_whatever_the_limit() {
    let sandbox = Sandbox::new();
    let (listener, mut agent) = (TcpListener::bind("127.0.0.1:0").unwrap(), sandbox.agent(&BOTH));
    let port = listener.local_addr().unwrap().port().to_string();
    for listing in [agent.call("open_ports", json!({})), sandbox.json(&["ports"])] {
        let ours = listing["ports"]
            .as_array()
            .unwrap()
            .iter()
            .find(|open| open["port"] == port && open["address"] == "127.0.0.1");
        assert_eq!(ours.unwrap()["pid"], std::process::id().to_string());
    }
    let mut child = Command::new("true").spawn().unwrap();
    waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    let ranking = agent.call("processes", json!({"limit": 1, "sort_by": "mem"}));
    child.wait().unwrap();
    assert_eq!(ranking["processes"].as_array().unwrap().len(), 1);
    assert_eq!(find(&ranking["zombies"], child.id()).unwrap()["state"], "Z");
}

#[test]
fn one_set_of_thresholds_serves_tools_and_commands() {
    let sandbox = Sandbox::new();
    let file = sandbox.write("home/.config/monitor/config.toml", "# ours\n[thresholds]\ncpu = 70 # tuned\n");
    let mut agent = sandbox.agent(&BOTH);
    assert_eq!(agent.call("threshold_get", json!({})), json!({"cpu": 70.0, "mem": 85.0, "disk": 90.0}));
    agent.error(
        "threshold_set",
        json!({"cpu": 5, "mem": 5, "disk": 101, "confirm": true}),
        "invalid_argument",
    );
    assert_eq!(agent.call("threshold_get", json!({}))["cpu"], 70.0);
    assert_eq!(
        agent.call("threshold_set", json!({"cpu": 0, "mem": 0.01, "disk": 99, "confirm": true}))["set"],
        true
    );
    for gauges in [agent.call("alerts", json!({})), sandbox.json(&["alerts"])] {
        assert_eq!(
            (&gauges["cpu"]["status"], &gauges["memory"]["status"]),
            (&json!("ok"), &json!("critical"))
        );
    }
    assert!(std::fs::read_to_string(file).unwrap().contains("# tuned"));
    assert_eq!(
        (agent.call("alerts_history", json!({})), sandbox.json(&["alerts", "history"])),
        (json!([]), json!([]))
    );
}

#[test]
fn a_tool_changes_only_the_settings_on_the_allowlist() {
    let sandbox = Sandbox::new();
    let mut agent = sandbox.agent(&BOTH);
    assert_eq!(
        agent.call("config_set", json!({"interval_ms": 250, "confirm": true})),
        json!({"interval_ms": 250, "set": true})
    );
    assert_eq!(agent.call("config_set", json!({"theme": "neon", "confirm": true}))["set"], false);
    assert_eq!(agent.call("config_set", json!({"retention.evidence": "3d", "confirm": true}))["set"], true);
    for key in ["webhook.url", "stores.issues", "servers.db.bin", "machine.accept_container", "api_token"] {
        let refusal = agent.error(
            "config_set",
            json!({key: "x", "theme": "dark", "confirm": true}),
            "invalid_argument",
        );
        assert_eq!(refusal["detail"]["refused_keys"], json!([key]));
    }
    agent.error("config_set", json!({"confirm": true}), "invalid_argument");
    let config = agent.call("config_get", json!({}));
    assert_eq!((&config["interval_ms"], &config["theme"]), (&json!(250), &json!("auto")));
    let status = agent.call("plugin_status", json!({}));
    assert_eq!(
        [&status["ticks"], &status["last_action"], &status["last_result"]],
        [&json!(10), &json!("config_get"), &json!("ok")]
    );
}

#[test]
fn process_kill_is_the_verified_kill() {
    let sandbox = Sandbox::new();
    let victim = sleeper(&sandbox);
    let reply = sandbox.agent(&BOTH).call("process_kill", json!({"pid": victim.pid(), "confirm": true}));
    assert_eq!(
        [&reply["killed"], &reply["pid"], &reply["outcome"]],
        [&json!(true), &json!(victim.pid()), &json!("terminated")]
    );
}

#[test]
fn heuristics_answer_from_the_first_call_and_spare_a_service_under_pid_one() {
    require_root!();
    require!("unshare");
    let sandbox = Sandbox::new();
    let setup = "mount -t tmpfs none /dev/shm; cp /bin/sh /dev/shm/stray; mkfifo ready never
        sh -c 'echo > ready; read x < never' --threads 8 & read x < ready";
    assert_eq!(isolated(&sandbox, &[], setup).call("process_alerts", json!({})), json!([]));
    let stray = setup
        .replace("mkfifo ready never", "")
        .replace("sh -c", "/dev/shm/stray -c")
        .replace("--threads", "hunter2");
    let status = isolated(&sandbox, &[], &stray).call("alerts_status", json!({}));
    assert_eq!(
        (&status["critical"], &status["alerts"][0]["rule"]),
        (&json!(2), &json!("suspicious_exe_path"))
    );
    assert!(!status.to_string().contains("hunter2"));
}

#[test]
fn a_container_is_not_passed_off_as_the_host() {
    require_root!();
    require!("unshare");
    let sandbox = Sandbox::new();
    let mut agent = isolated(&sandbox, &[], "");
    let refusal = agent.error("system_status", json!({}), "upstream_error");
    assert!(
        refusal["message"].as_str().unwrap().contains("monitor config set machine.accept_container true")
    );
    sandbox.stdout(&["config", "set", "machine.accept_container", "true"]);
    let status = agent.call("system_status", json!({}));
    assert!(
        status["container"] == true && status["cpu"]["cores"].is_u64() && status["disks"][0]["mount"] == "/",
        "{status}"
    );
    status["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
}

#[test]
fn a_scan_finds_the_one_neighbour_on_a_network_of_the_tests_own() {
    require_root!();
    require!("unshare", "nsenter", "ip");
    let sandbox = Sandbox::new();
    // The only link leads to a second namespace, and names come from a file.
    let setup = "echo 'hosts: files' > nsswitch.conf; mount --bind nsswitch.conf /etc/nsswitch.conf
        [ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
        mkfifo ready; unshare --net sh -c 'echo > ready; exec sleep 600' & read x < ready
        ip link add name near type veth peer name far address 02:00:00:00:00:02 netns $!
        nsenter --net --target $! sh -ec 'ip address add 10.77.0.2/29 dev far; ip link set far up'
        ip address add 10.77.0.1/29 dev near; ip link set near up
        until ip link show near | grep -q 'state UP'; do :; done
        \"$0\" scan --json > scan.json";
    let found = isolated(&sandbox, &["--net"], setup).call("network_scan", json!({}));
    assert_eq!(found, json!([{"ip": "10.77.0.2", "mac": "02:00:00:00:00:02", "status": "up"}]));
    assert_eq!(json_of(&sandbox.shell("cat scan.json")), found);
    let nowhere = isolated(&sandbox, &["--net"], "").error("network_scan", json!({}), "upstream_error");
    assert_eq!(nowhere["detail"]["limitation_code"], "nothing_to_do");
}
