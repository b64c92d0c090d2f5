//! A target's files: inside its root, with its rights.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use monitor_model::{Files, Opener};
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, PROC_SUPER_MAGIC, ResolveFlags, Stat, fstat, fstatfs, open, openat,
    openat2, readlinkat, statat,
};
use rustix::io::Errno;
use rustix::path::DecInt;

use super::child::enter_root;
use super::proc_file::proc_path;
use super::rights::{Rights, on_spare_thread, shares_namespace};

const ATTEMPTS: usize = 64;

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
        let attempt = || openat2(&self.folder, &path, flags, Mode::empty(), within);
        // A path with `..` is refused while anything on the machine is being renamed or mounted.
        let settled =
            std::iter::repeat_with(attempt).take(ATTEMPTS).find(|it| !matches!(it, Err(Errno::AGAIN)));
        match settled.unwrap_or(Err(Errno::AGAIN)) {
            // Before Linux 5.6, or under an old seccomp profile. With one root there is nothing to escape.
            Err(Errno::NOSYS | Errno::PERM) if self.is_ours => Ok(open(&path, flags, Mode::empty())?),
            opened => Ok(opened?),
        }
    }
}

const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

fn is_regular(status: &Stat) -> bool {
    FileType::from_raw_mode(status.st_mode).is_file()
}

/// `/proc/self` would be monitor's own, so files of `/proc`, which take no blocks, do not count as regular.
fn require_regular(file: OwnedFd) -> io::Result<OwnedFd> {
    let status = fstat(&file)?;
    if is_regular(&status) && (status.st_blocks > 0 || fstatfs(&file)?.f_type != PROC_SUPER_MAGIC) {
        return Ok(file);
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"))
}

/// A regular file that lies right in `folder`. `None` leaves the name to [`Files::open`].
fn open_plain(folder: &OwnedFd, name: &str) -> Option<File> {
    if name.contains('/') || !is_regular(&statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?) {
        return None;
    }
    // If the name has changed since the look, it still cannot lead to a device by a link or a mount.
    let file = openat2(folder, name, READ, Mode::empty(), ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV);
    require_regular(file.ok()?).ok().map(File::from)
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
            // Opening a device can act on it. So look first, and then open the very file that was seen.
            let seen = require_regular(root.open(path, OFlags::PATH)?)?;
            Ok(openat(&root.our_descriptors, DecInt::from_fd(&seen), READ, Mode::empty())?.into())
        })
    }

    fn opener(&self, folder: &Path) -> Opener<'_> {
        // A container's root could swap in a device that only its control group keeps it from opening.
        let root = self.root().ok().filter(|root| root.is_ours || !root.rights.makes_devices);
        let root = root.filter(|root| root.rights.bind_this_thread());
        let held = root.and_then(|root| root.open(folder, OFlags::PATH | OFlags::DIRECTORY).ok());
        let (folder, bound_thread) = (folder.to_owned(), thread::current().id());
        Box::new(move |name| {
            let held = held.as_ref().filter(|_| thread::current().id() == bound_thread);
            held.and_then(|held| open_plain(held, name)).map_or_else(|| self.open(&folder.join(name)), Ok)
        })
    }

    fn exists(&self, path: &Path) -> bool {
        self.root().is_ok_and(|root| root.rights.run(|| root.open(path, OFlags::PATH)).is_ok())
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        let root = self.root()?;
        let found = root.rights.run(|| root.open(path, OFlags::PATH))?;
        let shown = readlinkat(&root.our_descriptors, DecInt::from_fd(&found), Vec::new())?;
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
