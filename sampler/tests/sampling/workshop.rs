//! Builds the sick programs, starts them, and ends them.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use monitor_host::Process;
pub(crate) use monitor_test_support::skip;
use tempfile::TempDir;

/// They are part of the test binary so that it still has them when it runs as another user.
pub(crate) const SOURCES: [(&str, &str); 9] = [
    ("sick.c", include_str!("../fixtures/sick.c")),
    ("plugin.c", include_str!("../fixtures/plugin.c")),
    ("no_perf.c", include_str!("../../../fixtures/programs/no-perf-c/no_perf.c")),
    ("lambda.cpp", include_str!("../fixtures/lambda.cpp")),
    ("cart.cpp", include_str!("../fixtures/cart.cpp")),
    ("ranker.rs", include_str!("../fixtures/ranker.rs")),
    ("gateway/go.mod", include_str!("../fixtures/gateway/go.mod")),
    ("gateway/main.go", include_str!("../fixtures/gateway/main.go")),
    ("gateway/native.go", include_str!("../fixtures/gateway/native.go")),
];

pub(crate) const GCC: &str = "gcc -O2 -g -fomit-frame-pointer -pthread -o sick sick.c -ldl";

pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A folder with a copy of the sources.
pub(crate) struct Workshop(TempDir);

impl Workshop {
    /// Runs the shell commands of `build`, or skips the test if one of the tools is missing.
    pub(crate) fn building(build: &str) -> Option<Self> {
        let workshop = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(workshop.0.path(), Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(workshop.path("gateway")).unwrap();
        SOURCES.iter().for_each(|(name, text)| fs::write(workshop.path(name), text).unwrap());
        workshop.run(build).map(|()| workshop)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.path("."));
        command
    }

    pub(crate) fn run(&self, script: &str) -> Option<()> {
        let output = self.shell(script).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        if output.status.code() == Some(127) {
            return skip(errors.trim());
        }
        assert!(output.status.success(), "{script}: {}{errors}", String::from_utf8_lossy(&output.stdout));
        Some(())
    }

    /// Starts a program, and waits until it says that it is ready.
    pub(crate) fn start(&self, command: &str) -> Running {
        let mut child = self.shell(&format!("exec {command}")).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let running = Running { process: Process::open(child.id()).unwrap(), child };
        assert_eq!(line, "ready\n");
        running
    }
}

pub(crate) struct Running {
    pub(crate) child: Child,
    pub(crate) process: Process,
}

impl Running {
    /// One line of each thread's status.
    pub(crate) fn statuses(&self, name: &str) -> Vec<String> {
        let of_thread = |thread| {
            let status = fs::read(self.process.proc_path(&format!("task/{thread}/status"))).ok()?;
            let status = String::from_utf8_lossy(&status);
            status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(":\t")?.to_owned()))
        };
        self.process.thread_ids().unwrap().into_iter().filter_map(of_thread).collect()
    }

    pub(crate) fn wait_for_state(&self, state: char) {
        wait_until("every thread is in that state", || {
            self.statuses("State").iter().all(|it| it.starts_with(state))
        });
    }

    pub(crate) fn stop(&self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::STOP).unwrap();
        self.wait_for_state('T');
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
