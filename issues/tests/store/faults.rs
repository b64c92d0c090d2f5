//! Other processes: racing, killed, under an odd umask, on a full disk.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::{env, fs};

use monitor_issues::{Error, IssueQuery, Store};
use monitor_model::{Issue, Novelty};

use crate::seen;

const FOLDER: &str = "MONITOR_TEST_STORE";

/// Runs one of the `child_` tests below in a process of its own, after a line of shell.
fn child(wrapper: &[&str], prelude: &str, test: &str, folder: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).args(["sh", "-c", &format!("{prelude} && exec \"$@\""), "sh"]);
    command.arg(env::current_exe().unwrap()).args(["--ignored", "--nocapture", "--exact"]);
    command.arg(format!("faults::{test}")).env(FOLDER, folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

struct Reaped(Child);

impl Reaped {
    fn start(test: &str, folder: &Path) -> Self {
        Self(child(&[], "umask 0", test, folder).spawn().unwrap())
    }

    /// What follows `word` on the next line that has it.
    fn said(&mut self, word: &str) -> String {
        let unbuffered = BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap());
        unbuffered.lines().find_map(|line| Some(line.ok()?.split_once(word)?.1.to_owned())).unwrap()
    }
}

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn store_in(folder: impl AsRef<Path>) -> PathBuf {
    folder.as_ref().join("data/monitor/issues.db")
}

fn only_issue(store: &Store) -> Issue {
    let [issue] = store.list(&IssueQuery::default()).unwrap().issues.try_into().unwrap();
    issue
}

#[test]
#[ignore = "other tests run it as a child process"]
fn child_records_once() {
    let Some(path) = env::var_os(FOLDER).map(store_in) else { return };
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    let recorded = Store::open(path).unwrap().record(seen("parse", std::process::id().into())).unwrap();
    println!("novelty {:?}", recorded.novelty);
}

#[test]
fn processes_that_race_to_create_the_store_make_one_issue() {
    let home = tempfile::tempdir().unwrap();
    let mut racers: Vec<_> = (0..48).map(|_| Reaped::start("child_records_once", home.path())).collect();
    racers.iter_mut().for_each(|racer| drop(racer.said("ready")));
    racers.iter_mut().for_each(|racer| drop(racer.0.stdin.take()));
    let novelties: Vec<_> = racers.iter_mut().map(|racer| racer.said("novelty ")).collect();
    assert_eq!(novelties.iter().filter(|novelty| *novelty == "New").count(), 1);
    assert_eq!(only_issue(&Store::open(store_in(&home)).unwrap()).occurrence_count, 48);
}

#[test]
fn threads_that_race_with_one_capture_record_it_once() {
    let (home, start) = (tempfile::tempdir().unwrap(), Barrier::new(16));
    let race = || {
        start.wait();
        Store::open_existing(store_in(&home)).unwrap();
        Store::open(store_in(&home)).unwrap().record(seen("parse", 0)).unwrap().novelty
    };
    let novelties: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = (0..16).map(|_| scope.spawn(race)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert_eq!(novelties.iter().filter(|novelty| **novelty == Novelty::AlreadyRecorded).count(), 15);
}

#[test]
#[ignore = "other tests run it as a child process"]
fn child_keeps_recording() {
    let Some(path) = env::var_os(FOLDER).map(store_in) else { return };
    let (store, first) = (Store::open(path).unwrap(), i64::from(std::process::id()) * 1_000);
    for second in first..first + 1_000 {
        store.record(seen("parse", second)).unwrap();
        println!("recorded parse-{second}");
    }
}

#[test]
fn killed_writers_lose_nothing_that_they_reported_and_leave_private_files() {
    let home = tempfile::tempdir().unwrap();
    let mut promised = Vec::new();
    for round in 0..20 {
        let mut writer = Reaped::start("child_keeps_recording", home.path());
        promised.extend((0..=round % 4).map(|_| writer.said("recorded ")));
    }
    let mode = |path: &str| home.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["data", "data/monitor"].map(mode), [0o700; 2]);
    assert_eq!(["", "-wal", "-shm"].map(|end| mode(&format!("data/monitor/issues.db{end}"))), [0o600; 3]);

    let store = Store::open(store_in(&home)).unwrap();
    assert!(promised.iter().all(|capture| store.find_capture(capture).unwrap().is_some()));
    let sql =
        "SELECT count(*), (SELECT sum(count) FROM hourly_counts), (SELECT * FROM pragma_integrity_check)
               FROM occurrences";
    let found: (u64, u64, String) = rusqlite::Connection::open(store_in(&home))
        .unwrap()
        .query_row(sql, [], |row| row.try_into())
        .unwrap();
    let count = only_issue(&store).occurrence_count;
    assert_eq!(found, (count, count, "ok".to_owned()));
}

#[test]
#[ignore = "other tests run it as a child process"]
fn child_fills_the_disk() {
    let Some(path) = env::var_os(FOLDER).map(store_in) else { return };
    let filler = path.with_file_name("filler");
    let fill = || fs::write(&filler, vec![7; 4 << 20]).unwrap_err();
    let store = Store::open(&path).unwrap();
    store.record(seen("parse", 0)).unwrap();
    fill();
    assert!(matches!(store.record(seen("parse", 1)), Err(Error::Full { .. })));
    assert_eq!(only_issue(&store).occurrence_count, 1);

    fs::remove_file(&filler).unwrap();
    store.record(seen("parse", 1)).unwrap();
    drop(store);
    fill();
    assert!(matches!(Store::open(&path), Err(Error::Full { .. })));
    assert!(matches!(Store::open(path.with_file_name("new.db")), Err(Error::Full { .. })));
    assert_eq!(only_issue(&Store::open_existing(&path).unwrap().unwrap()).occurrence_count, 2);

    fs::remove_file(&filler).unwrap();
    assert_eq!(Store::open(&path).unwrap().record(seen("parse", 2)).unwrap().issue.occurrence_count, 3);
    Store::open(path.with_file_name("new.db")).unwrap();
    println!("survived");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_harms_nothing_and_can_still_be_read() {
    let home = tempfile::tempdir().unwrap();
    let mount = format!("mount -t tmpfs -o size=2m none \"${FOLDER}\"");
    let run = |wrapper, test| child(wrapper, &mount, test, home.path()).output().unwrap();
    let wrappers: [&[&str]; 2] = [&["unshare", "-m"], &["unshare", "-rm"]];
    let Some(wrapper) = wrappers.into_iter().find(|wrapper| run(wrapper, "no_such_test").status.success())
    else {
        assert!(env::var_os("CI").is_none(), "cannot mount a tmpfs in a namespace");
        return eprintln!("skipped: cannot mount a tmpfs in a namespace");
    };
    let output = run(wrapper, "child_fills_the_disk");
    assert!(String::from_utf8_lossy(&output.stdout).contains("survived"), "{output:?}");
}
