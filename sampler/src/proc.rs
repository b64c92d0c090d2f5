//! What the sampler reads of a target, other than its samples.

use std::fs::File;
use std::path::{Path, PathBuf};

use monitor_host::Process;
use monitor_model::read_capped;

const LARGEST_PROC_FILE: u64 = 64 << 20;

fn read_proc(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    read_capped(File::open(path).ok()?, LARGEST_PROC_FILE).ok()
}

pub(crate) fn read_proc_text(path: impl AsRef<Path>) -> Option<String> {
    read_proc(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The value of one line of a `status` file.
pub(crate) fn status_field(path: impl AsRef<Path>, name: &str) -> Option<String> {
    let status = read_proc_text(path)?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
}

pub(crate) fn thread_path(process: &Process, thread: u32, entry: &str) -> PathBuf {
    process.proc_path(&format!("task/{thread}/{entry}"))
}
