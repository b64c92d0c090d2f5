//! A bare MCP client, which can also send what an SDK would not.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, wait_for};

pub(crate) struct Agent {
    server: Child,
    input: Option<ChildStdin>,
    lines: Receiver<String>,
    last_id: u64,
    /// The result of `initialize`.
    pub(crate) greeting: Value,
}

impl Sandbox {
    pub(crate) fn agent(&self, flags: &[&str]) -> Agent {
        Agent::of(self.command(&[&["mcp", "serve"], flags].concat()))
    }
}

impl Agent {
    pub(crate) fn of(command: Command) -> Self {
        let mut agent = Self::unacquainted(command);
        agent.shake_hands();
        agent
    }

    pub(crate) fn unacquainted(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { input: server.stdin.take(), server, lines, last_id: 0, greeting: Value::Null }
    }

    pub(crate) fn shake_hands(&mut self) {
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        self.greeting = self.request("initialize", hello)["result"].take();
        self.notify("notifications/initialized", json!({}));
    }

    pub(crate) fn pid(&self) -> u32 {
        self.server.id()
    }

    pub(crate) fn write(&mut self, line: &[u8]) {
        self.input.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string().as_bytes());
    }

    pub(crate) fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.write(request.to_string().as_bytes());
        self.last_id
    }

    /// The next message that is `wanted`. Every line must be JSON.
    pub(crate) fn receive(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let next =
            || serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(90)).unwrap()).unwrap();
        std::iter::repeat_with(next).find(wanted).unwrap()
    }

    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id)
    }

    pub(crate) fn tools(&mut self) -> Vec<Value> {
        serde_json::from_value(self.request("tools/list", json!({}))["result"]["tools"].take()).unwrap()
    }

    pub(crate) fn result(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"].take()
    }

    fn text_of(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let result = self.result(tool, arguments);
        assert_eq!(result["isError"], is_error, "{tool}: {result}");
        let text: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert!(text.is_array() || text == result["structuredContent"], "{result}");
        text
    }

    /// The JSON text of a call that is no error.
    pub(crate) fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.text_of(tool, arguments, false)
    }

    /// The body of a call that fails with `code`.
    pub(crate) fn error(&mut self, tool: &str, arguments: Value, code: &str) -> Value {
        let body = self.text_of(tool, arguments, true);
        assert_eq!(body["error"], code, "{body}");
        body
    }

    pub(crate) fn close_stdin(&mut self) {
        self.input = None;
    }

    pub(crate) fn exit_status(&mut self) -> ExitStatus {
        wait_for("the server to exit", || self.server.try_wait().unwrap())
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
