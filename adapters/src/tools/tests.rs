use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::Duration;

use monitor_model::Cut;
use tempfile::TempDir;

use super::running::STDERR_KEPT;
use super::*;

/// Starts a grandchild that holds every pipe, and tells the FIFO at `$0` if it is left alive.
const LINGER: &str = r#"exec 3>"$0"; (sleep 60; echo survived >&3) & echo started >&3"#;

fn sh() -> Tool {
    Environment::default().find("sh").unwrap()
}

fn patient() -> Window {
    Window::of(Duration::from_secs(120))
}

struct Fifo {
    path: String,
    _folder: TempDir,
}

impl Fifo {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("fifo").to_str().unwrap().to_owned();
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        Self { path, _folder: folder }
    }

    /// Waits for [`LINGER`] to start, acts, and returns what was said until the last process was gone.
    fn said_after(&self, act: impl FnOnce()) -> String {
        let mut reader = BufReader::new(File::open(&self.path).unwrap());
        let mut said = String::new();
        reader.read_line(&mut said).unwrap();
        act();
        reader.read_to_string(&mut said).unwrap();
        said
    }
}

#[test]
fn streams_are_read_apart_and_stdin_is_empty() {
    let script = "cat; head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; exit 3";
    let output = sh().run(&["-c", script], &patient()).unwrap();
    assert_eq!(
        (output.status.code(), output.stdout.len(), output.stderr.len()),
        (Some(3), 200_000, STDERR_KEPT)
    );
}

#[test]
fn endless_output_on_either_stream_is_stopped() {
    for script in ["cat /dev/zero", "cat /dev/zero >&2"] {
        assert!(matches!(sh().run(&["-c", script], &patient()), Err(RunError::Overflow)), "{script}");
    }
}

#[test]
fn a_program_that_closes_its_pipes_still_times_out() {
    let result = sh().run(&["-c", "exec sleep 60 >&- 2>&-"], &Window::of(Duration::from_millis(100)));
    assert!(matches!(result, Err(RunError::Timeout(_))));
}

#[test]
fn a_grandchild_holding_the_pipes_delays_nothing_and_is_killed() {
    let fifo = Fifo::new();
    let running = sh().start(&["-c", &format!("{LINGER}; echo done"), &fifo.path]).unwrap();
    let said = fifo.said_after(|| assert_eq!(running.finish(&patient()).unwrap().stdout, b"done\n"));
    assert_eq!(said, "started\n");
}

#[test]
fn a_cut_kills_the_whole_group() {
    let (fifo, window) = (Fifo::new(), patient());
    std::thread::scope(|scope| {
        let run = scope.spawn(|| sh().run(&["-c", &format!("{LINGER}; wait"), &fifo.path], &window));
        assert_eq!(fifo.said_after(|| window.cut(Cut::Interrupted)), "started\n");
        assert!(matches!(run.join().unwrap(), Err(RunError::Cut(Cut::Interrupted, _))));
    });
}

#[test]
fn a_dropped_program_is_reaped() {
    let mut running = sh().start(&["-c", "echo $$; exec sleep 60"]).unwrap();
    let pid = std::cell::Cell::new(None);
    let heard = |stdout: &[u8]| {
        pid.set(String::from_utf8_lossy(stdout).trim().parse().ok().and_then(rustix::process::Pid::from_raw));
        pid.get().is_some()
    };
    running.read_until(&patient(), heard).unwrap();
    drop(running);
    assert_eq!(rustix::process::test_kill_process(pid.get().unwrap()), Err(rustix::io::Errno::SRCH));
}

#[test]
fn nothing_outlives_an_owner_that_is_killed() {
    // The test runs itself again, to be the owner.
    if let Ok(fifo) = env::var("MONITOR_TEST_OWNER_FIFO") {
        drop(sh().run(&["-c", &format!("{LINGER}; wait"), &fifo], &patient()));
        return;
    }
    let fifo = Fifo::new();
    let mut owner = Command::new(env::current_exe().unwrap())
        .arg("nothing_outlives_an_owner_that_is_killed")
        .env("MONITOR_TEST_OWNER_FIFO", &fifo.path)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let said = fifo.said_after(|| owner.kill().unwrap());
    owner.wait().unwrap();
    assert_eq!(said, "started\n");
}

#[test]
fn relative_entries_of_path_are_neither_searched_nor_passed_on() {
    let folder = TempDir::new().unwrap();
    symlink(sh().path(), folder.path().join("sh")).unwrap();
    let absolute = folder.path().to_str().unwrap();
    let relative = "../".repeat(env::current_dir().unwrap().components().count()) + absolute;
    assert!(fs::exists(format!("{relative}/sh")).unwrap());

    assert!(Environment::default().with("PATH", format!(":.:{relative}")).find("sh").is_none());
    let found = Environment::default().with("PATH", format!(".:{relative}::{absolute}")).find("sh").unwrap();
    assert_eq!(found.run(&["-c", r#"printf %s "$PATH""#], &patient()).unwrap().stdout, absolute.as_bytes());
}

#[test]
fn a_complaint_is_one_harmless_line() {
    let script = r"printf 'Error: \033[2Jno\ngood\nUsage:\n  tool' >&2; exit 1";
    let complaint = sh().run(&["-c", script], &patient()).unwrap().complaint();
    assert_eq!(complaint, r"exit status: 1 (Error: \u{1b}[2Jno good)");
}
