//! What a test needs and may not find here. It is then skipped aloud, or fails under CI.

use std::env;
use std::io::{Write, stderr};

/// Says that the test cannot run here.
#[track_caller]
pub fn skip<T>(reason: &str) -> Option<T> {
    assert!(env::var_os("CI").is_none(), "CI must not skip: {reason}");
    // `eprintln!` would be captured, and never shown.
    _ = writeln!(stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or_default());
    None
}

/// Whether all the programs are on `PATH`. If not, the test is [skipped](skip).
#[track_caller]
pub fn installed(programs: &[&str]) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_missing = |name: &&&str| !env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let Some(missing) = programs.iter().find(is_missing) else { return true };
    skip(&format!("{missing} is not on PATH")).unwrap_or(false)
}
