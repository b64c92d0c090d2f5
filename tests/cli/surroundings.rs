//! monitor on a machine that is in a bad way itself: its home, its disk, its clock and its pipes.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::mcp::sleeper;
use crate::sandbox::{AS_NOBODY, MONITOR, Sandbox, json_of, step, text, wait_for};
use crate::watch::quick_sandbox;
use crate::watcher::Receiver;
use crate::workload::Workload;

fn busy(sandbox: &Sandbox) -> Workload {
    let workload = sandbox.start("queue-c", "./app");
    workload.signal(Signal::USR1);
    workload
}

fn assert_named(workload: &Workload, report: &Value) {
    workload.assert_blamed(report, "cpu", &["rescan_backlog"]);
}

fn time_of(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn no_state_of_the_home_or_the_disk_costs_the_line() {
    require!("gcc", "unshare");
    require_root!();
    let sandbox = Sandbox::new();
    let workload = busy(&sandbox);
    let full = "mount -t tmpfs -o size=64k none $HOME; cat /dev/zero > $HOME/filler; export TMPDIR=$HOME";
    for (spoil, cause) in [
        ("unset HOME", "HOME is not set"),
        ("HOME=/dev/null", "cannot create /dev/null/"),
        ("mount -t tmpfs -o ro none $HOME; export TMPDIR=$HOME", "Read-only"),
        (full, "free some space"),
    ] {
        let script = format!("{spoil}; $MONITOR investigate {} -d 2s", workload.pid());
        let report = json_of(&sandbox.shell(&format!("unshare --mount sh -c '{script}'")));
        assert_named(&workload, &report);
        assert!(
            report["verdict"] == "partial" && report["stash_error"].to_string().contains(cause),
            "{spoil}: {:#}",
            report["steps"]
        );
    }
}

#[test]
fn a_full_disk_leaves_an_earlier_report_as_it_was() {
    require!("unshare");
    require_root!();
    let sandbox = Sandbox::new();
    let script = format!(
        "mount -t tmpfs -o size=64k none $HOME; cd; echo earlier > page.html; cat /dev/zero > filler 2> /dev/null
         $MONITOR report {} -o page.html; ls -A; cat page.html",
        sandbox.fault_file(0)
    );
    let output = sandbox.shell(&format!("unshare --mount sh -c '{script}'"));
    assert!(text(&output.stderr).contains("cannot write page.html: No space"), "{}", text(&output.stderr));
    assert_eq!(text(&output.stdout), "filler\npage.html\nearlier\n");
}

#[test]
fn another_users_home_costs_the_storage_and_not_the_finding() {
    require!("setpriv");
    require_root!();
    let sandbox = Sandbox::new();
    let script = format!("chmod 700 $HOME; cd /; {AS_NOBODY} $MONITOR replay {}", sandbox.fault_file(0));
    let report = json_of(&sandbox.shell(&script));
    assert_eq!([&report["verdict"], &report["finding"]["culprit"]["func"]], ["partial", "parse"]);
    assert!(report["issue_error"].to_string().contains("Permission denied"), "{:#}", report["steps"]);
}

/// Overwrites all but the first page of a store that holds an issue. Returns its path.
fn damage_store(sandbox: &Sandbox) -> std::path::PathBuf {
    sandbox.replay_fault(0, &[]);
    let store = sandbox.home().join(".local/share/monitor/issues.db");
    let mut bytes = fs::read(&store).unwrap();
    bytes[4096..].fill(0x5a);
    fs::write(&store, bytes).unwrap();
    store
}

#[test]
fn a_damaged_database_still_gives_the_line_and_its_remedy_works() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let (store, workload) = (damage_store(&sandbox), busy(&sandbox));
    let damaged = fs::read(&store).unwrap();
    let report = sandbox.investigate(&workload, &[]);
    assert_named(&workload, &report);
    let (issue, uri) = (step(&report, "issue"), report["stash"]["uri"].as_str().unwrap());
    assert!(issue["limitation"].to_string().contains("move it aside"), "{issue}");
    assert!(issue["recovery"].to_string().contains(&format!("monitor replay {uri}")), "{issue}");
    assert!(sandbox.error(&["replay", uri, "--fail-on", "new"]).contains("cannot tell whether"));
    assert!(fs::read(&store).unwrap() == damaged, "the store was not left as it was");

    fs::rename(&store, sandbox.path("aside.db")).unwrap();
    let recorded = sandbox.json(&["replay", uri]);
    assert_eq!([&recorded["verdict"], &recorded["novelty"]], ["complete", "new"]);
}

