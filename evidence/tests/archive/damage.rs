//! Whatever was done to a bundle is caught and named.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use monitor_evidence::{Archive, Error, MAX_FILE_BYTES};
use tempfile::TempDir;

use crate::{archive, bundle, copy_tree};

/// A bundle's folder as it arrives from another machine, and an archive that has never seen it.
fn copied() -> (TempDir, Archive, PathBuf) {
    let (home, archive) = archive();
    let folder = home.path().join("from a colleague");
    copy_tree(archive.write(bundle(0)).unwrap().local_path.as_ref(), &folder);
    let elsewhere = Archive::at(home.path().join("elsewhere"));
    (home, elsewhere, folder)
}

fn complaint(damage: impl FnOnce(&Path)) -> String {
    let (_home, archive, folder) = copied();
    damage(&folder);
    archive.open(folder.to_str().unwrap()).unwrap_err().to_string()
}

#[test]
fn every_flipped_bit_of_every_file_is_named() {
    let (_home, archive, folder) = copied();
    for artifact in archive.open(folder.to_str().unwrap()).unwrap().stash().artifacts {
        let path = folder.join(&artifact.name);
        let (whole, file) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path).unwrap());
        let put = |byte, offset| std::os::unix::fs::FileExt::write_all_at(&file, &[byte], offset).unwrap();
        for (offset, byte) in (0..).zip(whole) {
            for bit in 0..8 {
                put(byte ^ (1 << bit), offset);
                let message = archive.open(folder.to_str().unwrap()).unwrap_err().to_string();
                assert!(message.contains(&artifact.name), "byte {offset}, bit {bit}: {message}");
            }
            put(byte, offset);
        }
    }
}

#[test]
fn missing_cut_undeclared_linked_and_oversized_files_are_named() {
    let profile = |folder: &Path| folder.join("profile.data");
    let resize = |folder: &Path, size| fs::File::create(profile(folder)).unwrap().set_len(size).unwrap();
    let link = |folder: &Path, name| {
        fs::rename(folder.join(name), folder.with_file_name("moved")).unwrap();
        symlink("../moved", folder.join(name)).unwrap();
    };
    for (message, expected) in [
        (complaint(|folder| fs::remove_file(profile(folder)).unwrap()), "profile.data is missing"),
        (
            complaint(|folder| fs::remove_file(folder.join("manifest.json")).unwrap()),
            "manifest.json is missing",
        ),
        (complaint(|folder| resize(folder, 3)), "profile.data was changed: it has 3 bytes"),
        (complaint(|folder| resize(folder, MAX_FILE_BYTES + 1)), "past the cap of 128 MiB"),
        (complaint(|folder| fs::write(folder.join("a\x1bb"), "").unwrap()), "a\\u{1b}b is not declared"),
        (complaint(|folder| link(folder, "profile.data")), "profile.data is a link"),
        (complaint(|folder| link(folder, "manifest.json")), "manifest.json is a link"),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_newer_schema_asks_for_an_upgrade() {
    let message =
        complaint(|folder| fs::write(folder.join("manifest.json"), r#"{"schema_version":"2"}"#).unwrap());
    assert!(message.contains("schema version 2") && message.contains("upgrade monitor"), "{message}");
}

#[test]
fn a_newer_entry_is_never_written_over_or_expired() {
    let (_home, archive) = archive();
    let id = archive.write(bundle(0)).unwrap().registry_id;
    fs::write(archive.dir().join(&id).join("entry.json"), r#"{"schema_version":2}"#).unwrap();
    assert!(matches!(archive.mark_copy_pending(&id), Err(Error::NewerSchema { .. })));
    assert_eq!(archive.expired(crate::at(9_999)).unwrap(), []);
    assert_eq!(crate::tree(&archive.dir().join(".expiry")).len(), 2, "the mark and its hour stay");
}

#[test]
fn a_whole_bundle_under_another_id_does_not_verify() {
    let (_home, archive) = archive();
    let [first, second] = [1, 2].map(|number| archive.write(bundle(number)).unwrap());
    copy_tree(second.local_path.as_ref(), first.local_path.as_ref());
    assert!(matches!(archive.open(&first.uri), Err(Error::Damaged { .. })));
    assert!(matches!(archive.open(&first.local_path), Err(Error::Damaged { .. })));
}

#[test]
fn adopting_a_whole_copy_repairs_a_damaged_bundle() {
    let (_home, archive, folder) = copied();
    let adopt = || archive.adopt(archive.open(folder.to_str().unwrap()).unwrap()).unwrap();
    let stash = adopt();
    archive.mark_copied(&stash.uri, "saved-1", None).unwrap();
    fs::write(Path::new(&stash.local_path).join("profile.data"), "other").unwrap();
    adopt();
    assert_eq!(archive.open("fcheap://stash/saved-1").unwrap().stash().tree_hash, stash.tree_hash);
}
