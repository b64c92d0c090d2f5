//! Rules on a process's parent and siblings.

use monitor_model::{ProcessDetails, Severity};

use super::{Remark, Table, executable, has, is_one_of};

pub(super) const RECENT_SECONDS: u64 = 120;
const YOUNG_SECONDS: u64 = 60;
const STORM: usize = 6;
/// A server starts its workers together, but seldom more than this.
const LARGEST_POOL: usize = 128;
const BROWSERS: &str = "chrome firefox safari edge msedge brave opera chromium";
const BROWSER_PARTS: &str =
    "helper plugin gpu renderer utility crashpad updater webkit sandbox chrom firefox";

/// Every service is a child of pid 1, so that alone says nothing. A stray program that was left there does.
pub(super) fn orphan(process: &ProcessDetails, _: &Table<'_>) -> Remark {
    (process.ppid == Some(1) && executable::is_dropped(process)).then(|| {
        let severity = if process.run_time < YOUNG_SECONDS { Severity::Critical } else { Severity::Warning };
        (severity, "it was left to pid 1, and is no installed service".into())
    })
}

pub(super) fn child_of_browser(process: &ProcessDetails, table: &Table<'_>) -> Remark {
    let parent = table.parent_of(process)?;
    // Whole words, because a ledger is not Edge, nor an operator Opera.
    let name = parent.name.to_lowercase();
    let is_browser = name.split(|c: char| !c.is_alphanumeric()).any(|word| is_one_of(BROWSERS, word));
    // Chrome's launcher passes its output through `cat`.
    let is_part = process.exe == parent.exe || process.name == "cat" || has(process, BROWSER_PARTS);
    (is_browser && !is_part)
        .then(|| (Severity::Warning, format!("a browser, process {}, started it", parent.pid)))
}

/// One alert for the whole storm, on its lowest pid.
pub(super) fn spawn_storm(process: &ProcessDetails, table: &Table<'_>) -> Remark {
    let kin = table.recent.get(process.name.as_str()).filter(|kin| kin.len() >= STORM)?;
    if kin.iter().any(|other| other.pid < process.pid) || process.run_time >= RECENT_SECONDS {
        return None;
    }
    let is_worker = |one: &ProcessDetails| table.parent_of(one).is_some_and(|parent| parent.name == one.name);
    let is_pool = kin.len() <= LARGEST_POOL && kin.iter().filter(|one| !is_worker(one)).count() < STORM;
    (!is_pool).then(|| {
        (Severity::Warning, format!("{} processes of this name started in the last 2 minutes", kin.len()))
    })
}
