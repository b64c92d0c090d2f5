//! Export and import.

use std::io::{self, Read};
use std::process::Command;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use jiff::Timestamp;
use monitor_evidence::{Error, Flaw};
use tar::{EntryType, Header};

use crate::{archive, bundle, tree};

fn exported() -> Vec<u8> {
    let (_home, archive) = archive();
    let mut bytes = Vec::new();
    archive.open(&archive.write(bundle(0)).unwrap().uri).unwrap().export(&mut bytes).unwrap();
    bytes
}

fn header(path: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

/// The members of an export, without the blocks that end a tar, and the folder that they are in.
fn members() -> (Vec<u8>, String) {
    let mut tar = Vec::new();
    GzDecoder::new(&exported()[..]).read_to_end(&mut tar).unwrap();
    tar.truncate(tar.len() - 1_024);
    let folder = String::from_utf8(tar.split(|byte| *byte == b'/').next().unwrap().to_vec()).unwrap();
    (tar, folder)
}

fn refusal(file: impl Read) -> Flaw {
    let (home, archive) = archive();
    let outcome = archive.import(file);
    assert!(tree(home.path()).is_empty());
    match outcome {
        Err(Error::BadImport(flaw)) => flaw,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_import_has_the_same_id_and_a_fresh_time_to_live() {
    let ((_a, original), (_b, other)) = (archive(), archive());
    let (written, began) = (original.write(bundle(0)).unwrap(), Timestamp::now());
    let imported = other.import(&exported()[..]).unwrap();
    assert_eq!((&imported.uri, &imported.artifacts), (&written.uri, &written.artifacts));
    assert!(other.expired(began).unwrap().is_empty());
    assert_eq!(other.expired(imported.expires_at.unwrap()).unwrap().len(), 1);
    assert_eq!(other.import(&exported()[..]).unwrap(), imported);
}

#[test]
fn an_export_of_version_1_imports_whole() {
    let (_home, archive) = archive();
    let bundle = archive.open(&archive.import(crate::EXPORT_1).unwrap().uri).unwrap();
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/85420e7c2479/bundle");
    let original = archive.open(folder).unwrap();
    assert_eq!(
        (bundle.manifest(), bundle.stash().artifacts),
        (original.manifest(), original.stash().artifacts)
    );
}

#[test]
fn a_newer_export_asks_for_an_upgrade() {
    let manifest = format!("{:512}", r#"{"schema_version": "2"}"#);
    let tar = [header("manifest.json", EntryType::Regular, 512), manifest.into_bytes()].concat();
    let error = archive().1.import(&tar[..]).unwrap_err();
    assert!(matches!(&error, Error::NewerSchema { found, .. } if found == "2"), "{error}");
}

#[test]
fn tar_reads_an_export_and_what_it_packs_again_imports() {
    let (home, archive) = archive();
    std::fs::write(home.path().join("export.tar.gz"), exported()).unwrap();
    let script = "tar xzf export.tar.gz && tar cf plain.tar monitor-* && tar czf flat.tgz -C monitor-* .";
    let mut shell = Command::new("sh");
    assert!(
        shell
            .args(["-c", script])
            .env("COPYFILE_DISABLE", "1")
            .current_dir(&home)
            .status()
            .unwrap()
            .success()
    );
    let [plain, flat] = ["plain.tar", "flat.tgz"]
        .map(|name| archive.import(std::fs::File::open(home.path().join(name)).unwrap()).unwrap());
    assert_eq!(plain, flat);
    assert_eq!(format!("monitor-investigate-{}", plain.registry_id), members().1);
}

#[test]
fn links_paths_that_leave_and_strangers_are_refused() {
    let (tar, folder) = members();
    for (path, kind, expected) in [
        (format!("{folder}/soft"), EntryType::Symlink, "soft is a link"),
        (format!("{folder}/hard"), EntryType::Link, "hard is a link"),
        (format!("{folder}/pipe"), EntryType::Fifo, "pipe is not a regular file"),
        (format!("{folder}/extra"), EntryType::Regular, "extra is not declared"),
        (format!("{folder}/profile.data"), EntryType::Regular, "profile.data appears twice"),
        (format!("{folder}/../up"), EntryType::Regular, "up lies outside"),
        (format!("/{folder}/absolute"), EntryType::Regular, "absolute lies outside"),
        ("other/file".to_owned(), EntryType::Regular, "other/file lies outside"),
    ] {
        let message = refusal(tar.chain(&header(&path, kind, 0)[..])).to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_changed_cut_or_foreign_file_is_refused() {
    let (mut tar, _) = members();
    let offset = tar.windows(10).position(|window| window == b"main;parse").unwrap();
    tar[offset] ^= 1;
    assert!(matches!(refusal(&tar[..]), Flaw::Changed { file, .. } if file == "profile.data"));
    let whole = exported();
    for file in [&whole[..whole.len() / 2], &whole[..whole.len() - 1], b"", b"not an archive"] {
        assert!(matches!(refusal(file), Flaw::NotAnArchive { .. }));
    }
}

#[test]
fn the_cap_holds_once_unpacked() {
    let huge = header("profile.data", EntryType::Regular, 1 << 40);
    assert!(matches!(refusal(huge.chain(io::repeat(0))), Flaw::FileTooLarge { .. }));

    let mut zeros = Vec::new();
    GzEncoder::new(io::repeat(0).take(1 << 20), Compression::fast()).read_to_end(&mut zeros).unwrap();
    assert!(matches!(refusal(&[exported(), zeros.repeat(300)].concat()[..]), Flaw::TooLarge));
}
