//! A folder of source, and the only way to read from it.

mod discover;
mod folders;
mod index;
mod place;
pub(crate) mod project;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use monitor_model::Files;

use self::index::Index;
pub use self::place::Recorded;
use crate::file::{self, SourceFile};

/// Why a folder cannot serve as the codebase.
#[derive(Debug, thiserror::Error)]
pub enum CodebaseError {
    /// Nothing can be reached at the path.
    #[error("cannot open the codebase {path:?}: {cause}; give the folder that holds the source")]
    Unreachable {
        /// The path as it was given.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The path is a file.
    #[error("the codebase {path:?} is not a folder; give the folder that holds the source")]
    NotAFolder {
        /// The path as it was given.
        path: PathBuf,
    },
}

/// The source tree of a program. Clones share what has been learnt about it.
#[derive(Clone)]
pub struct Codebase {
    files: Arc<dyn Files>,
    root: PathBuf,
    has_marker: bool,
    index: Arc<OnceLock<Index>>,
}

impl Codebase {
    /// The codebase in a folder that the user named. A relative path starts at our own working folder.
    pub fn at(files: Arc<dyn Files>, root: &Path) -> Result<Self, CodebaseError> {
        let real = std::path::absolute(root)
            .and_then(|absolute| files.canonical(&absolute))
            .map_err(|cause| CodebaseError::Unreachable { path: root.to_owned(), cause })?;
        if !files.exists(&real.join(".")) || files.open(&real).is_ok() {
            return Err(CodebaseError::NotAFolder { path: root.to_owned() });
        }
        let has_marker = discover::marker_in(&*files, &real).is_some();
        Ok(Self { files, root: real, has_marker, index: Arc::default() })
    }

    /// The codebase of a process: at the nearest root marker above its entry point, else above its
    /// working folder, else that folder. An installed tool or library yields to the working folder.
    pub fn discover(files: Arc<dyn Files>, entry_point: Option<&Path>, cwd: Option<&Path>) -> Option<Self> {
        let (root, has_marker) = discover::root(&*files, entry_point, cwd)?;
        Some(Self { files, root, has_marker, index: Arc::default() })
    }

    /// The workspace of Go, npm, Cargo or uv that it is one module of.
    pub fn workspace(&self) -> Option<Self> {
        let root = discover::workspace_above(&*self.files, &self.root)?.to_owned();
        Some(Self { files: Arc::clone(&self.files), root, has_marker: true, index: Arc::default() })
    }

    /// The absolute path, with links resolved, as the owner of the files sees it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a manifest or `.git` marks the root.
    pub fn has_marker(&self) -> bool {
        self.has_marker
    }

    /// The name in the manifest, else the nearest folder name that stays the same between releases.
    pub fn project(&self) -> Option<String> {
        let manifest_name = self.has_marker.then(|| project::manifest_name(&*self.files, &self.root));
        manifest_name.flatten().or_else(|| project::folder_name(&self.root))
    }

    /// A source file of at most 16 MiB. A path or link that leads out of the root, or to a file without
    /// a source extension, is refused as [`io::ErrorKind::PermissionDenied`].
    pub fn read(&self, relative: &str) -> io::Result<SourceFile> {
        Ok(SourceFile::parse(relative, file::read_source(&*self.files, &self.resolve(relative)?)?))
    }

    /// When a file was last written.
    pub fn modified(&self, relative: &str) -> io::Result<std::time::SystemTime> {
        self.files.open(&self.resolve(relative)?)?.metadata()?.modified()
    }

    /// The root markers that are in the root.
    pub fn markers(&self) -> Vec<&'static str> {
        discover::markers_in(&*self.files, &self.root)
    }

    pub(crate) fn files(&self) -> &Arc<dyn Files> {
        &self.files
    }

    /// The real path of a file of the codebase.
    pub(crate) fn resolve(&self, relative: &str) -> io::Result<PathBuf> {
        let real = self.files.canonical(&self.root.join(relative))?;
        if !real.starts_with(&self.root) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it lies outside the codebase"));
        }
        Ok(real)
    }

    /// A system folder holds much more than the program, and so does a home without a manifest.
    pub(crate) fn may_walk(&self) -> bool {
        !folders::is_system(&self.root) && (self.has_marker || !folders::is_home(&self.root))
    }
}

impl fmt::Debug for Codebase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Codebase").field("root", &self.root).finish_non_exhaustive()
    }
}
