//! A target's files: inside its root, with its rights.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use monitor_model::Files;
use rustix::fs::{
    FileType, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, fstat, fstatfs, open, openat2, readlinkat,
};
use rustix::io::Errno;

use super::child::enter_root;
use super::proc_file::proc_path;
use super::rights::{Rights, on_spare_thread, shares_namespace};

struct Root {
    folder: OwnedFd,
    /// Where the kernel shows the root to be: `/`, unless the target is under `chroot`.
    shown_at: PathBuf,
    is_ours: bool,
    rights: Rights,
    our_descriptors: OwnedFd,
    /// Keeps a container's mounts in place if the target exits.
    _mounts: Option<File>,
}

struct TargetFiles(io::Result<Root>);

pub(crate) fn files(pid: u32) -> Arc<dyn Files> {
    Arc::new(TargetFiles(Root::of(pid)))
}

pub(crate) fn shares_our_root(pid: u32) -> bool {
    shares_namespace(pid, "mnt")
        && proc_path(pid, "root").read_link().is_ok_and(|root| root == Path::new("/"))
}

impl Root {
    fn of(pid: u32) -> io::Result<Self> {
        let folder =
            |path: &Path| open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        Ok(Self {
            folder: folder(&proc_path(pid, "root"))?,
            shown_at: proc_path(pid, "root").read_link()?,
            is_ours: shares_our_root(pid),
            rights: Rights::of(pid)?,
            our_descriptors: folder(Path::new("/proc/self/fd"))?,
            _mounts: File::open(proc_path(pid, "ns/mnt")).ok(),
        })
    }

    fn inside(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(&self.shown_at).unwrap_or(path))
    }

    fn open(&self, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
        let (path, flags) = (self.inside(path), flags | OFlags::CLOEXEC);
        let within = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        match openat2(&self.folder, &path, flags, Mode::empty(), within) {
            // Before Linux 5.6, or under an old seccomp profile. With one root there is nothing to escape.
            Err(Errno::NOSYS | Errno::PERM) if self.is_ours => Ok(open(&path, flags, Mode::empty())?),
            opened => Ok(opened?),
        }
    }
}

/// `/proc/self` would be monitor's own, so files of `/proc` do not count as regular.
fn require_regular(file: OwnedFd) -> io::Result<OwnedFd> {
    if FileType::from_raw_mode(fstat(&file)?.st_mode).is_file() && fstatfs(&file)?.f_type != PROC_SUPER_MAGIC
    {
        return Ok(file);
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"))
}

impl TargetFiles {
    fn root(&self) -> io::Result<&Root> {
        self.0
            .as_ref()
            .map_err(|error| io::Error::new(error.kind(), format!("its root cannot be read: {error}")))
    }
}

impl Files for TargetFiles {
    fn open(&self, path: &Path) -> io::Result<File> {
        let root = self.root()?;
        root.rights.run(|| {
            // Opening a device can act on it, so look first; and look again, in case it was swapped.
            require_regular(root.open(path, OFlags::PATH)?)?;
            require_regular(root.open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY)?)
                .map(File::from)
        })
    }

    fn exists(&self, path: &Path) -> bool {
        self.root().is_ok_and(|root| root.rights.run(|| root.open(path, OFlags::PATH)).is_ok())
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        let root = self.root()?;
        let found = root.rights.run(|| root.open(path, OFlags::PATH))?;
        let shown = readlinkat(&root.our_descriptors, found.as_raw_fd().to_string(), Vec::new())?;
        Ok(root.inside(Path::new(&std::ffi::OsString::from_vec(shown.into_bytes()))))
    }

    fn confined(&self, work: &mut (dyn FnMut(&Path) + Send)) -> io::Result<()> {
        let root = self.root()?;
        on_spare_thread(|| {
            let prefix = if root.is_ours || enter_root(&root.folder).is_ok() {
                PathBuf::from("/")
            } else {
                // Only root may change roots; and anyone else has no more rights than the target anyway.
                PathBuf::from(format!("/proc/self/fd/{}", root.folder.as_raw_fd()))
            };
            root.rights.assume()?;
            work(&prefix);
            Ok(())
        })
    }
}
