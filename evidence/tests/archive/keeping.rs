//! Writing, finding, listing, copying and expiring.

use std::fs;
use std::path::Path;

use monitor_evidence::{Archive, CopyState, Error, NewBundle, Trigger, denotes_bundle};
use monitor_model::sha256_hex;

use crate::{archive, at, bundle, copy_tree, tree};

#[test]
fn reading_creates_nothing() {
    let (home, archive) = archive();
    assert!(archive.list().unwrap().entries.is_empty());
    assert!(archive.expired(at(0)).unwrap().is_empty());
    assert!(!archive.remove("0123456789ab").unwrap());
    assert!(matches!(archive.open("0123"), Err(Error::NotFound { .. })));
    assert!(tree(home.path()).is_empty());
}

#[test]
fn a_stash_describes_the_files_on_disk() {
    let (_home, archive) = archive();
    let stash = archive.write(bundle(0)).unwrap();
    let names: Vec<_> = stash.artifacts.iter().map(|artifact| &*artifact.name).collect();
    assert_eq!(names, ["manifest.json", "profile.data", "snapshot.json"]);
    for artifact in &stash.artifacts {
        let bytes = fs::read(Path::new(&stash.local_path).join(&artifact.name)).unwrap();
        assert_eq!((artifact.size_bytes, &artifact.sha256), (bytes.len() as u64, &sha256_hex(&bytes)));
    }
    assert_eq!(stash.expires_at, Some(at(3_600)));
    assert_eq!(archive.write(bundle(0)).unwrap(), stash);
}

#[test]
fn every_kind_of_reference_opens_the_bundle() {
    let (_home, archive) = archive();
    let id = archive.write(bundle(0)).unwrap().registry_id;
    archive.mark_copied(&id, "opaque-1", None).unwrap();
    let stash = archive.open(&id).unwrap().stash();
    assert_eq!((&*stash.path, &*stash.stash_id), ("fcheap://stash/opaque-1", "opaque-1"));
    let slot = archive.dir().join(&id).display().to_string();
    for reference in
        [&stash.uri, &id[..4].to_uppercase(), &stash.tree_hash, &stash.path, &stash.local_path, &slot]
    {
        assert!(denotes_bundle(reference), "{reference}");
        assert_eq!(archive.open(reference).unwrap().stash(), stash, "{reference}");
    }
    for reference in ["", "fcheap://stash/other", "monitor://incidents/../x", &format!("{id:0<64}")] {
        assert!(matches!(archive.open(reference), Err(Error::NotFound { .. })), "{reference}");
    }
    assert!(matches!(archive.open(archive.dir().to_str().unwrap()), Err(Error::NotABundle { .. })));
    assert!(!denotes_bundle(&format!("{}/profile.data", stash.local_path)));
    assert!(!denotes_bundle("missing.cpuprofile"));
}

#[test]
fn a_shared_prefix_is_ambiguous() {
    let (_home, archive) = archive();
    let mut seen = Vec::new();
    let shared = (0..17).find_map(|number| {
        let digit = archive.write(bundle(number)).unwrap().registry_id[..1].to_owned();
        seen.push(digit.clone());
        (seen.iter().filter(|other| **other == digit).count() == 2).then_some(digit)
    });
    assert!(
        matches!(archive.open(shared.unwrap()), Err(Error::Ambiguous { matches, .. }) if matches.len() == 2)
    );
}

#[test]
fn files_that_break_the_rules_are_refused_before_anything_is_written() {
    let (home, archive) = archive();
    for name in ["../escape", "a/b", "", ".hidden", "manifest.json", "Profile.data"] {
        let mut new = bundle(0);
        new.files.push((name.into(), Vec::new()));
        assert!(matches!(archive.write(new), Err(Error::Refused(_))), "{name}");
    }
    assert!(tree(home.path()).is_empty());
}

