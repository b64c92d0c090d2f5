//! The store, driven through its public API on real files and a real PostgreSQL.
#![allow(clippy::unwrap_used)]

/// Makes a test of each function that takes a store.
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {
        mod on_sqlite {
            $(#[test] fn $test() { super::$test(&crate::file_store().1) })+
        }
        mod on_postgres {
            $(#[test] fn $test() { crate::server_store().inspect(super::$test); })+
        }
    };
}

mod alerts;
mod clocks;
mod concurrency;
mod evidence;
mod faults;
mod files;
mod grouping;
mod kin;
mod lifecycle;
mod login;
mod merging;
mod outbox;
mod queries;
mod server;

use jiff::Timestamp;
use monitor_issues::{NewOccurrence, Server, Store};
use monitor_model::{
    Confidence, EvidenceRef, Finding, INCIDENT_KIND, Precision, Suspect, Symptom, sha256_hex,
};
use monitor_test_support::Postgres;
use tempfile::TempDir;

fn file_store() -> (TempDir, Store) {
    let home = tempfile::tempdir().unwrap();
    let store = Store::open(home.path().join("issues.db")).unwrap().with_clock(clocks::now);
    (home, store)
}

fn server_at(url: &str) -> Server {
    let patience = std::time::Duration::from_secs(120);
    Server::from_url(url, |_| None).unwrap().with_deadlines(patience, patience)
}

/// An empty database, unless PostgreSQL is not installed.
fn new_server() -> Option<Server> {
    Postgres::shared().map(|postgres| server_at(&postgres.url_as("trusted", &postgres.new_database())))
}

fn server_store() -> Option<Store> {
    Some(Store::connect(&new_server()?).unwrap().with_clock(clocks::now))
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + second).unwrap()
}

fn suspect(func: &str, weight: f64) -> Suspect {
    Suspect {
        func: func.into(),
        file: Some("server.js".into()),
        line: Some(10),
        weight,
        precision: Precision::Line,
    }
}

/// An occurrence that blames `func`, `second` seconds into 2026.
fn seen(func: &str, second: i64) -> NewOccurrence {
    let finding = Finding {
        culprit: Some(suspect(func, 50.0)),
        ..Finding::new(Symptom::Cpu, format!("{func} at {second}"), Confidence::High)
    };
    NewOccurrence {
        project: "shop".into(),
        service: "api".into(),
        title: func.into(),
        ..NewOccurrence::new(sha256_hex(func.as_bytes()), format!("{func}-{second}"), finding, at(second))
    }
}

fn cited(tree_hash: &str) -> Vec<EvidenceRef> {
    let uri = format!("monitor://incidents/{tree_hash}");
    vec![EvidenceRef { kind: INCIDENT_KIND.into(), uri, tree_hash: Some(tree_hash.into()), expired: false }]
}
