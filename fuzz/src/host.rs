//! Trees of `/proc` and `/sys`.

use std::fs;
use std::path::{Component, Path};

/// Each file is a line `==> path`, and then its text. Those after a line `later` replace the first ones.
pub fn machine(text: &str) {
    // A mount point or a control group could otherwise lead out of the tree.
    if text.contains("..") || text.contains("\\056") {
        return;
    }
    let root = tempfile::tempdir().unwrap();
    let write = |tree: &str| {
        for (name, text) in tree.split("==> ").filter_map(|file| file.split_once('\n')) {
            if Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
                let path = root.path().join(name);
                let _ = fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, text));
            }
        }
    };
    let (first, later) = text.split_once("\nlater\n").unwrap_or((text, ""));
    write(first);
    monitor_host::fuzzing::machine(root.path(), || write(later));
}
