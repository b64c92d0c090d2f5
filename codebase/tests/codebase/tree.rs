//! A temporary folder to lay files out in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use monitor_codebase::Codebase;
use monitor_model::{Files, LocalFiles};
use tempfile::TempDir;

pub(crate) struct Tree(TempDir);

impl Tree {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        let root = self.0.path().canonicalize().unwrap();
        if relative.is_empty() { root } else { root.join(relative) }
    }

    pub(crate) fn text_path(&self, relative: &str) -> String {
        self.path(relative).to_str().unwrap().to_owned()
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub(crate) fn link(&self, relative: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.path(relative)).unwrap();
    }

    /// Puts a FIFO in place of whatever is there.
    pub(crate) fn fifo(&self, relative: &str) {
        fs::remove_file(self.path(relative)).ok();
        assert!(Command::new("mkfifo").arg(self.path(relative)).status().unwrap().success());
    }

    pub(crate) fn codebase(&self, relative: &str) -> Codebase {
        Codebase::at(Arc::new(LocalFiles), &self.path(relative)).unwrap()
    }
}

impl Tree {
    /// The tree as a container's file system: what is `/` to its owner is a folder to us.
    pub(crate) fn as_root(&self) -> Arc<dyn Files> {
        Arc::new(Rooted(self.path("")))
    }
}

struct Rooted(PathBuf);

impl Rooted {
    fn outside(&self, path: &Path) -> PathBuf {
        self.0.join(path.strip_prefix("/").unwrap())
    }
}

impl Files for Rooted {
    fn open(&self, path: &Path) -> io::Result<fs::File> {
        LocalFiles.open(&self.outside(path))
    }

    fn exists(&self, path: &Path) -> bool {
        self.outside(path).exists()
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(Path::new("/").join(self.outside(path).canonicalize()?.strip_prefix(&self.0).unwrap()))
    }

    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        work(&self.0);
        Ok(())
    }
}
