//! The issue store in SQLite, at two sizes.

mod scale;

use std::fs;
use std::path::Path;

use monitor_issues::Store;
use scale::{MULTIPLY, Outcome, SIZES};

fn main() -> Outcome {
    // Not the temporary folder, which may be in memory.
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let path = |size: usize| home.path().join(format!("{size}.db"));
    for (size, issues) in SIZES.into_iter().enumerate() {
        fill(&path(size), issues)?;
    }
    scale::compare("SQLite", &|size| Ok(Store::open(path(size))?))?;
    #[cfg(target_os = "linux")]
    monitor_test_support::compare_sizes("show, with neither file in the page cache", 51, |size, run| {
        let file = fs::File::open(path(size))?;
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
        drop(file);
        let began = std::time::Instant::now();
        scale::show(&Store::open(path(size))?, scale::issue_of(size, run)).map(|()| began.elapsed())
    })?;
    Ok(())
}

fn fill(path: &Path, issues: usize) -> Outcome {
    // In memory where that can be had, since each occurrence waits for the disk.
    let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
    let seeded = scratch.path().join("issues.db");
    scale::seed(&Store::open(&seeded)?, issues)?;
    fs::copy(seeded, path)?;
    rusqlite::Connection::open(path)?.execute_batch(&format!(
        "PRAGMA journal_mode = OFF; PRAGMA cache_size = -400000; BEGIN; {MULTIPLY} COMMIT; PRAGMA journal_mode = WAL"
    ))?;
    Ok(fs::File::open(path)?.sync_all()?)
}
