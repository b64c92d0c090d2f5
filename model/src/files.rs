//! The one way to the files that a target or a recording points at.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// What [`Files::opener`] gives.
pub type Opener<'a> = Box<dyn Fn(&str) -> io::Result<File> + Send + 'a>;

/// A file system as one process sees it, with that process's rights and no more.
pub trait Files: Send + Sync {
    /// Opens a regular file by its absolute path. Links cannot lead out of the root, and a FIFO or a
    /// device is refused without being opened.
    fn open(&self, path: &Path) -> io::Result<File>;

    /// Opens the files of one folder by name, under the rules of [`Files::open`]. For many files it is
    /// quicker, on the thread that asked for it.
    fn opener(&self, folder: &Path) -> Opener<'_> {
        let folder = folder.to_owned();
        Box::new(move |name| self.open(&folder.join(name)))
    }

    /// Whether there is anything at `path`, of whatever type.
    fn exists(&self, path: &Path) -> bool;

    /// `path` with its links resolved, as the owner would see it.
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;

    /// Runs `work` on a thread that has only the owner's rights, for libraries that open paths
    /// themselves. Threads that it starts have the same. `work` is given the folder at which the owner's
    /// root appears to that thread, to put before each path. The other methods still work inside it.
    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()>;

    /// The whole of a regular file of at most `limit` bytes.
    fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let file = self.open(path)?;
        if file.metadata()?.len() > limit {
            return Err(too_large(limit));
        }
        read_capped(file, limit)
    }
}

/// Reads to the end, or fails with [`io::ErrorKind::FileTooLarge`] once past `limit` bytes.
pub fn read_capped(reader: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {limit} bytes"))
}

/// This machine's files with monitor's own rights: for a replay, which has no target.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalFiles;

impl Files for LocalFiles {
    fn open(&self, path: &Path) -> io::Result<File> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        File::open(path)
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        work(Path::new("/"));
        Ok(())
    }
}

/// An empty file system, for made-up input whose paths must not be opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoFiles;

impl Files for NoFiles {
    fn open(&self, _: &Path) -> io::Result<File> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn exists(&self, _: &Path) -> bool {
        false
    }

    fn canonical(&self, _: &Path) -> io::Result<PathBuf> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn confined(&self, _: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
