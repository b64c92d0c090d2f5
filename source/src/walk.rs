//! The parallel walk over a codebase's own source files.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{WalkBuilder, WalkState};
use monitor_model::{Files, Window};

use crate::language::Language;
use crate::{paths, text};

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
            let relative = entry.path().strip_prefix(top).ok().and_then(Path::to_str);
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

/// The `.gitignore` files met so far, by folder. They are read here because the walker would read one
/// that is a FIFO or a device.
#[derive(Default)]
pub(crate) struct IgnoreRules(RwLock<HashMap<String, Gitignore>>);

impl IgnoreRules {
    pub(crate) fn load(&self, files: &dyn Files, root: &Path, folder: &str) {
        let Some(lines) = text::read_settings(files, &root.join(folder).join(".gitignore")) else { return };
        let mut builder = GitignoreBuilder::new(".");
        for line in lines.lines() {
            // Git passes over a bad pattern too.
            builder.add_line(None, line).ok();
        }
        if let Ok(rules) = builder.build() {
            self.0.write().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned(), rules);
        }
    }

    /// The innermost rule that speaks of the path decides.
    pub(crate) fn ignores(&self, relative: &str, is_folder: bool) -> bool {
        let by_folder = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let splits = relative.rmatch_indices('/').map(|(at, _)| (&relative[..at], &relative[at + 1..]));
        splits
            .chain([("", relative)])
            .filter_map(|(folder, rest)| Some(by_folder.get(folder)?.matched(rest, is_folder)))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}
