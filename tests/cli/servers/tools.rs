//! The `server` argument over MCP.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::failures::{NO_SUCH_PID, broken_servers};
use super::sshd::{Sshd, new_key};
use super::{assert_put_back, sick_node, wait_until_watched};
use crate::sandbox::{Sandbox, wait_for};

const BOTH: &[&str] = &["--toolset", "processes,machines"];

struct Client {
    monitor: Child,
    messages: Receiver<Value>,
    last_id: u64,
}

impl Client {
    fn start(here: &Sandbox, flags: &[&str]) -> Self {
        let mut command = here.command(&[&["mcp", "serve"], flags].concat());
        let mut monitor = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, messages)) = (BufReader::new(monitor.stdout.take().unwrap()).lines(), channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        let mut client = Self { monitor, messages, last_id: 0 };
        let identity = json!({"name": "test", "version": "1"});
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": identity}),
        );
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.monitor.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        let mut messages =
            std::iter::repeat_with(|| self.messages.recv_timeout(Duration::from_secs(120)).unwrap());
        messages.find(|message| message["id"] == self.last_id).unwrap()["result"].take()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": name, "arguments": arguments}))["structuredContent"].take()
    }

    /// The tools that take `server`. Each must say that it can leave this host.
    fn tools_with_server(&mut self) -> BTreeSet<String> {
        let listed = self.ask("tools/list", json!({}));
        let tools = listed["tools"].as_array().unwrap().iter();
        let tools = tools.filter(|tool| tool["inputSchema"]["properties"]["server"].is_object());
        let tools =
            tools.inspect(|tool| assert_eq!(tool["annotations"]["openWorldHint"], true, "{}", tool["name"]));
        tools.map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.monitor.kill(), self.monitor.wait());
    }
}

#[test]
fn an_agent_investigates_on_a_server_once_it_confirms_and_can_cancel() {
    require!("sshd", "ssh", "node");
    let server = Sshd::start();
    let (here, workload) = (server.client(), sick_node(&server));
    let mut client = Client::start(&here, &["--toolset", "machines"]);
    let mut arguments = json!({"pid": workload.pid(), "server": "web", "attach": true, "duration": 2});
    assert_eq!(client.call("monitor_investigate", arguments.clone())["refused"], true);
    assert_eq!(server.connection_count(), 0);

    let analysis =
        client.call("monitor_analyze", json!({"pid": workload.pid(), "server": "web", "window_seconds": 4}));
    assert!(analysis.to_string().contains("monitor_investigate (server=web)"), "{analysis:#}");

    arguments["confirm"] = json!(true);
    let report = client.call("monitor_investigate", arguments.clone());
    workload.assert_blamed(&report, "cpu", &["renderCatalog"]);
    assert_eq!((&report["investigated"], &report["occurrence"]["host"]), (&json!(true), &json!("web")));

    arguments["duration"] = json!(300);
    client.send(json!({"id": "long", "method": "tools/call", "params": {"name": "monitor_investigate", "arguments": arguments}}));
    wait_until_watched(&workload);
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": "long"}}));
    wait_for("the cancelled run to be recorded", || {
        (client.call("monitor_issues", json!({}))["issues"][0]["occurrence_count"] == 2).then_some(())
    });
    assert_put_back(&server, &workload);
}

#[test]
fn every_tool_that_reads_a_server_gives_the_fields_that_it_gives_here() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    for machine in [&here, &server.far] {
        machine.stdout(&["config", "set", "machine.accept_container", "true"]);
    }
    let mut client = Client::start(&here, &[BOTH, &["--read-only"]].concat());
    let names = client.tools_with_server();
    assert_eq!(names.len(), 15, "{names:?}");
    let fields = |reply: &Value| -> BTreeSet<String> {
        let comes_and_goes = ["zombies", "missing_process", "truncated", "cuts", "note"];
        reply
            .as_object()
            .unwrap()
            .keys()
            .filter(|name| !comes_and_goes.contains(&name.as_str()))
            .cloned()
            .collect()
    };
    for (earlier, name) in names.iter().filter(|name| *name != "monitor_analyze").enumerate() {
        let mut arguments = match name.as_str() {
            "process_info" => json!({"pid": std::process::id()}),
            "processes_search" => json!({"pattern": "."}),
            _ => json!({}),
        };
        let local = client.call(name, arguments.clone());
        arguments["server"] = json!("web");
        let remote = client.call(name, arguments);
        assert!(remote["error"].is_null(), "{name}: {remote:#}");
        assert_eq!((fields(&remote), server.connection_count()), (fields(&local), earlier + 1), "{name}");
    }
}

#[test]
fn a_server_argument_is_never_ignored() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    let target = json!({"pid": NO_SUCH_PID, "server": "web", "confirm": true});
    let mut plain = Client::start(&here, &["--toolset", "processes"]);
    assert!(plain.tools_with_server().is_empty());
    for name in ["monitor_kill", "monitor_investigate", "process_info"] {
        assert!(
            plain.call(name, target.clone())["message"].as_str().unwrap().contains("--toolset machines"),
            "{name}"
        );
    }
    let mut full = Client::start(&here, BOTH);
    assert_eq!(full.tools_with_server().len(), 19);
    for name in ["monitor_record", "monitor_issues", "config_set", "threshold_get"] {
        assert!(
            full.call(name, target.clone())["message"].as_str().unwrap().contains("this machine only"),
            "{name}"
        );
    }
    for (odd, error) in [(json!(""), "not_found"), (json!(["web"]), "invalid_argument")] {
        let reply = full.call("monitor_kill", json!({"pid": NO_SUCH_PID, "server": odd, "confirm": true}));
        assert_eq!(reply["error"], error, "{reply}");
    }
    assert_eq!(server.connection_count(), 0);
}

#[test]
fn each_failure_has_a_stable_reason() {
    require!("sshd", "ssh");
    let server = Sshd::start();
    let here = server.client();
    let (expected, _ports) = broken_servers(&server, &here);
    let mut client = Client::start(&here, BOTH);
    let mut investigate = |name| {
        client.call("monitor_investigate", json!({"pid": NO_SUCH_PID, "server": name, "confirm": true}))
    };
    for [name, _, reason] in expected {
        let reply = investigate(name);
        let error = match (name, reason) {
            ("nowhere" | "web", _) => "not_found",
            (_, "bad_answer" | "failed_on_server") => "upstream_error",
            _ => "backend_unavailable",
        };
        let (detail, tried) = (&reply["detail"], reply["detail"]["tried"].is_array());
        assert_eq!(json!([reply["error"], detail["reason"], detail["server"]]), json!([error, reason, name]));
        assert_eq!(tried, error == "backend_unavailable", "{reply}");
    }
    new_key(&server.far.path("host_key"), "ed25519");
    assert_eq!(investigate("web")["detail"]["reason"], "host_key_changed");
}
