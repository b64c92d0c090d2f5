//! A server's folder and process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, geteuid, kill_process};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65_534;

/// Runs a server until its standard input closes, which happens however the test ends.
const KEEPER: &str = r#"stop=$1; shift; "$@" >&2 </dev/null & echo $!
read -r ended; [ -n "$ended" ] || { kill -CONT $!; kill -$stop $!; }; wait"#;
/// A server may still be writing as its folder goes.
const CLEANER: &str = r#"read -r _; rm -rf "$@" || { sleep 2; rm -rf "$@"; }"#;

pub(crate) fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|cause| format!("{command:?}: {cause}"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub(crate) struct Site {
    folder: PathBuf,
    cleaner: Child,
    running: Option<(Child, Pid)>,
}

impl Site {
    /// `strays` are the files that the server leaves outside its folder.
    pub(crate) fn new(strays: &[String]) -> Self {
        // Short enough for a socket's path, and open to `nobody`.
        let folder = tempfile::Builder::new().prefix("monitor-server-").tempdir_in("/tmp").unwrap().keep();
        if geteuid().is_root() {
            std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let mut cleaner = Command::new("sh");
        cleaner.args(["-c", CLEANER, "sh"]).arg(&folder).args(strays).process_group(0);
        let cleaner =
            cleaner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        Self { folder, cleaner, running: None }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// A program that runs in the folder, without privileges and without the test's environment.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", &self.folder).env("LC_ALL", "C").current_dir(&self.folder);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Starts the server, which the signal `stop` ends at once.
    pub(crate) fn launch(&mut self, stop: &str, arguments: &[String]) {
        let log = File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        let mut keeper = self.command("sh");
        keeper.args(["-c", KEEPER, "sh", stop]).args(arguments).process_group(0);
        let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(keeper.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        self.running = Some((keeper, Pid::from_raw(line.parse().unwrap()).unwrap()));
    }

    pub(crate) fn wait_until<T>(&self, ready: impl Fn() -> Result<T, String>) {
        let began = Instant::now();
        while let Err(why) = ready() {
            let log = || fs::read_to_string(self.folder.join("log")).unwrap_or_default();
            assert!(began.elapsed() < Duration::from_secs(120), "the server is not ready: {why}\n{}", log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(self.running.as_ref().unwrap().1, signal).unwrap();
    }

    /// SIGKILL for the server and all its children.
    pub(crate) fn kill(&mut self) {
        self.signal(Signal::STOP);
        let (mut keeper, pid) = self.running.take().unwrap();
        let children = output_of(Command::new("pgrep").args(["-P", &pid.as_raw_nonzero().to_string()]));
        let children = children.unwrap_or_default();
        let children: Vec<_> =
            children.lines().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect();
        for pid in children.into_iter().chain([pid]) {
            let _ = kill_process(pid, Signal::KILL);
        }
        writeln!(keeper.stdin.take().unwrap(), "ended").unwrap();
        keeper.wait().unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // Waiting closes a child's standard input.
        if let Some((mut keeper, _)) = self.running.take() {
            let _ = keeper.wait();
        }
        let _ = self.cleaner.wait();
    }
}
