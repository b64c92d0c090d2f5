//! `monitor mcp serve --toolset feed`, on the store of a running HTTP server.

use std::io::Write;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::running::Running;
use crate::sandbox::Sandbox;
use crate::scene::{expect, over, seqs, text, wait_until};
use crate::server::Server;

const UPDATED: &str = "notifications/resources/updated";

struct Mcp {
    process: Running,
    last_id: u64,
    notices: Vec<Value>,
    capabilities: Value,
}

impl Mcp {
    fn start(sandbox: &Sandbox, flags: &[&str]) -> Self {
        let mut command = sandbox.command(&["mcp", "serve", "--toolset", "feed"]);
        let process = Running::start(command.args(flags).stdin(Stdio::piped()));
        let mut mcp = Self { process, last_id: 0, notices: Vec::new(), capabilities: Value::Null };
        let client = json!({"name": "test", "version": "0"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        mcp.capabilities = mcp.ask("initialize", hello)["result"]["capabilities"].take();
        mcp.send(json!({"method": "notifications/initialized"}));
        mcp
    }

    fn beside(server: &Server) -> Self {
        Self::start(&server.sandbox, &["--state", server.named_state.unwrap()])
    }

    fn send(&mut self, message: Value) {
        let line = over(message, json!({"jsonrpc": "2.0"}));
        writeln!(self.process.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Reads up to a message, and keeps those before it.
    fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(place) = self.notices.iter().position(&is_wanted) {
            return self.notices.remove(place);
        }
        loop {
            match serde_json::from_str(&self.process.line()).unwrap() {
                message if is_wanted(&message) => return message,
                other => self.notices.push(other),
            }
        }
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.until(|message| message["id"] == id)
    }

    /// Whether it is an error, and its body.
    fn try_call(&mut self, name: &str, arguments: Value) -> (bool, Value) {
        let result = &self.ask("tools/call", json!({"name": name, "arguments": arguments}))["result"];
        let body: Value = serde_json::from_str(&text(&result["content"][0]["text"])).unwrap();
        assert_eq!(body, result["structuredContent"]);
        (result["isError"] == true, body)
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let (is_error, body) = self.try_call(name, arguments);
        assert!(!is_error, "{body}");
        body
    }

    /// `requires_confirmation` of each of the feed's tools that is listed.
    fn confirmations(&mut self) -> Vec<(String, bool)> {
        let listed = self.ask("tools/list", json!({}));
        let entry = |name| listed["result"]["tools"].as_array().unwrap().iter().find(|it| it["name"] == name);
        let entries = monitor_feed::tools().into_iter().filter_map(|tool| entry(tool.name));
        entries.map(|it| (text(&it["name"]), it["requires_confirmation"].as_bool().unwrap())).collect()
    }
}

#[test]
fn the_thirteen_tools_are_listed_and_read_only_keeps_the_five_that_read() {
    let sandbox = Sandbox::new();
    let mut mcp = Mcp::start(&sandbox, &[]);
    assert_eq!(mcp.capabilities["experimental"], json!({"ai.mentu/monitors": {"version": "0.1"}}));
    assert_eq!(mcp.capabilities["resources"], json!({"subscribe": true, "listChanged": true}));
    assert_eq!(mcp.capabilities["tools"], json!({"listChanged": false}));
    let (writes, reads): (Vec<_>, Vec<_>) = mcp.confirmations().into_iter().partition(|(_, asks)| *asks);
    assert_eq!((writes.len(), reads.len()), (8, 5));

    let mut reader = Mcp::start(&sandbox, &["--read-only"]);
    assert_eq!(reader.confirmations(), reads);
    for (name, _) in writes {
        let (is_error, body) = reader.try_call(&name, json!({}));
        assert!(is_error && body["detail"]["read_only"] == true, "{name}: {body}");
    }
    assert_eq!(reader.call("monitor_list", json!({}))["monitors"][0]["id"], "issues");
}

#[test]
fn an_agent_follows_and_claims_an_issue_with_no_http_server() {
    let sandbox = Sandbox::new();
    let id = text(&sandbox.replay_fault(1, &[])["issue"]["id"]);
    let mut mcp = Mcp::start(&sandbox, &[]);
    let terms = json!({"capabilities": ["observe", "act"], "filter": {"origins": ["probe"]}});
    let granted =
        mcp.call("monitor_subscribe", over(terms, json!({"monitor": "issues", "subscriber": "fixer"})));
    let with =
        |more| over(json!({"subscription": granted["subscription"]["id"], "bearer": granted["token"]}), more);
    let page = mcp.call("monitor_pull", with(json!({"wait": 25})));
    assert_eq!(page["observations"][0]["subject"], id);
    mcp.call("lease_claim", with(json!({"subject": id})));
    assert_eq!(mcp.call("monitor_issue", json!({"id": id}))["lease"]["holder"], "fixer");
    mcp.call("lease_release", with(json!({"subject": id})));
    let (is_error, body) = mcp.try_call("lease_complete", with(json!({"subject": id})));
    assert!(is_error && body["code"] == "LEASE_LOST", "{body}");
    assert_eq!(mcp.call("monitor_ack", with(json!({"cursor": page["next"]})))["lag"], 0);
}

#[test]
fn a_publish_over_http_wakes_a_pull_over_mcp_whole_and_the_other_way_round() {
    let server = Server::start();
    let (monitor, mut mcp) = (server.monitor(), Mcp::beside(&server));
    let reader = monitor.subscribe("reader");
    let arguments = json!({"subscription": reader.id, "bearer": reader.token, "wait": 25});
    let pull = mcp.begin("tools/call", json!({"name": "monitor_pull", "arguments": arguments}));
    wait_until(|| !monitor.state()["ages"]["since_last_pull_s"].is_null());
    let large = "x".repeat(100_000);
    let seq = monitor.publish(json!({"data": {"large": large}}));
    let page = &mcp.until(|message| message["id"] == pull)["result"]["structuredContent"];
    assert!(page["observations"][0]["data"]["large"] == large);

    expect(reader.ack(seq + 1), 200);
    mcp.call("monitor_publish", json!({"id": monitor.id, "bearer": monitor.token, "type": "test.b"}));
    assert_eq!(seqs(&reader.page("")), [seq + 1]);
}

#[test]
fn resources_are_read_and_their_updates_come_at_most_four_times_a_second() {
    let server = Server::start();
    let mut mcp = Mcp::beside(&server);
    assert_eq!(mcp.ask("resources/list", json!({}))["result"]["resources"], json!([]));
    let monitor = server.monitor_with(json!({"id": "builds"}));
    mcp.until(|message| message["method"] == "notifications/resources/list_changed");
    let state = json!({"uri": "monitor://builds/state"});
    assert_eq!(mcp.ask("resources/list", json!({}))["result"]["resources"][1]["uri"], state["uri"]);
    assert!(mcp.ask("resources/templates/list", json!({})).to_string().contains("monitor://{id}/definition"));
    assert_eq!(mcp.ask("resources/read", json!({"uri": "monitor://absent/state"}))["error"]["code"], -32002);

    let began = Instant::now();
    mcp.ask("resources/subscribe", state.clone());
    let head = (0..50).map(|_| monitor.publish(json!({}))).max().unwrap();
    assert_eq!(mcp.until(|message| message["method"] == UPDATED)["params"]["uri"], state["uri"]);
    let read = &mcp.ask("resources/read", state.clone())["result"]["contents"][0];
    assert_eq!(serde_json::from_str::<Value>(&text(&read["text"])).unwrap()["head"], head);
    assert_eq!(read["mimeType"], "application/json");
    // A slow machine only raises this bound.
    let later = mcp.notices.iter().filter(|notice| notice["method"] == UPDATED).count();
    assert!(later as u128 <= began.elapsed().as_millis() / 250, "{later} more in {:?}", began.elapsed());
}

#[test]
fn a_store_that_cannot_be_opened_is_an_error_and_never_an_empty_list() {
    let sandbox = Sandbox::new();
    let store = sandbox.write("feed.db", "not a database");
    let mut mcp = Mcp::start(&sandbox, &["--state", &store]);
    let (is_error, body) = mcp.try_call("monitor_list", json!({}));
    assert!(is_error && body["error"] == "backend_unavailable", "{body}");
    assert_eq!(body["detail"]["tried"], json!([store]));
    std::fs::remove_file(store).unwrap();
    assert_eq!(mcp.call("monitor_list", json!({}))["monitors"], json!([]));
}
