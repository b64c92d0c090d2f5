//! The last commit to touch a line.
//!
//! Only references and objects are read, and never git's configuration, so a repository has no way to
//! name a filter, a hook or any other command.

mod follow;
mod objects;
mod rename;
mod repository;
pub(crate) mod store;

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use monitor_model::{Commit, Files, Window};

use self::objects::Objects;
use self::repository::Repository;
use self::store::Store;
use crate::{Codebase, detached, file};

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// What git knows of a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LineHistory {
    /// The commit that last changed it.
    Committed(Commit),
    /// It was written or changed since the last commit.
    Uncommitted,
    /// There is no repository, or it ignores the file, or it tracks nothing of the codebase.
    NotInGit,
}

/// Why a line's last commit is not known.
#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    /// The file, or one of the repository's, cannot be read.
    #[error("cannot read {path:?}: {cause}")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The file is shorter than the profile says.
    #[error("the file has no line {0}; it may have changed since the program started")]
    NoSuchLine(u32),
    /// The line is at least as old as the oldest commit of a shallow clone.
    #[error(
        "the line is older than the history in this shallow clone; `git fetch --unshallow` gets the rest"
    )]
    Shallow,
    /// The repository keeps its references in a format that is not read.
    #[error("the repository keeps its references in a reftable, which is not read; `git blame` can tell")]
    Reftable,
    /// An object or a reference is missing, damaged or too large.
    #[error("cannot read the git history: {0}; `git fsck` shows damage, and a partial clone lacks old files")]
    Damaged(#[source] Box<dyn Error + Send + Sync>),
    /// The window ended first.
    #[error("the line's last commit was not found in time; `git blame` can tell")]
    TimedOut,
}

impl HistoryError {
    fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string().into())
    }

    fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Unreadable { path: path.to_owned(), cause }
    }
}

impl Codebase {
    /// The commit that last changed `line` of the file as it is now, across merges and renames. A change
    /// of line ends or encoding alone is no change. Returns by the end of the window.
    pub fn last_commit(
        &self,
        relative: &str,
        line: u32,
        window: &Window,
    ) -> Result<LineHistory, HistoryError> {
        let window = window.dependant(window.remaining().min(TIME_LIMIT));
        let path = self.resolve(relative).map_err(HistoryError::unreadable(Path::new(relative)))?;
        let (root, deadline) = (self.root().to_owned(), window.clone());
        detached::confined_until(self.files(), &window, move |files, prefix| {
            line_history(files, prefix, &root, &path, line, &deadline)
        })
        .map_err(HistoryError::unreadable(self.root()))?
        .ok_or(HistoryError::TimedOut)?
    }
}

fn line_history(
    files: &dyn Files,
    prefix: &Path,
    root: &Path,
    path: &Path,
    line: u32,
    window: &Window,
) -> Result<LineHistory, HistoryError> {
    let Some(repository) = Repository::around(files, path)? else { return Ok(LineHistory::NotInGit) };
    let Some(tracked) = repository.relative(path) else { return Ok(LineHistory::NotInGit) };
    let text = file::read_source(files, path).map_err(HistoryError::unreadable(path))?;
    let index = line.checked_sub(1).filter(|&index| text.lines().nth(index as usize).is_some());
    let index = index.ok_or(HistoryError::NoSuchLine(line))?;
    let Some(head) = repository.head()? else { return Ok(LineHistory::Uncommitted) };
    let objects = Objects::new(Store::open(files, prefix, repository.objects_folder()?, head.kind()), window);

    let tree = objects.links(head)?.tree;
    let Some(blob) = objects.find(tree, tracked)? else {
        let is_stranger = match repository.relative(root) {
            Some(folder) if !folder.is_empty() => objects.find(tree, folder)?.is_none(),
            _ => false,
        };
        let is_outside_git = is_stranger || repository.ignores(tracked);
        return Ok(if is_outside_git { LineHistory::NotInGit } else { LineHistory::Uncommitted });
    };
    let Some(index) = follow::line_before(&objects.text(blob)?, &text, index) else {
        return Ok(LineHistory::Uncommitted);
    };
    let author = follow::to_origin(&objects, &repository.shallow_commits()?, head, tracked, index)?;
    objects.describe(author).map(LineHistory::Committed)
}
