//! Starts processes in chosen states, and runs a test again inside namespaces of its own.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use monitor_host::{Process, descendants, list_processes};
pub(crate) use monitor_test_support::skip;
use tempfile::TempDir;

pub(crate) const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
pub(crate) const OWN_PIDS: &str = "unshare --pid --fork --kill-child --mount-proc";

/// Set in a test's second run, to the namespaces of its first.
const OUTER: &str = "MONITOR_TEST_OUTER_NAMESPACES";
const FOLDER: &str = "MONITOR_TEST_FOLDER";

pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn namespace(kind: &str) -> String {
    Path::new("/proc/self/ns").join(kind).read_link().unwrap().display().to_string()
}

/// A folder that every user may read, with `./subject` built in it.
pub(crate) struct Stage {
    folder: PathBuf,
    /// A second run borrows the folder of the first.
    owned: Option<TempDir>,
}

impl Stage {
    pub(crate) fn new() -> Option<Self> {
        if let Some(folder) = std::env::var_os(FOLDER) {
            return Some(Self { folder: folder.into(), owned: None });
        }
        let owned = tempfile::tempdir().unwrap();
        fs::set_permissions(owned.path(), Permissions::from_mode(0o755)).unwrap();
        let stage = Self { folder: owned.path().canonicalize().unwrap(), owned: Some(owned) };
        fs::write(stage.path("subject.c"), include_str!("../fixtures/subject.c")).unwrap();
        let stage = stage.needing("command -v gcc")?;
        stage.run("gcc -pthread -o subject subject.c");
        Some(stage)
    }

    /// A stage on which users can be changed and namespaces made.
    pub(crate) fn as_root() -> Option<Self> {
        Self::new()?.needing(&format!("{OWN_PIDS} --net {NOBODY} true"))
    }

    /// Skips the test unless `script` succeeds.
    pub(crate) fn needing(self, script: &str) -> Option<Self> {
        if self.is_second_run() || self.shell(script).output().unwrap().status.success() {
            return Some(self);
        }
        skip(&format!("`{script}` does not work here"))
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.folder);
        command
    }

    pub(crate) fn run(&self, script: &str) {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Starts `command`, and waits for its first line.
    pub(crate) fn start(&self, command: &str) -> Subject {
        let mut shell = self.shell(&format!("exec {command}"));
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut subject = Subject { lines: BufReader::new(child.stdout.take().unwrap()), child, said: 0 };
        subject.said = subject.next_number();
        subject
    }

    pub(crate) fn is_second_run(&self) -> bool {
        self.owned.is_none()
    }

    /// Runs the current test again under `wrapper`, and fails if that run does.
    pub(crate) fn run_again_under(&self, wrapper: &str) {
        // A copy, which another user can reach. `cp` makes it, because a file that this process has open for
        // writing can be inherited by another test's child, and then cannot be run.
        self.run(&format!("cp '{}' tests", std::env::current_exe().unwrap().display()));
        let test = std::thread::current().name().unwrap().to_owned();
        let mut shell =
            self.shell(&format!("exec {wrapper} '{}' --exact {test}", self.path("tests").display()));
        shell.env(OUTER, ["pid", "net", "mnt"].map(namespace).join(" ")).env(FOLDER, &self.folder);
        let output = shell.output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && said.contains("1 passed"), "{said}");
    }

    /// The stage, in a second run that is proven to have a namespace of `kind` to itself. In the first run it
    /// starts the second, and returns `None`.
    pub(crate) fn inside(self, kind: &str, wrapper: &str) -> Option<Self> {
        if !self.is_second_run() {
            self.run_again_under(wrapper);
            return None;
        }
        assert!(!std::env::var(OUTER).unwrap().contains(&namespace(kind)), "the {kind} namespace is shared");
        Some(self)
    }
}

/// A started process, which is ended on drop.
pub(crate) struct Subject {
    child: Child,
    lines: BufReader<ChildStdout>,
    /// The number on its first line.
    pub(crate) said: u32,
}

impl Subject {
    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn process(&self) -> Process {
        Process::open(self.pid()).unwrap()
    }

    /// The process that a wrapper such as `unshare --fork` started.
    pub(crate) fn wrapped(&self) -> Process {
        Process::open(descendants(self.pid(), &list_processes())[0].pid).unwrap()
    }

    pub(crate) fn next_number(&mut self) -> u32 {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        line.trim().parse().unwrap_or_else(|_| panic!("the subject said {line:?}"))
    }

    pub(crate) fn prompt(&mut self) {
        self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        self.next_number();
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        // A wrapper's child that changed its user no longer dies with the wrapper.
        for process in descendants(self.pid(), &list_processes()) {
            let _ = Process::open(process.pid).map(|process| process.signal(monitor_host::Signal::KILL));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