#[test]
fn a_watcher_with_a_damaged_database_still_tells_the_webhook() {
    require!("gcc");
    let (sandbox, receiver) = (quick_sandbox(""), Receiver::answering(&[]));
    damage_store(&sandbox);
    let workload = busy(&sandbox);
    let pid = workload.pid().to_string();
    let mut watcher =
        sandbox.watch(&["--investigate", "--pid", &pid, "-d", "2s", "--webhook", &receiver.url]);
    let (_, delivered) = receiver.nth(0);
    assert_named(&workload, &delivered);
    assert!(delivered["issue"].is_null() && delivered["issue_error"].to_string().contains("issues.db"));
    watcher.warning("the alert history is not being kept");
    watcher.terminate();
}

#[test]
fn paths_need_not_be_utf_8() {
    let mut sandbox = Sandbox::new();
    let folder = sandbox.home().join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&folder).unwrap();
    sandbox.set("HOME", &folder);
    let [profile, store, settings, page, export] =
        ["cpu", "issues.db", "config.toml", "page.html", "bundle.tgz"].map(|name| folder.join(name));
    fs::rename(sandbox.fault_file(0), &profile).unwrap();
    fs::write(&settings, "retention.evidence = '3d'").unwrap();
    // Each `%` stands for the next path.
    let run = |words: &str, paths: &[&Path]| {
        let mut paths = paths.iter();
        let words =
            words.split(' ').map(|word| if word == "%" { paths.next().unwrap() } else { Path::new(word) });
        let mut command = sandbox.command(&["--json", "--store"]);
        let output = command.arg(&store).arg("--config").arg(&settings).args(words).output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap_or(Value::Null)
    };
    let report = run("replay % --codebase %", &[&profile, &folder]);
    assert!(report["verdict"] == "complete" && store.is_file(), "{:#}", report["steps"]);
    let id = report["stash"]["registry_id"].as_str().unwrap();
    let bundle = folder.join(".local/state/monitor/incidents").join(id).join("bundle");
    assert_eq!(run("incidents verify %", &[&bundle])["manifest"]["ttl"], "3d");
    assert_eq!(run("replay %", &[&bundle])["novelty"], "already_recorded");
    assert_eq!(run("diff % %", &[&profile, &bundle])["outcome"], "unchanged");
    run("report % -o %", &[&profile, &page]);
    assert!(fs::read_to_string(&page).unwrap().contains("parse"));
    run("incidents export % -o %", &[&bundle, &export]);
    assert_eq!(run("incidents import %", &[&export])["registry_id"], id);

    let label = sandbox.command(&["replay"]).arg(&profile).arg("--service").arg(&folder).output().unwrap();
    assert!(label.status.code() == Some(1) && text(&label.stderr).contains("UTF-8"));
}

#[test]
fn a_program_with_a_name_and_a_folder_that_are_not_utf_8_is_investigated() {
    require!("gcc");
    let sandbox = Sandbox::new();
    let odd = r#""$(printf 'caf\351')""#;
    let checkout = sandbox.checkout("queue-c").built().sh(&format!("mkdir {odd}; mv app {odd}/{odd}"));
    let workload = checkout.start(&format!("./{odd}/{odd} {odd}"));
    workload.signal(Signal::USR1);
    let report = sandbox.investigate(&workload, &[]);
    assert_named(&workload, &report);
    assert_eq!([&report["verdict"], &report["service"]], ["complete", "caf\u{fffd}"]);
}

/// A socket that is shut stays so, while a pipe's end can live on in another test's forked child.
fn without_reader() -> std::os::fd::OwnedFd {
    let (closed, _) = std::os::unix::net::UnixStream::pair().unwrap();
    closed.shutdown(std::net::Shutdown::Write).unwrap();
    closed.into()
}

