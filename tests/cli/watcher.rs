//! A running `monitor watch`, and a webhook receiver on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::sandbox::{Sandbox, wait_for};

/// Quick to act, and deaf to the load of the machine that the tests share.
pub(crate) const QUICK: &str = "thresholds = { cpu = 0, memory = 0, disk = 0 }
[intervals]
tick = '200ms'
sick_for = '2s'
";

type Shared<T> = Arc<Mutex<Vec<T>>>;

pub(crate) struct Watcher {
    child: Child,
    lines: Shared<Value>,
    warnings: Shared<String>,
    readers: Vec<std::thread::JoinHandle<()>>,
}

impl Sandbox {
    pub(crate) fn settings(&self, text: &str) -> String {
        self.write("home/.config/monitor/config.toml", text)
    }

    /// Starts a watcher, and waits for its first tick.
    pub(crate) fn watch(&self, flags: &[&str]) -> Watcher {
        assert!(
            flags.contains(&"--pid") || flags.contains(&"--name"),
            "a test watches only its own processes"
        );
        let mut command = self.command(&[&["watch"], flags].concat());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, out) = collect(child.stdout.take().unwrap(), |line| serde_json::from_str(&line).unwrap());
        let (warnings, err) = collect(child.stderr.take().unwrap(), |line| line);
        let watcher = Watcher { child, lines, warnings, readers: vec![out, err] };
        watcher.ticks(1);
        watcher
    }

    pub(crate) fn alert_history(&self) -> Vec<monitor_model::AlertRecord> {
        serde_json::from_value(self.json(&["alerts", "history"])).unwrap()
    }
}

fn collect<T: Send + 'static>(
    from: impl Read + Send + 'static,
    read: fn(String) -> T,
) -> (Shared<T>, std::thread::JoinHandle<()>) {
    let all = Shared::default();
    let (into, lines) = (Arc::clone(&all), BufReader::new(from).lines().map_while(Result::ok));
    (all, std::thread::spawn(move || lines.map(read).for_each(|line| into.lock().unwrap().push(line))))
}

impl Watcher {
    pub(crate) fn lines(&self, kind: &str) -> Vec<Value> {
        self.lines.lock().unwrap().iter().filter(|line| line["type"] == kind).cloned().collect()
    }

    pub(crate) fn of_rule(&self, kind: &str, rule: &str) -> Vec<Value> {
        self.lines(kind).into_iter().filter(|line| line["alert"]["rule"] == rule).collect()
    }

    /// Waits for the line of that kind and rule that has this index.
    pub(crate) fn nth(&self, kind: &str, rule: &str, index: usize) -> Value {
        wait_for(&format!("{kind} {index} of {rule}"), || self.of_rule(kind, rule).get(index).cloned())
    }

    /// Waits for this many more ticks.
    pub(crate) fn ticks(&self, count: usize) {
        let before = self.lines("tick").len();
        wait_for("ticks", || (self.lines("tick").len() >= before + count).then_some(()));
    }

    pub(crate) fn warning(&self, holding: &str) -> String {
        wait_for(holding, || {
            self.warnings.lock().unwrap().iter().find(|line| line.contains(holding)).cloned()
        })
    }

    /// All that it has printed.
    pub(crate) fn everything(&self) -> String {
        format!("{:?} {:?}", self.lines.lock().unwrap(), self.warnings.lock().unwrap())
    }

    pub(crate) fn terminate(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.wait_for_success();
    }

    pub(crate) fn wait_for_success(&mut self) {
        let status = wait_for("the watcher to end", || self.child.try_wait().unwrap());
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        assert!(status.success(), "{status}: {:?}", self.warnings);
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}\n{:?}\n{:?}", self.lines("alert"), self.lines("stash"), self.warnings);
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A request's head, in lower case, and its body.
pub(crate) type Request = (String, Value);

pub(crate) struct Receiver {
    pub(crate) url: String,
    requests: Shared<Request>,
}

impl Receiver {
    /// Gives these answers in turn, and then 204. An empty one leaves the request hanging.
    pub(crate) fn answering(answers: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self {
            url: format!("http://{}/hook/s3cret", listener.local_addr().unwrap()),
            requests: Shared::default(),
        };
        let answers: Vec<String> = answers.iter().map(|answer| (*answer).into()).collect();
        let (requests, mut hanging) = (Arc::clone(&receiver.requests), Vec::new());
        std::thread::spawn(move || {
            let answers = answers.into_iter().chain(std::iter::repeat("204 No Content".into()));
            for (mut stream, answer) in listener.incoming().map_while(Result::ok).zip(answers) {
                requests.lock().unwrap().extend(read_request(BufReader::new(&stream)));
                match answer.as_str() {
                    "" => hanging.push(stream),
                    _ => drop(write!(stream, "HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n")),
                }
            }
        });
        receiver
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub(crate) fn nth(&self, index: usize) -> Request {
        wait_for(&format!("delivery {index}"), || self.requests().get(index).cloned())
    }
}

fn read_request(mut stream: impl BufRead) -> Option<Request> {
    let head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = head.collect::<Vec<_>>().join("\n").to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?;
    Some((head, serde_json::from_reader(stream.take(length)).ok()?))
}
