//! Other processes: racing, killed, under an odd umask, on a full disk.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use monitor_evidence::{Archive, NewBundle};

use crate::{archive, at, bundle, tree};

const FOLDER: &str = "MONITOR_TEST_ARCHIVE";

/// Runs one of the `child_` tests below in a process of its own, after a line of shell.
fn child(wrapper: &[&str], prelude: &str, test: &str, folder: &Path) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).args(["sh", "-c", &format!("{prelude} && exec \"$@\""), "sh"]);
    command.arg(env::current_exe().unwrap()).args(["--ignored", "--nocapture", "--exact"]);
    command.arg(format!("faults::{test}")).env(FOLDER, folder).stdout(Stdio::piped());
    command
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "other tests run it as a child process"]
fn child_writes() {
    let Some(archive) = env::var_os(FOLDER).map(Archive::at) else { return };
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
        let mut writers: Vec<_> = (0..3)
            .map(|_| Reaped(child(&[], "umask 0", "child_writes", archive.dir()).spawn().unwrap()))
            .collect();
        let mut outputs: Vec<_> = writers
            .iter_mut()
            .map(|writer| BufReader::new(writer.0.stdout.take().unwrap()).lines())
            .collect();
        for lines in &mut outputs {
            let mut uris = lines.filter_map(|line| Some(line.ok()?.split_once("stored ")?.1.to_owned()));
            promised.push(uris.nth(round % 3).unwrap());
        }
        drop(writers);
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
#[ignore = "other tests run it as a child process"]
fn child_fills_the_disk() {
    let Some(archive) = env::var_os(FOLDER).map(Archive::at) else { return };
    let stash = archive.write(bundle(0)).unwrap();
    let large = NewBundle { files: vec![("profile.data".into(), vec![7; 1 << 20])], ..bundle(1) };
    let message = archive.write(large).unwrap_err().to_string();
    assert!(
        message.contains("free some space") && message.contains(archive.dir().to_str().unwrap()),
        "{message}"
    );
    assert!(tree(&archive.dir().join(".tmp")).is_empty());

    fs::write(archive.dir().join("filler"), vec![7; 1 << 20]).unwrap_err();
    archive.mark_copy_pending(&stash.uri).unwrap_err();
    assert_eq!(archive.list().unwrap().entries.len(), 1);
    assert_eq!(archive.open(&stash.uri).unwrap().stash(), stash);
    assert!(archive.remove(&stash.uri).unwrap());
    println!("survived");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_harms_nothing() {
    let home = tempfile::tempdir().unwrap();
    let mount = format!("mount -t tmpfs -o size=512k none \"${FOLDER}\"");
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