#[test]
fn an_mcp_client_that_has_left_is_no_error() {
    let sandbox = Sandbox::new();
    let ping = sandbox.write("ping", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
    let mut server = sandbox.command(&["mcp", "serve"]);
    let left = server.stdin(fs::File::open(ping).unwrap()).stdout(without_reader()).output().unwrap();
    assert!(left.status.success() && left.stderr.is_empty(), "{}", text(&left.stderr));
}

#[test]
fn a_reader_that_has_left_is_no_error_and_a_full_output_is_one() {
    let sandbox = Sandbox::new();
    let (profile, idle) = (sandbox.fault_file(0), sleeper(&sandbox));
    let pid = idle.pid().to_string();
    for arguments in [
        &["replay", &profile][..],
        &["report", &profile],
        &["report", &profile, "--format", "html"],
        &["issues"],
        &["config", "get"],
        &["feed", "tools"],
        &["completions", "bash"],
        &["watch", "--pid", &pid, "-i", "100ms"],
    ] {
        let left = sandbox.command(arguments).stdout(without_reader()).output().unwrap();
        assert!(left.status.success() && left.stderr.is_empty(), "{arguments:?}: {}", text(&left.stderr));

        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let failed = sandbox.command(arguments).stdout(full).output().unwrap();
        let said = text(&failed.stderr);
        assert!(failed.status.code() == Some(1) && said.contains("No space"), "{arguments:?}: {said}");
    }
}

#[test]
fn a_command_that_fails_during_the_window_is_not_said_to_have_been_ended() {
    let sandbox = Sandbox::new();
    let until_watched =
        "for t in /proc/$PPID/task/*; do read name < $t/comm; [ $name = snapshot ] && exit 7; done";
    let output = sandbox.run(&[
        "investigate",
        "-d",
        "1m",
        "--",
        "sh",
        "-c",
        &format!("while :; do {until_watched}; done"),
    ]);
    let said = text(&output.stdout) + &text(&output.stderr);
    assert!(said.contains("with status 7") && !said.contains("ended it"), "{said}");
}

#[test]
fn a_watcher_under_nohup_outlives_its_terminal() {
    require!("nohup");
    let sandbox = Sandbox::new();
    let (idle, log) = (sleeper(&sandbox), sandbox.path("watch.log"));
    let mut command = sandbox.program("nohup");
    command.args([MONITOR, "watch", "-i", "100ms", "--pid", &idle.pid().to_string()]);
    let mut watcher = command.stdout(fs::File::create(&log).unwrap()).stderr(Stdio::null()).spawn().unwrap();
    let ticks = || fs::read_to_string(&log).unwrap().matches(r#""tick""#).count();
    let before = wait_for("a tick", || Some(ticks()).filter(|count| *count > 0));
    kill_process(Pid::from_child(&watcher), Signal::HUP).unwrap();
    wait_for("more ticks", || (ticks() > before + 10).then_some(()));
    drop(idle);
    assert!(watcher.wait().unwrap().success());
}

impl Sandbox {
    /// Gives every later run of monitor a wall clock of its own, which [`Self::set_clock`] moves.
    fn fake_the_clock(&mut self) {
        let library =
            self.program("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]).output().unwrap();
        self.set("LD_PRELOAD", text(&library.stdout).trim());
        self.set("FAKETIME_TIMESTAMP_FILE", self.path("clock"));
        self.set("FAKETIME_NO_CACHE", "1");
        self.set("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        self.set("NO_FAKE_STAT", "1");
        self.set_clock("+0");
    }

    fn set_clock(&self, setting: &str) {
        fs::rename(self.write("clock.new", setting), self.path("clock")).unwrap();
    }
}

#[test]
fn a_clock_that_jumps_changes_no_window_and_no_rate() {
    require!("gcc", "faketime");
    let mut sandbox = Sandbox::new();
    let workload = busy(&sandbox);
    sandbox.fake_the_clock();
    for direction in [1, -1] {
        // It jumps by an hour each time that it is read.
        sandbox.set_clock(&format!("+0 i{}", direction * 3600));
        let report = sandbox.investigate(&workload, &[]);
        let seemed = time_of(&report["stash"]["created_at"]).duration_since(time_of(&report["started_at"]));
        assert!(seemed * direction >= SignedDuration::from_mins(59), "the clock did not jump: {seemed}");
        assert_named(&workload, &report);
        assert_eq!(report["verdict"], "complete", "{:#}", report["steps"]);
        let snapshot = fs::read(format!("{}/snapshot.json", report["stash"]["local_path"].as_str().unwrap()));
        let readings = serde_json::from_slice::<Value>(&snapshot.unwrap()).unwrap()["readings"].take();
        let measured = readings.as_array().unwrap().last().unwrap()["at_seconds"].as_f64().unwrap();
        assert!(measured > 0.0 && measured < 600.0, "the window was measured as {measured} s");
    }
}

#[test]
fn a_clock_that_jumps_neither_stops_a_watcher_nor_ends_its_cooldowns() {
    require!("gcc", "faketime");
    let mut sandbox = quick_sandbox("investigation_cooldown = '1h'\nalert_cooldown = '1h'");
    let workload = busy(&sandbox);
    sandbox.fake_the_clock();
    let mut watcher = sandbox.watch(&["--investigate", "--pid", &workload.pid().to_string(), "-d", "2s"]);
    assert_named(&workload, &watcher.nth("stash", "stays_sick", 0));
    for days in [3, -3] {
        sandbox.set_clock(&format!("{days:+}d"));
        watcher.ticks(20);
        let off =
            time_of(&watcher.lines("tick").pop().unwrap()["timestamp"]).duration_since(Timestamp::now());
        assert_eq!((off.as_secs_f64() / 86_400.0).round(), f64::from(days), "the clock did not jump");
    }
    watcher.terminate();
    assert_eq!((watcher.of_rule("alert", "stays_sick").len(), watcher.lines("stash").len()), (1, 1));
}
