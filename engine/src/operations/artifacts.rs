//! Where profiles and recordings are kept when no file is named.

use std::fs::{self, DirBuilder};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use monitor_config::Paths;

use crate::Error;

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const PREFIX: &str = "monitor-";

/// An unused path, without an extension, in a private folder of monitor's state. Older files there expire.
pub(super) fn new_stem(folder: &str, label: &str) -> Result<PathBuf, Error> {
    let folder = Paths::from(|name| std::env::var_os(name)).state(folder)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(|cause| Error::unwritable(&folder, cause))?;
    for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|then| then.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) && entry.file_name().to_string_lossy().starts_with(PREFIX) {
            // Housekeeping: what cannot go now may go next time.
            let _ = fs::remove_file(entry.path());
        }
    }
    let (now, random) = (Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), RandomState::new().hash_one(0) as u32);
    Ok(folder.join(format!("{PREFIX}{label}-{now}-{random:08x}")))
}
