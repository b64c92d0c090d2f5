//! Other processes, racing or killed under an odd umask, and a disk that is full or read-only.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Barrier;

use monitor_issues::{Error, IssueQuery, Store};
use monitor_model::{Issue, Novelty};
use monitor_test_support::{Rerun, SmallDisk};

use crate::seen;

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
    let Some(path) = Rerun::folder().map(store_in) else { return };
    println!("ready");
    std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
    let recorded = Store::open(path).unwrap().record(seen("parse", std::process::id().into())).unwrap();
    println!("novelty {:?}", recorded.novelty);
}

#[test]
fn processes_that_race_to_create_the_store_make_one_issue() {
    let home = tempfile::tempdir().unwrap();
    let mut racers: Vec<_> =
        (0..48).map(|_| Rerun::start("faults::child_records_once", home.path())).collect();
    racers.iter_mut().for_each(|racer| drop(racer.said("ready")));
    racers.iter_mut().for_each(Rerun::close_input);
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
    let Some(path) = Rerun::folder().map(store_in) else { return };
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
        let mut writer = Rerun::start("faults::child_keeps_recording", home.path());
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
fn a_full_disk_harms_nothing_and_can_still_be_read() {
    let Some(disk) = SmallDisk::for_test("faults::a_full_disk_harms_nothing_and_can_still_be_read") else {
        return;
    };
    let path = store_in(disk.path());
    let store = Store::open(&path).unwrap();
    store.record(seen("parse", 0)).unwrap();
    disk.set_full(true);
    assert!(matches!(store.record(seen("parse", 1)), Err(Error::Full { .. })));
    assert_eq!(only_issue(&store).occurrence_count, 1);

    disk.set_full(false);
    store.record(seen("parse", 1)).unwrap();
    drop(store);
    disk.set_full(true);
    assert!(matches!(Store::open(&path), Err(Error::Full { .. })));
    assert!(matches!(Store::open(path.with_file_name("new.db")), Err(Error::Full { .. })));
    assert_eq!(only_issue(&Store::open_existing(&path).unwrap().unwrap()).occurrence_count, 2);

    disk.set_full(false);
    assert_eq!(Store::open(&path).unwrap().record(seen("parse", 2)).unwrap().issue.occurrence_count, 3);
    Store::open(path.with_file_name("new.db")).unwrap();
}

#[test]
fn a_read_only_disk_is_named_and_harms_nothing() {
    let Some(disk) = SmallDisk::for_test("faults::a_read_only_disk_is_named_and_harms_nothing") else {
        return;
    };
    let path = store_in(disk.path());
    let record = |path: &Path, second| Store::open(path)?.record(seen("parse", second));
    record(&path, 0).unwrap();
    disk.set_read_only(true);
    for path in [&path, &path.with_file_name("new.db")] {
        let message = record(path, 1).unwrap_err().to_string();
        assert!(
            message.contains(path.to_str().unwrap()) && message.contains("its folder can be written"),
            "{message}"
        );
    }
    disk.set_read_only(false);
    assert_eq!(record(&path, 1).unwrap().issue.occurrence_count, 2);
}
