//! A file system that a test can fill or make read-only: a tmpfs in a mount namespace of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::site::output_of;
use crate::{Rerun, rerun, skip};

const BYTES: usize = 2 << 20;

/// An empty disk of 2 MiB.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    /// Runs the calling test, of this full name, again in a namespace. There it returns the disk. Here it fails
    /// if that run does, and otherwise returns `None`.
    pub fn for_test(test: &str) -> Option<Self> {
        if let Some(folder) = Rerun::folder() {
            return Some(Self(folder));
        }
        let folder = tempfile::tempdir().unwrap();
        let mount = format!("mount -t tmpfs -o size={BYTES} none \"$0\"");
        let run =
            |flags, test| rerun::command(&["unshare", flags], &mount, test, folder.path()).output().unwrap();
        let Some(flags) = ["-m", "-rm"].into_iter().find(|flags| run(flags, "no_such_test").status.success())
        else {
            return skip("cannot mount a tmpfs in a namespace");
        };
        let output = run(flags, test);
        let [out, error] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(out.contains("ok. 1 passed"), "{out}{error}");
        None
    }

    /// Where it is mounted.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Takes all the free space, or gives it back.
    pub fn set_full(&self, is_full: bool) {
        let filler = self.0.join("filler");
        if is_full {
            fs::write(filler, vec![7; BYTES + 1]).unwrap_err();
        } else {
            fs::remove_file(filler).unwrap();
        }
    }

    /// Unlike a folder's mode, this holds for root too. No file on it may be open for writing.
    pub fn set_read_only(&self, is_read_only: bool) {
        let options = if is_read_only { "remount,bind,ro" } else { "remount,bind,rw" };
        output_of(Command::new("mount").args(["-o", options]).arg(&self.0)).unwrap();
    }
}
