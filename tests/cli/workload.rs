//! A program of `fixtures/programs`, built and running in a folder of its own.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::sandbox::{Sandbox, fixture, text, wait_for};

pub(crate) const BUN: &str = "bun --inspect=127.0.0.1:0/tests";
pub(crate) const NODE: &str = "node --inspect=127.0.0.1:0";
/// One whose lines can be had only by opening its inspector.
pub(crate) const CLOSED_NODE: &str = "node-unread --inspect-port=0";

/// A copy of a fixture that is ready to start.
pub(crate) struct Checkout {
    pub(crate) folder: PathBuf,
}

/// A running program. It ends, with all that it started, when this is dropped.
pub(crate) struct Workload {
    child: Child,
    pub(crate) folder: PathBuf,
}

impl Sandbox {
    /// A fresh copy of a program, not yet built.
    pub(crate) fn checkout(&self, program: &str) -> Checkout {
        static COPIES: AtomicUsize = AtomicUsize::new(0);
        let parent = self.path(&format!("release-{}", COPIES.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&parent).unwrap();
        assert!(
            Command::new("cp")
                .arg("-r")
                .arg(fixture("programs").join(program))
                .arg(&parent)
                .status()
                .unwrap()
                .success()
        );
        Checkout { folder: parent.join(program) }
    }

    /// A program of these files alone.
    pub(crate) fn program_of(&self, folder: &str, files: &[(&str, &str)]) -> Checkout {
        files.iter().for_each(|(name, content)| drop(self.write(&format!("{folder}/{name}"), content)));
        Checkout { folder: self.path(folder) }
    }

    /// Builds a program the usual way for its language, and starts it.
    pub(crate) fn start(&self, program: &str, command: &str) -> Workload {
        self.checkout(program).built().start(command)
    }
}

impl Checkout {
    pub(crate) fn sh(self, script: &str) -> Self {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "`{script}`: {}", text(&output.stderr));
        self
    }

    /// Built as `./app`, or into `classes`.
    pub(crate) fn built(self) -> Self {
        let script = match self.folder.to_str().unwrap().rsplit('-').next().unwrap() {
            "c" => "gcc -O2 -g -fomit-frame-pointer -pthread -w -o app *.c",
            "go" => "go build -o app .",
            "rs" => "rustc -O -g -o app *.rs",
            "java" => "javac -g -d classes src/main/java/search/*.java",
            _ => "true",
        };
        self.sh(script)
    }

    /// Starts it, and waits until it says `ready`.
    pub(crate) fn start(self, command: &str) -> Workload {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {command}")]).current_dir(&self.folder).process_group(0);
        let mut child =
            shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (ready, is_ready)) = (BufReader::new(child.stdout.take().unwrap()).lines(), channel());
        let workload = Workload { child, folder: self.folder };
        std::thread::spawn(move || {
            lines.map_while(Result::ok).filter(|line| line == "ready").try_for_each(|_| ready.send(()))
        });
        is_ready
            .recv_timeout(Duration::from_secs(90))
            .unwrap_or_else(|_| panic!("`{command}` did not start"));
        // Bun opens its inspector on a thread of its own, which can be later than that.
        if command.contains("bun --inspect") {
            wait_for("Bun's inspector", || workload.ports().pop_first());
        }
        workload
    }
}

impl Workload {
    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The entries under `/proc/<pid>/<folder>` of it and its descendants.
    fn entries(&self, folder: &str) -> Vec<PathBuf> {
        let list =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_ours = |process: &PathBuf| {
            let stat = fs::read(process.join("stat")).map(|stat| text(&stat)).unwrap_or_default();
            let is_numbered = process.file_name().unwrap().to_string_lossy().parse::<u32>().is_ok();
            is_numbered
                && stat.rsplit(')').next().unwrap().split_whitespace().nth(2) == Some(&self.pid().to_string())
        };
        list("/proc".into()).filter(is_ours).flat_map(|process| list(process.join(folder))).collect()
    }

    /// The TCP ports that it listens on, read apart from monitor's own code.
    pub(crate) fn ports(&self) -> BTreeSet<u16> {
        let held: BTreeSet<PathBuf> =
            self.entries("fd").iter().filter_map(|entry| entry.read_link().ok()).collect();
        let tables =
            self.entries("net").into_iter().filter(|table| table.ends_with("tcp") || table.ends_with("tcp6"));
        let rows: String = tables.filter_map(|table| fs::read_to_string(table).ok()).collect();
        let rows = rows.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.filter(|row| row[3] == "0A" && held.contains(Path::new(&format!("socket:[{}]", row[9]))))
            .map(|row| u16::from_str_radix(row[1].rsplit(':').next().unwrap(), 16).unwrap())
            .collect()
    }

    /// Whether it holds an established connection: monitor has reached it.
    pub(crate) fn is_connected(&self) -> bool {
        let table = fs::read_to_string(format!("/proc/{}/net/tcp", self.pid())).unwrap_or_default();
        let ports: Vec<String> = self.ports().iter().map(|port| format!(":{port:04X}")).collect();
        let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.any(|row| row[3] == "01" && ports.iter().any(|port| row[1].ends_with(port)))
    }

    /// The CPU time of its first process, in hundredths of a second.
    pub(crate) fn cpu_ticks(&self) -> u64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.pid())).unwrap();
        stat.rsplit(')')
            .next()
            .unwrap()
            .split_whitespace()
            .skip(11)
            .take(2)
            .map(|ticks| ticks.parse::<u64>().unwrap())
            .sum()
    }

    pub(crate) fn assert_running_freely(&self) {
        let own = text(&fs::read(format!("/proc/{}/status", self.pid())).unwrap());
        assert!(!own.contains("State:\tZ"), "the target died");
        for status in
            self.entries("task").iter().filter_map(|task| fs::read_to_string(task.join("status")).ok())
        {
            assert!(status.contains("TracerPid:\t0"), "the target is still traced");
            assert!(!status.to_lowercase().contains("state:\tt"), "the target was left stopped");
        }
    }

    /// Asserts the symptom, and that the culprit is one of `functions` at a line that is marked for it.
    pub(crate) fn assert_blamed(&self, report: &Value, symptom: &str, functions: &[&str]) {
        assert_blamed_within(&self.folder, 0, report, symptom, functions);
    }
}

impl Drop for Workload {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// As [`Workload::assert_blamed`], for profilers that may be `slack` lines off.
pub(crate) fn assert_blamed_within(
    folder: &Path,
    slack: u64,
    report: &Value,
    symptom: &str,
    functions: &[&str],
) {
    let (finding, culprit) = (&report["finding"], &report["finding"]["culprit"]);
    let context = format!("{finding:#}\n{:#}", report["steps"]);
    assert_eq!(finding["symptom"], symptom, "{context}");
    let function = functions
        .iter()
        .find(|function| culprit["func"].as_str().is_some_and(|name| name.ends_with(**function)));
    let marker = format!(
        "CULPRIT {}",
        function.unwrap_or_else(|| panic!("none of {functions:?} was blamed: {context}"))
    );
    let blamed = folder.join(culprit["file"].as_str().unwrap());
    assert!(
        culprit["file"].as_str().is_some_and(|file| !file.starts_with('/')) && blamed.is_file(),
        "{context}"
    );
    let source = fs::read_to_string(blamed).unwrap();
    let mut marked = (1_u64..).zip(source.lines()).filter(|(_, line)| line.ends_with(&marker));
    assert!(
        marked.any(|(number, _)| number.abs_diff(culprit["line"].as_u64().unwrap()) <= slack),
        "{context}"
    );
}
