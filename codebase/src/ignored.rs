//! Which files git ignores.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{PoisonError, RwLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use monitor_model::Files;

use crate::text;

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
