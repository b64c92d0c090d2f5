//! The layout of a repository: where its parts are, and what is checked out.

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use gix_hash::ObjectId;
use monitor_model::Files;

use super::HistoryError;
use crate::ignored::IgnoreRules;

const POINTER_LIMIT: u64 = 64 << 10;
const LIST_LIMIT: u64 = 64 << 20;
const SYMBOLIC_DEPTH_LIMIT: usize = 5;

pub(super) struct Repository<'a> {
    files: &'a dyn Files,
    work_tree: &'a Path,
    /// Holds this work tree's `HEAD`.
    own: PathBuf,
    /// Holds what all work trees share.
    common: PathBuf,
}

impl<'a> Repository<'a> {
    /// The nearest repository above a file, which may be a submodule.
    pub(super) fn around(files: &'a dyn Files, path: &'a Path) -> Result<Option<Self>, HistoryError> {
        for work_tree in path.ancestors().skip(1) {
            let dot_git = work_tree.join(".git");
            // In a linked work tree or a submodule, `.git` is a file: `gitdir: ../.git/modules/lib`.
            let own = match read(files, &dot_git, POINTER_LIMIT) {
                Ok(Some(pointer)) => work_tree.join(pointer.trim_start_matches("gitdir:").trim()),
                _ => dot_git,
            };
            if files.exists(&own.join("HEAD")) {
                let common = read(files, &own.join("commondir"), POINTER_LIMIT)?.unwrap_or_default();
                return Ok(Some(Self { files, work_tree, common: own.join(common.trim()), own }));
            }
        }
        Ok(None)
    }

    pub(super) fn relative<'p>(&self, path: &'p Path) -> Option<&'p str> {
        path.strip_prefix(self.work_tree).ok()?.to_str()
    }

    /// The commit that is checked out. There is none before the first commit.
    pub(super) fn head(&self) -> Result<Option<ObjectId>, HistoryError> {
        if self.files.exists(&self.common.join("reftable")) {
            return Err(HistoryError::Reftable);
        }
        let mut value = read(self.files, &self.own.join("HEAD"), POINTER_LIMIT)?;
        for _ in 0..SYMBOLIC_DEPTH_LIMIT {
            let Some(text) = value else { return Ok(None) };
            match text.strip_prefix("ref:") {
                Some(name) => value = self.reference(name.trim())?,
                None => {
                    let id = ObjectId::from_hex(text.trim().as_bytes());
                    return id.map(Some).map_err(|_| HistoryError::damaged("HEAD does not lead to a commit"));
                }
            }
        }
        Err(HistoryError::damaged("HEAD is a loop of references"))
    }

    fn reference(&self, name: &str) -> Result<Option<String>, HistoryError> {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(HistoryError::damaged("HEAD does not name a reference"));
        }
        if let Some(loose) = read(self.files, &self.common.join(name), POINTER_LIMIT)? {
            return Ok(Some(loose));
        }
        // 9fceb02d0ae598e95dc970b74767f19372d61af8 refs/heads/main
        let packed = read(self.files, &self.common.join("packed-refs"), LIST_LIMIT)?.unwrap_or_default();
        let mut entries = packed.lines().filter_map(|line| line.split_once(' '));
        Ok(entries.find(|(_, packed)| *packed == name).map(|(id, _)| id.to_owned()))
    }

    /// The commits whose parents a shallow clone left out.
    pub(super) fn shallow_commits(&self) -> Result<HashSet<ObjectId>, HistoryError> {
        let list = read(self.files, &self.common.join("shallow"), LIST_LIMIT)?.unwrap_or_default();
        Ok(list.lines().filter_map(|id| ObjectId::from_hex(id.as_bytes()).ok()).collect())
    }

    pub(super) fn objects_folder(&self) -> Result<PathBuf, HistoryError> {
        let folder = self.common.join("objects");
        self.files.canonical(&folder).map_err(HistoryError::unreadable(&folder))
    }

    pub(super) fn ignores(&self, relative: &str) -> bool {
        let rules = IgnoreRules::default();
        rules.load(self.files, self.work_tree, "");
        relative.match_indices('/').map(|(at, _)| &relative[..at]).any(|folder| {
            rules.load(self.files, self.work_tree, folder);
            rules.ignores(folder, true)
        }) || rules.ignores(relative, false)
    }
}

fn read(files: &dyn Files, path: &Path, limit: u64) -> Result<Option<String>, HistoryError> {
    match files.read(path, limit) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(HistoryError::unreadable(path)(cause)),
    }
}