#[test]
fn a_damaged_entry_hides_neither_the_others_nor_its_own_bundle() {
    let (_home, archive) = archive();
    let ids = [1, 3, 2].map(|number| archive.write(bundle(number)).unwrap().registry_id);
    fs::write(archive.dir().join(&ids[2]).join("entry.json"), "{\"id").unwrap();

    let listing = archive.list().unwrap();
    assert_eq!(listing.entries.iter().map(|entry| &entry.id).collect::<Vec<_>>(), [&ids[1], &ids[0]]);
    assert!(matches!(&listing.damaged[..], [error] if error.to_string().contains(&ids[2])));
    assert_eq!(archive.open(&ids[2]).unwrap().manifest().capture_id, "capture-2");
    assert_eq!(archive.expired(at(9_999)).unwrap().len(), 3);
    archive.mark_copy_pending(&ids[2]).unwrap();
    assert_eq!(archive.list().unwrap().entries.len(), 3);
}

#[test]
fn a_copy_is_pending_from_its_start_until_it_is_saved() {
    let (_home, archive) = archive();
    let id = archive.write(bundle(0)).unwrap().registry_id;
    assert!(archive.pending().unwrap().entries.is_empty());
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| archive.mark_copy_pending(&id).unwrap())))
    });
    archive.mark_copy_failed(&id, "the vault is locked").unwrap();
    let pending = archive.pending().unwrap().entries.remove(0);
    assert_eq!((pending.attempts, pending.last_error.as_deref()), (8, Some("the vault is locked")));

    archive.mark_copied(&id, "saved-1", None).unwrap();
    let entry = archive.mark_copy_failed(&id, "a slower attempt").unwrap();
    assert_eq!((entry.copy, entry.last_error), (CopyState::Saved, None));
    assert!(archive.pending().unwrap().entries.is_empty());
}

#[test]
fn a_bundle_is_expired_from_its_moment_until_it_is_removed() {
    let (_home, archive) = archive();
    let [early, late] = [10, 20].map(|number| archive.write(bundle(number)).unwrap());
    let kept = archive.write(NewBundle { ttl: Some("never".parse().unwrap()), ..bundle(0) }).unwrap();
    let expired = |second| {
        archive.expired(at(second)).unwrap().into_iter().map(|due| due.tree_hash).collect::<Vec<_>>()
    };

    assert!(expired(3_609).is_empty());
    assert_eq!(expired(3_610), [&*early.tree_hash]);
    assert!(archive.remove(&early.registry_id).unwrap());
    assert!(matches!(archive.open(&early.uri), Err(Error::NotFound { .. })));
    assert_eq!(expired(99_999_999), [&*late.tree_hash]);
    assert!(archive.remove(&late.registry_id).unwrap());
    assert!(expired(99_999_999).is_empty());
    assert!(tree(&archive.dir().join(".expiry")).is_empty());
    assert_eq!(archive.open(&kept.uri).unwrap().stash(), kept);
}

#[test]
fn an_archive_of_version_1_opens_whole() {
    let home = tempfile::tempdir().unwrap();
    copy_tree(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"), home.path());
    let archive = Archive::at(home.path());

    let entry = archive.list().unwrap().entries.remove(0);
    assert_eq!((entry.copy, entry.attempts, entry.file_count), (CopyState::Saved, 1, 3));
    assert_eq!(entry.summary.as_deref(), Some("parse takes 90% of the CPU time"));
    let bundle = archive.open("fcheap://stash/saved-1").unwrap();
    let (manifest, stash) = (bundle.manifest(), bundle.stash());
    assert_eq!((manifest.trigger, &*manifest.capture_id), (Trigger::Alert, "capture-0"));
    assert_eq!(manifest.context.release.as_deref(), Some("1.4"));
    assert_eq!(bundle.file("profile.data").unwrap(), b"main;parse 0\n");
    assert_eq!((stash.note.as_deref(), stash.artifact_ref.unwrap().version), (Some("after the deploy"), 1));
    assert!(Path::new(&stash.local_path).starts_with(home.path()));
    assert_eq!(archive.expired(at(3_600)).unwrap()[0].tree_hash, stash.tree_hash);
}
