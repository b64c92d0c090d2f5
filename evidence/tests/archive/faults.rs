//! Other processes, racing or killed under an odd umask, and a disk that is full or read-only.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use monitor_evidence::{Archive, NewBundle};
use monitor_test_support::{Rerun, SmallDisk};

use crate::{archive, at, bundle, tree};

#[test]
#[ignore = "other tests run it as a child process"]
fn child_writes() {
    let Some(archive) = Rerun::folder().map(Archive::at) else { return };
    let first = i64::from(std::process::id()) * 1_000;
    for number in first..first + 1_000 {
        let stash = archive.write(bundle(number)).unwrap();
        archive.mark_copy_pending(&stash.uri).unwrap();
        println!("stored {}", stash.uri);
    }
}

#[test]
fn killed_writers_leave_only_whole_private_bundles() {
    let (home, archive) = archive();
    let mut promised = Vec::new();
    for round in 0..6 {
        let mut writers = [0; 3].map(|_| Rerun::start("faults::child_writes", archive.dir()));
        for writer in &mut writers {
            promised.extend((0..=round % 3).map(|_| writer.said("stored ")));
        }
    }
    for path in tree(home.path()) {
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{}", path.display());
    }
    let listing = archive.list().unwrap();
    assert!(listing.damaged.is_empty(), "{:?}", listing.damaged);
    for reference in promised.iter().chain(listing.entries.iter().map(|entry| &entry.id)) {
        archive.open(reference).unwrap();
    }
    fs::create_dir_all(archive.dir().join(".tmp/new-abandoned/bundle")).unwrap();
    assert_eq!(archive.expired(at(100_000_000_000)).unwrap().len(), listing.entries.len());
    assert!(tree(&archive.dir().join(".tmp")).is_empty());
}

#[test]
fn racing_writers_of_one_bundle_agree() {
    let (_home, archive) = archive();
    let stashes: Vec<_> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..16).map(|_| scope.spawn(|| archive.write(bundle(0)).unwrap())).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    assert!(stashes.iter().all(|stash| *stash == stashes[0]));
    assert_eq!(archive.list().unwrap().entries.len(), 1);
}

#[test]
fn a_full_disk_harms_nothing() {
    let Some(disk) = SmallDisk::for_test("faults::a_full_disk_harms_nothing") else { return };
    let archive = Archive::at(disk.path());
    let stash = archive.write(bundle(0)).unwrap();
    let large = NewBundle { files: vec![("profile.data".into(), vec![7; 4 << 20])], ..bundle(1) };
    let message = archive.write(large).unwrap_err().to_string();
    assert!(
        message.contains("free some space") && message.contains(archive.dir().to_str().unwrap()),
        "{message}"
    );
    assert!(tree(&archive.dir().join(".tmp")).is_empty());

    disk.set_full(true);
    archive.mark_copy_pending(&stash.uri).unwrap_err();
    assert_eq!(archive.list().unwrap().entries.len(), 1);
    assert_eq!(archive.open(&stash.uri).unwrap().stash(), stash);
    assert!(archive.remove(&stash.uri).unwrap());
}

#[test]
fn a_read_only_disk_is_named_and_still_read() {
    let Some(disk) = SmallDisk::for_test("faults::a_read_only_disk_is_named_and_still_read") else { return };
    let archive = Archive::at(disk.path());
    let stash = archive.write(bundle(0)).unwrap();
    disk.set_read_only(true);
    for error in [archive.write(bundle(1)).unwrap_err(), archive.remove(&stash.uri).unwrap_err()] {
        assert!(error.to_string().contains("point XDG_STATE_HOME at a folder of your own"), "{error}");
    }
    assert_eq!(archive.open(&stash.uri).unwrap().stash(), stash);
    assert_eq!(archive.expired(at(3_600)).unwrap().len(), 1);
}
