//! The parallel walk over a codebase's own source files.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use ignore::{WalkBuilder, WalkState};
use monitor_model::{Files, Window};

use crate::ignored::IgnoreRules;
use crate::language::Language;
use crate::paths;

const DEPENDENCY_FOLDERS: &[&str] = &[
    "__pycache__",
    "bower_components",
    "dist-packages",
    "node_modules",
    "Pods",
    "site-packages",
    "third_party",
    "vendor",
    "venv",
];
pub(crate) const BUILD_FOLDERS: &[&str] = &["_build", "build", "coverage", "dist", "obj", "out", "target"];

/// Gives each source file's relative path to a visitor, one visitor a thread, until one returns false or
/// the window ends. Returns whether every file was seen. Links are not followed.
pub(crate) fn source_files<V: FnMut(&str, Language) -> bool + Send>(
    files: &dyn Files,
    prefix: &Path,
    root: &Path,
    window: &Window,
    new_visitor: impl Fn() -> V,
) -> bool {
    let top = paths::under(prefix, root);
    let rules = IgnoreRules::default();
    let complete = AtomicBool::new(true);
    WalkBuilder::new(&top).standard_filters(false).build_parallel().run(|| {
        let mut visit = new_visitor();
        let (top, rules, complete) = (&top, &rules, &complete);
        let fall_short = move |next| {
            complete.store(false, Ordering::Relaxed);
            next
        };
        Box::new(move |entry| {
            if !window.is_open() {
                return fall_short(WalkState::Quit);
            }
            let Ok(entry) = entry else { return fall_short(WalkState::Continue) };
            // By bytes: comparing components would take longer than searching a small file.
            let below = entry.path().as_os_str().as_encoded_bytes().get(top.as_os_str().len()..);
            let relative = below.and_then(|below| Some(str::from_utf8(below).ok()?.trim_start_matches('/')));
            let Some((relative, kind)) = relative.zip(entry.file_type()) else { return WalkState::Skip };
            if kind.is_dir() || entry.depth() == 0 {
                if is_foreign_folder(relative) || rules.ignores(relative, true) {
                    return WalkState::Skip;
                }
                rules.load(files, root, relative);
            } else if let Some(language) = Language::of(relative)
                && kind.is_file()
                && !rules.ignores(relative, false)
                && !visit(relative, language)
            {
                return fall_short(WalkState::Quit);
            }
            WalkState::Continue
        })
    });
    complete.into_inner()
}

fn is_foreign_folder(relative: &str) -> bool {
    let (above, name) = relative.rsplit_once('/').unwrap_or(("", relative));
    // Below `src`, a folder named `out` or `target` is a package like any other.
    let is_built = BUILD_FOLDERS.contains(&name) && !above.split('/').any(|part| part == "src");
    name.starts_with('.') || DEPENDENCY_FOLDERS.contains(&name) || is_built
}
