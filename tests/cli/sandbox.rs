//! A temporary home for monitor, and the ways to run it there.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::workload::Workload;

pub(crate) const MONITOR: &str = env!("CARGO_BIN_EXE_monitor");
pub(crate) const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

/// Skips the test, visibly, unless all these programs are on PATH. In CI it fails instead.
macro_rules! require {
    ($($program:expr),+) => {
        $(if !$crate::sandbox::available($program, $crate::sandbox::which($program).is_some()) { return; })+
    };
}

/// Skips the test, visibly, unless it runs as root. In CI it fails instead.
macro_rules! require_root {
    () => {
        if !$crate::sandbox::available("root", rustix::process::geteuid().is_root()) {
            return;
        }
    };
}

pub(crate) fn available(what: &str, is_there: bool) -> bool {
    is_there || monitor_test_support::skip(&format!("it needs {what}")).unwrap_or(false)
}

pub(crate) fn which(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// Polls until `ready` gives a value.
pub(crate) fn wait_for<T>(what: &str, mut ready: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(value) = ready() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Every file under a folder.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The JSON of a run that succeeded.
pub(crate) fn json_of(output: &Output) -> Value {
    assert!(output.status.success(), "{}: {}", output.status, text(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap_or_else(|error| panic!("{error}: {}", text(&output.stdout)))
}

/// One step of a report.
pub(crate) fn step<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["steps"].as_array().unwrap().iter().find(|step| step["step"] == name).unwrap()
}

pub(crate) struct Sandbox {
    root: TempDir,
    variables: Vec<(OsString, OsString)>,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let root = tempfile::Builder::new().prefix("monitor-test-").tempdir().unwrap();
        // Some programs run as another user.
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        fs::create_dir(root.path().join("home")).unwrap();
        Self { root, variables: Vec::new() }
    }

    /// Sets a variable for every later run of monitor.
    pub(crate) fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.push((name.into(), value.as_ref().into()));
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// The files in monitor's home that hold `wanted`, packed or not.
    pub(crate) fn files_holding(&self, wanted: &str) -> Vec<PathBuf> {
        let holds = |file: &PathBuf| {
            let unpacked =
                Command::new("gzip").arg("-dcf").stdin(fs::File::open(file).unwrap()).output().unwrap();
            text(&unpacked.stdout).contains(wanted)
        };
        files_under(&self.home()).into_iter().filter(holds).collect()
    }

    /// Writes a file, and returns its path as an argument.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    /// Any program, in the environment that monitor gets.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        let is_inherited = |name: &str| {
            ![
                "XDG_",
                "MONITOR_",
                "CHALUPA_",
                "GIT",
                "CI_",
                "BUILDKITE_",
                "CIRCLE_",
                "DISPLAY",
                "PG",
                "AWS_",
                "ANTHROPIC_",
                "OPENAI_",
                "CLAUDE",
                "CODEX",
            ]
            .iter()
            .any(|start| name.starts_with(start))
        };
        command.env_clear().envs(std::env::vars().filter(|(name, _)| is_inherited(name)));
        command.env("HOME", self.home()).envs(self.variables.iter().cloned()).current_dir(self.home());
        command.stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(MONITOR);
        command.args(arguments);
        command
    }

    /// Runs a shell script in which `$MONITOR` is a copy of the binary that any user can run.
    pub(crate) fn shell(&self, script: &str) -> Output {
        let copy = self.path("monitor");
        if !copy.exists() && fs::hard_link(MONITOR, &copy).is_err() {
            assert!(Command::new("cp").arg(MONITOR).arg(&copy).status().unwrap().success());
        }
        self.program("sh").args(["-c", script]).env("MONITOR", copy).output().unwrap()
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// What a run that succeeds prints.
    pub(crate) fn stdout(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{arguments:?}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        json_of(&self.command(arguments).arg("--json").output().unwrap())
    }

    /// The message of a run that must exit 1.
    pub(crate) fn error(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(
            output.status.code(),
            Some(1),
            "{arguments:?}: {}{}",
            text(&output.stdout),
            text(&output.stderr)
        );
        text(&output.stderr)
    }

    /// Investigates for two seconds, unless `flags` says otherwise, and checks that the target is as it was.
    pub(crate) fn investigate(&self, workload: &Workload, flags: &[&str]) -> Value {
        let (pid, ports) = (workload.pid().to_string(), workload.ports());
        let duration: &[&str] = if flags.contains(&"--duration") { &[] } else { &["--duration", "2s"] };
        let report = self.json(&[&["investigate", &pid], duration, flags].concat());
        workload.assert_running_freely();
        assert_eq!(workload.ports(), ports, "its listening ports changed");
        report
    }

    /// Replays a small profile of one and the same fault. Each `number` gives it bytes of its own.
    pub(crate) fn replay_fault(&self, number: u32, flags: &[&str]) -> Value {
        self.json(&[&["replay", &self.fault_file(number), "--service", "shop"], flags].concat())
    }

    pub(crate) fn fault_file(&self, number: u32) -> String {
        self.write(
            &format!("run-{number}.folded"),
            format!("main;serve;parse {}\nmain;serve;log 50\n", 900 + number),
        )
    }
}
