//! Reading the kernel's small text files.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use monitor_model::read_capped;

/// Room for the memory map of a process with a quarter of a million mappings.
const LIMIT: u64 = 64 << 20;

pub(super) fn proc_path(pid: u32, entry: &str) -> PathBuf {
    PathBuf::from(format!("/proc/{pid}/{entry}"))
}

pub(super) fn read_bytes(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    read_capped(File::open(path).ok()?, LIMIT).ok()
}

/// Names in these files are whatever bytes a process chose.
pub(super) fn read_text(path: impl AsRef<Path>) -> Option<String> {
    read_bytes(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// A number with a fraction. Not `nan`, `inf` or below zero, which a `/proc` that is emulated could give.
pub(super) fn amount(word: &str) -> Option<f64> {
    word.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}

/// The entries of a folder whose names are numbers: pids, thread ids or descriptors.
pub(super) fn numbered_entries<T: FromStr>(folder: impl AsRef<Path>) -> std::io::Result<Vec<T>> {
    let entries = std::fs::read_dir(folder)?.map_while(Result::ok);
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

/// A file of lines like `RssAnon:     1204 kB` or `oom_kill 0`.
#[derive(Debug, Default)]
pub(super) struct Fields(String);

impl Fields {
    /// A file that cannot be read has no fields.
    pub(super) fn read(path: impl AsRef<Path>) -> Self {
        Self(read_text(path).unwrap_or_default())
    }

    pub(super) fn status(pid: u32) -> Self {
        Self::read(proc_path(pid, "status"))
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix([':', ' '])).map(str::trim)
    }

    pub(super) fn numbers<T: FromStr>(&self, key: &str) -> Vec<T> {
        self.text(key).unwrap_or_default().split_whitespace().map_while(|word| word.parse().ok()).collect()
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.split_whitespace().next()?.parse().ok()
    }

    pub(super) fn kibibytes(&self, key: &str) -> Option<u64> {
        self.number::<u64>(key).map(|amount| amount.saturating_mul(1024))
    }

    pub(super) fn mask(&self, key: &str) -> Option<u64> {
        u64::from_str_radix(self.text(key)?, 16).ok()
    }
}
