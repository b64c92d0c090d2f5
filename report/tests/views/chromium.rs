//! A headless Chromium, driven over the DevTools protocol.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tungstenite::{Message, WebSocket};

const PATIENCE: Duration = Duration::from_secs(120);
const PROGRAMS: [&str; 3] = ["chromium", "chromium-browser", "google-chrome"];
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --remote-debugging-port=0";

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Chromium {
    socket: WebSocket<TcpStream>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    _process: Process,
    folder: TempDir,
}

impl Chromium {
    /// `None`, with a line on stderr, where it is not installed and this is not CI.
    pub(crate) fn start() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let spawn = |program| {
            Command::new(program)
                .args(FLAGS.split_whitespace())
                .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
                .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                .spawn()
                .ok()
        };
        let Some(mut process) = PROGRAMS.into_iter().find_map(spawn).map(Process) else {
            return monitor_test_support::skip("Chromium is not on PATH");
        };
        let (log, (sender, receiver)) = (BufReader::new(process.0.stderr.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            for line in log.lines().map_while(Result::ok) {
                line.strip_prefix("DevTools listening on ").map(|url| sender.send(url.to_owned()));
            }
        });
        let url = receiver.recv_timeout(PATIENCE).expect("Chromium names its port");
        let stream = TcpStream::connect(url.split('/').nth(2).unwrap()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let socket = tungstenite::client(url, stream).unwrap().0;
        let mut browser =
            Self { socket, session: Value::Null, calls: 0, events: Vec::new(), _process: process, folder };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))
            ["sessionId"]
            .take();
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        Some(browser)
    }

    fn read(&mut self) -> Value {
        serde_json::from_str(self.socket.read().unwrap().to_text().unwrap()).unwrap()
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.socket.send(Message::text(request.to_string())).unwrap();
        loop {
            let mut message = self.read();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Opens `content` as a file, and waits until it has loaded.
    pub(crate) fn open(&mut self, name: &str, content: &str) {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        self.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
        self.events.clear();
        let loader =
            self.call("Page.navigate", json!({"url": format!("file://{}", path.display())}))["loaderId"]
                .take();
        let is_load =
            |event: &Value| event["params"]["name"] == "load" && event["params"]["loaderId"] == loader;
        while !self.events.iter().any(is_load) {
            let event = self.read();
            self.events.push(event);
        }
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", request);
        assert!(answer["exceptionDetails"].is_null(), "{answer}");
        answer["result"]["value"].take()
    }

    /// A real click in the middle of an element.
    pub(crate) fn click(&mut self, selector: &str) {
        let at = self.evaluate(&format!(
            "{{ const it = document.querySelector('{selector}'); it.scrollIntoView({{block: 'center'}});
                const box = it.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}"
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub(crate) fn press(&mut self, key: &str) {
        for kind in ["keyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key}));
        }
    }

    /// What the open page logged, threw, or requested besides itself.
    pub(crate) fn complaints(&mut self) -> Vec<Value> {
        self.evaluate("new Promise(requestAnimationFrame)");
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Log.entryAdded" | "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" => true,
            "Network.requestWillBeSent" => event["params"]["requestId"] != event["params"]["loaderId"],
            _ => false,
        };
        self.events.iter().filter(is_complaint).cloned().collect()
    }
}

impl Drop for Chromium {
    /// Lets it end its own children and finish with its folder, before it is killed.
    fn drop(&mut self) {
        if self.socket.send(Message::text(r#"{"id": 0, "method": "Browser.close"}"#)).is_ok() {
            while self.socket.read().is_ok() {}
        }
    }
}
