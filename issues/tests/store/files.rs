//! Files that are no store, a damaged one, a newer one and an old one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use monitor_issues::{Error, IssueQuery, NewOccurrence, Store};
use monitor_model::{IssueStatus, Novelty, sha256_hex};
use rusqlite::Connection;

use crate::{at, file_store, seen};

const VERSION_1: &[u8] = include_bytes!("../fixtures/v1.db");

/// Why both ways of opening refuse the file, which they leave as it is.
fn refusal(prepare: impl FnOnce(&Path)) -> Error {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("issues.db");
    prepare(&path);
    let before = fs::read(&path).unwrap();
    let error = Store::open(&path).unwrap_err();
    assert_eq!(Store::open_existing(&path).unwrap_err().to_string(), error.to_string());
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    assert!(fs::read(&path).unwrap() == before, "the file was changed");
    error
}

fn execute(path: &Path, sql: &str) {
    Connection::open(path).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn a_foreign_file_is_left_alone() {
    for content in ["\n", "my notes", &"a longer text ".repeat(999)] {
        assert!(matches!(refusal(|path| fs::write(path, content).unwrap()), Error::Foreign { .. }));
    }
    assert!(matches!(refusal(|path| execute(path, "CREATE TABLE issues (id)")), Error::Foreign { .. }));
    assert!(matches!(Store::open(tempfile::tempdir().unwrap()), Err(Error::Foreign { .. })));
    assert!(matches!(Store::open_existing("postgres://localhost/issues"), Err(Error::NotAPath)));
}

#[test]
fn a_cut_store_is_left_alone() {
    let error = refusal(|path| fs::write(path, &VERSION_1[..VERSION_1.len() / 2]).unwrap());
    assert!(matches!(error, Error::Damaged { .. }), "{error}");
}

/// The answers to reads of every table.
fn everything(path: &Path) -> Result<String, Error> {
    let store = Store::open(path)?;
    let mut answers = format!("{:?}", (store.store_id()?, store.events_after(0, 99)?, store.alerts(9)?));
    let (text, host) = (Some("parse".into()), Some("web-1".into()));
    answers += &format!("{:?}", store.list(&IssueQuery { text, host, ..IssueQuery::default() })?);
    for issue in store.list(&IssueQuery::default())?.issues {
        let history = store.history(&issue.id, at(86_400), 2, Duration::from_secs(99_999))?;
        answers += &format!("{:?}", (store.show(&issue.id, 9)?, history, store.keeps_evidence("bundle-0")?));
    }
    Ok(answers)
}

#[test]
fn a_lost_or_garbled_page_is_named_and_never_changes_an_answer() {
    const PAGE: usize = 4_096;
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("issues.db");
    fs::write(&path, VERSION_1).unwrap();
    let (whole, mut refusals) = (everything(&path).unwrap(), 0);
    let file = fs::read(&path).unwrap();
    for start in (0..file.len()).step_by(PAGE) {
        let (head, tail) = (&file[..start], &file[start + PAGE..]);
        for content in
            [[head, &[0; PAGE], tail], [head, &[0xa5; PAGE], tail], [head, &file[start..start + 99], &[]]]
        {
            let content = content.concat();
            fs::write(&path, &content).unwrap();
            match everything(&path).map_err(|error| error.to_string()) {
                Ok(answers) => assert!(answers == whole, "the page at {start} changed an answer"),
                Err(message) => {
                    assert!(
                        ["issues.db", "is damaged", "move it aside"]
                            .iter()
                            .all(|part| message.contains(part)),
                        "{message}"
                    );
                    refusals += 1;
                }
            }
            assert!(fs::read(&path).unwrap() == content, "the file was changed");
        }
    }
    assert!(refusals > 2 * VERSION_1.len() / PAGE);
}

#[test]
fn a_newer_store_is_refused_also_by_a_connection_that_was_open() {
    let error = refusal(|path| {
        drop(Store::open(path).unwrap());
        execute(path, "PRAGMA user_version = 99");
    });
    assert!(matches!(error, Error::NewerSchema { found: 99, .. }), "{error}");

    let (home, store) = file_store();
    store.record(seen("a", 0)).unwrap();
    execute(&home.path().join("issues.db"), "PRAGMA user_version = 99");
    assert!(matches!(store.record(seen("a", 1)), Err(Error::NewerSchema { .. })));
    assert!(matches!(store.list(&IssueQuery::default()), Err(Error::NewerSchema { .. })));
}

#[test]
fn a_read_creates_nothing_and_an_empty_file_becomes_a_private_store() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("issues.db");
    assert!(Store::open_existing(home.path().join("data/issues.db")).unwrap().is_none());
    fs::write(&path, "").unwrap();
    assert!(Store::open_existing(&path).unwrap().is_none());
    assert_eq!((fs::read_dir(&home).unwrap().count(), path.metadata().unwrap().len()), (1, 0));

    fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    Store::open(&path).unwrap().record(seen("a", 0)).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_store_of_version_1_opens_whole() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("issues.db");
    fs::write(&path, VERSION_1).unwrap();
    assert_version_1(&Store::open_existing(&path).unwrap().unwrap());
}

#[test]
fn a_healthy_run_of_version_1_is_no_longer_an_issue() {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("issues.db");
    fs::write(&path, VERSION_1).unwrap();
    execute(&path, crate::kin::FOUND_NOTHING);
    crate::kin::assert_migrated_to_healthy(&Store::open(&path).unwrap());
}

/// Both fixtures hold the same history.
pub(crate) fn assert_version_1(store: &Store) {
    let page = store.list(&IssueQuery::default()).unwrap();
    let details: Vec<_> = page.issues.iter().map(|issue| store.show(&issue.id, 200).unwrap()).collect();
    // What has been added to a finding since is empty.
    let expected = include_str!("../fixtures/v1.json").replace(
        "\"suspects\":",
        r#""cause": null, "kept_by": null, "waits_for": null, "seconds_left": null, "unseen": [], "suspects":"#,
    );
    let expected: serde_json::Value = serde_json::from_str(&expected).unwrap();
    assert_eq!((page.total, serde_json::to_value(&details).unwrap()), (3, expected));

    assert_eq!((store.events_after(0, 99).unwrap().len(), store.alerts(9).unwrap().len()), (8, 1));

    let parse = store.issue_of_evidence("bundle-0").unwrap().unwrap();
    let history = store.history(&parse.id, at(86_400), 1, Duration::from_secs(99_999)).unwrap();
    assert_eq!((history.buckets[0].count, history.releases.len(), history.hosts[0].count), (3, 2, 3));
    let found = store.list(&IssueQuery { text: Some("decode".into()), ..IssueQuery::default() }).unwrap();
    assert_eq!(found.issues, std::slice::from_ref(&parse));
    assert!(!store.expire_evidence("bundle-0").unwrap());
    let tied = NewOccurrence { rival_fingerprints: vec![sha256_hex(b"decode")], ..seen("other", 99_999) };
    assert_eq!(store.record(tied).unwrap().issue.id, parse.id);
    let regressed = store.record(seen("render", 99_999)).unwrap();
    assert_eq!((regressed.novelty, regressed.issue.status), (Novelty::Regressed, IssueStatus::Open));
}
