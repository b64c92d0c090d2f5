//! The archive, driven through its public API on real folders and a real S3 server.
#![allow(clippy::unwrap_used)]

mod both;
mod damage;
mod faults;
mod keeping;
mod shared;
mod transfer;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use monitor_evidence::{Archive, Bucket, Bundle, NewBundle, SharedArchive, SharedError, Trigger};
use monitor_model::Window;
use monitor_test_support::S3;
use tempfile::TempDir;

/// The bundle in `fixtures/v1`, as it is exported and uploaded.
const EXPORT_1: &[u8] = include_bytes!("../fixtures/v1.tar.gz");
const PATIENCE: Duration = Duration::from_secs(120);

fn archive() -> (TempDir, Archive) {
    let home = tempfile::tempdir().unwrap();
    let archive = Archive::at(home.path().join("state/monitor/incidents"));
    (home, archive)
}

/// The first of a variable's values counts.
fn bucket(url: &str, variables: &[(&str, String)]) -> Result<Bucket, SharedError> {
    Bucket::from_url(url, |name| Some(variables.iter().find(|(key, _)| *key == name)?.1.clone()), false)
}

fn shared_at(s3: &S3, url: &str) -> SharedArchive {
    SharedArchive::open(&bucket(url, &s3.variables()).unwrap(), PATIENCE, &Window::endless()).unwrap()
}

fn made(new: NewBundle) -> Bundle {
    let (_home, archive) = archive();
    archive.open(&archive.write(new).unwrap().uri).unwrap()
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + second).unwrap()
}

/// A bundle made `number` seconds into 2026, which lives for an hour.
fn bundle(number: i64) -> NewBundle {
    NewBundle {
        ttl: Some("1h".parse().unwrap()),
        files: vec![("profile.data".into(), format!("main;parse {number}\n").into_bytes())],
        ..NewBundle::new(Trigger::Investigate, format!("capture-{number}"), at(number))
    }
}

/// Every file and folder under `folder`.
fn tree(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().map(|item| item.unwrap().path());
    children.flat_map(|path| [vec![path.clone()], tree(&path)].concat()).collect()
}

fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for path in tree(from) {
        let target = to.join(path.strip_prefix(from).unwrap());
        if path.is_dir() { fs::create_dir(target) } else { fs::copy(path, target).map(drop) }.unwrap();
    }
}
