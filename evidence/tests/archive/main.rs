//! The archive, driven through its public API on real folders.
#![allow(clippy::unwrap_used)]

mod damage;
mod faults;
mod keeping;
mod transfer;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use monitor_evidence::{Archive, NewBundle, Trigger};
use tempfile::TempDir;

fn archive() -> (TempDir, Archive) {
    let home = tempfile::tempdir().unwrap();
    let archive = Archive::at(home.path().join("state/monitor/incidents"));
    (home, archive)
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
