//! Where a path led when a process started, if a link on the way has been moved to a new release since.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use monitor_host::Process;

const MOST_RELEASES: usize = 200;
/// A process's age is known to a tick of the kernel's clock, and a file's times to another.
const SLACK_SECONDS: f64 = 0.02;

/// The same file in each release that was there at the start, the likeliest first: the one that the process works
/// in, and then the newest. It is empty if no link has moved.
pub(crate) fn earlier_paths(process: &Process, path: &Path) -> Vec<PathBuf> {
    let (files, mut releases) = (process.files(), Vec::new());
    if files.canonical(path).is_ok_and(|real| real == path) {
        return Vec::new();
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let Some(started) = process.refresh().map(|it| now - it.age_seconds + SLACK_SECONDS) else {
        return Vec::new();
    };
    let moved = path
        .ancestors()
        .skip(1)
        .filter_map(|link| Some((link, files.canonical(link).ok()?)))
        .collect::<Vec<_>>();
    let _ = files.confined(&mut |root| {
        let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
        let changed = |meta: &std::fs::Metadata| meta.ctime() as f64 + meta.ctime_nsec() as f64 / 1e9;
        let has_moved = |(link, _): &&(&Path, PathBuf)| {
            inside(link).symlink_metadata().is_ok_and(|meta| meta.is_symlink() && changed(&meta) > started)
        };
        let Some((folder, rest)) = moved
            .iter()
            .find(has_moved)
            .and_then(|(link, now)| now.parent().zip(path.strip_prefix(link).ok()))
        else {
            return;
        };
        let siblings = inside(folder).read_dir().into_iter().flatten().flatten().take(MOST_RELEASES);
        let dated = siblings.filter_map(|it| {
            Some((changed(&it.path().join(rest).symlink_metadata().ok()?), folder.join(it.file_name())))
        });
        releases = dated
            .filter(|(changed, _)| *changed <= started)
            .map(|(changed, release)| (changed, release.join(rest), release))
            .collect();
    });
    let folder = process.working_folder().unwrap_or_default();
    releases
        .sort_by(|a, b| folder.starts_with(&b.2).cmp(&folder.starts_with(&a.2)).then(b.0.total_cmp(&a.0)));
    releases.into_iter().map(|(_, path, _)| path).collect()
}
