//! Hearing of other processes' commits without polling: a writer touches the file, and inotify reports that.
//!
//! SQLite's own writes would not do, since they come before the commit can be seen.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use rustix::io::Errno;

/// It goes by path: closing a descriptor of the file would drop SQLite's locks.
pub(super) fn touch(path: &Path) {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    _ = utimensat(CWD, path, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty());
}

pub(super) struct Touches {
    inotify: Arc<OwnedFd>,
    watch: i32,
}

impl Touches {
    /// Calls `heard` after each touch, until dropped.
    pub(super) fn follow(path: &Path, heard: impl Fn() + Send + 'static) -> io::Result<Self> {
        let inotify = Arc::new(inotify::init(CreateFlags::CLOEXEC)?);
        let watch = inotify::add_watch(&inotify, path, WatchFlags::ATTRIB)?;
        let theirs = Arc::clone(&inotify);
        thread::Builder::new().name("feed-touches".to_owned()).spawn(move || {
            let mut buffer = [MaybeUninit::uninit(); 1024];
            let mut events = inotify::Reader::new(theirs, &mut buffer);
            loop {
                match events.next() {
                    Ok(event) if !event.events().contains(ReadFlags::IGNORED) => heard(),
                    Err(Errno::INTR) => {}
                    _ => return,
                }
            }
        })?;
        Ok(Self { inotify, watch })
    }
}

impl Drop for Touches {
    fn drop(&mut self) {
        // This sends the `IGNORED` that ends the thread.
        _ = inotify::remove_watch(&self.inotify, self.watch);
    }
}
