//! The files in a JVM's `/tmp` through which it is reached: the request to listen, the socket, and its dumps.
//!
//! The folder is the target's to fill. It is opened once inside the target's root, no link in it is followed,
//! and files are made and connected to with the target's rights.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

use monitor_host::Process;
use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, ResolveFlags, Stat, fstat, open, openat, openat2, statat, unlinkat,
};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

pub(super) struct Rendezvous<'a> {
    process: &'a Process,
    folder: OwnedFd,
    inner_pid: u32,
    uid: Option<u32>,
}

/// A file in that folder. It is removed on drop, unless it was there before.
pub(super) struct Made<'a> {
    place: &'a Rendezvous<'a>,
    pub(super) name: String,
    is_ours: bool,
}

fn foreign(name: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("its /tmp/{name} is not its own"))
}

impl<'a> Rendezvous<'a> {
    pub(super) fn of(process: &'a Process) -> io::Result<Self> {
        let flags = HANDLE | OFlags::DIRECTORY;
        let root = open(process.proc_path("root"), flags, Mode::empty())?;
        let within = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let folder = process.as_owner(|| match openat2(&root, "tmp", flags, Mode::empty(), within) {
            // Before Linux 5.6, or under an old seccomp profile.
            Err(Errno::NOSYS | Errno::PERM) => {
                Ok(openat(&root, "tmp", flags | OFlags::NOFOLLOW, Mode::empty())?)
            }
            opened => Ok(opened?),
        })?;
        Ok(Self { process, folder, inner_pid: process.inner_pid(), uid: process.uid() })
    }

    fn is_its_own(&self, stat: &Stat, kind: FileType) -> bool {
        FileType::from_raw_mode(stat.st_mode) == kind && Some(stat.st_uid) == self.uid && stat.st_nlink == 1
    }

    /// A connection that is proven to be to the target, or `None` if nothing listens.
    pub(super) fn connect(&self) -> io::Result<Option<UnixStream>> {
        let name = format!(".java_pid{}", self.inner_pid);
        let connected = self.process.as_owner(|| {
            let file = openat(&self.folder, &name, HANDLE | OFlags::NOFOLLOW, Mode::empty())?;
            if !self.is_its_own(&fstat(&file)?, FileType::Socket) {
                return Err(foreign(&name));
            }
            // By descriptor, so that it is the file that was checked; and without waiting on a full backlog.
            let address = SocketAddrUnix::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
            connect(&socket, &address)?;
            Ok(UnixStream::from(socket))
        });
        match connected {
            Ok(stream) if super::peer::pid(&stream)? == self.process.pid() => {
                stream.set_nonblocking(false).map(|()| Some(stream))
            }
            Ok(_) => Err(foreign(&name)),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// A new, empty file that only the target and root can read.
    pub(super) fn scratch(&self) -> io::Result<(Made<'_>, File)> {
        let name = format!(".monitor-{:x}", RandomState::new().hash_one(self.inner_pid));
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC;
        let file =
            self.process.as_owner(|| Ok(openat(&self.folder, &name, flags, Mode::RUSR | Mode::WUSR)?))?;
        Ok((Made { place: self, name, is_ours: true }, file.into()))
    }

    /// The file whose presence makes SIGQUIT mean "listen".
    pub(super) fn trigger(&self) -> io::Result<Made<'_>> {
        let name = format!(".attach_pid{}", self.inner_pid);
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        let is_ours =
            self.process.as_owner(|| match openat(&self.folder, &name, flags, Mode::RUSR | Mode::WUSR) {
                Ok(_) => Ok(true),
                // Another tool is attaching, or was killed while it did.
                Err(Errno::EXIST) => {
                    let stat = statat(&self.folder, &name, AtFlags::SYMLINK_NOFOLLOW)?;
                    if self.is_its_own(&stat, FileType::RegularFile) {
                        Ok(false)
                    } else {
                        Err(foreign(&name))
                    }
                }
                Err(error) => Err(error.into()),
            })?;
        Ok(Made { place: self, name, is_ours })
    }
}

impl Drop for Made<'_> {
    fn drop(&mut self) {
        // Not as the target, which may be gone by now. This removes one name, and follows no link.
        if self.is_ours {
            let _ = unlinkat(&self.place.folder, &self.name, AtFlags::empty());
        }
    }
}
