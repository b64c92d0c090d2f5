//! The mounted file systems that hold data, and their sizes.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use monitor_model::{MetricState, Partition};
use rustix::fs::{Mode, OFlags, fstatvfs, open};

use super::child::ask_in_child;
use super::machine::unreadable;
use super::mountinfo::{MOUNTINFO, Mount};
use crate::blocking::Blocking;
use crate::counters::Observed;
use crate::filesystems::{PATIENCE, no_answer, with_sizes};

/// Types that hold no data, are always full, or repeat the file system below them. To ask `autofs` would mount it.
const NOT_STORAGE: &str = "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts devtmpfs efivarfs erofs \
    fuse.gvfsd-fuse fuse.lxcfs fuse.portal fuse.snapfuse fusectl hugetlbfs iso9660 mqueue nfsd nsfs overlay proc \
    pstore ramfs rpc_pipefs securityfs selinuxfs squashfs sysfs tracefs";

/// A mount point, and whether a FUSE server is behind it.
static SIZES: Blocking<(PathBuf, bool)> = Blocking::within(PATIENCE);

impl Mount {
    fn is_storage(&self) -> bool {
        let is_kernels = ["/proc", "/sys", "/dev"].iter().any(|folder| self.point.starts_with(folder));
        ["/", "/dev/shm"].iter().any(|point| self.point == Path::new(point))
            || !(is_kernels || NOT_STORAGE.split(' ').any(|kind| kind == self.kind))
    }

    fn is_fuse(&self) -> bool {
        self.kind.starts_with("fuse") || self.kind == "virtiofs"
    }

    fn into_partition(self) -> Partition {
        Partition {
            device: self.device,
            mount_point: self.point.to_string_lossy().into_owned(),
            filesystem: self.kind,
            read_only: self.read_only,
            ..Partition::default()
        }
    }
}

pub(super) fn partitions(root: &Path) -> Observed<Vec<Partition>> {
    let table = Mount::all(root).ok_or_else(|| unreadable(MOUNTINFO))?;
    // A later mount hides an earlier one at the same point.
    let visible: BTreeMap<PathBuf, Mount> =
        table.into_iter().map(|mount| (mount.point.clone(), mount)).collect();
    let mut sources = HashSet::new();
    let mut mounts: Vec<_> = visible
        .into_values()
        .filter(|mount| mount.is_storage() && sources.insert((mount.number.clone(), mount.folder.clone())))
        .collect();
    // Local disks are asked first, so that any number of dead servers cannot use up their time.
    mounts.sort_by_key(|mount| mount.is_fuse() || !mount.device.starts_with("/dev/"));
    let place = |mount: &Mount| (mount.point_under(root), mount.is_fuse());
    let answers = SIZES.each(mounts.iter().map(place).collect(), |(point, is_fuse)| {
        let point = CString::new(point.clone().into_os_string().into_vec())?;
        if *is_fuse { ask_in_child(&point, sizes) } else { sizes(&point) }
    });
    let measured = mounts.into_iter().zip(answers).filter_map(|(mount, answer)| {
        let sizes = match answer {
            // A single file that is mounted into a container is no file system to report, and nor is one of no size.
            Some(Err(error)) if error.kind() == io::ErrorKind::NotADirectory => return None,
            Some(Ok([0, ..])) => return None,
            Some(sizes) => sizes.map_err(|error| MetricState::unavailable(error.to_string())),
            None => Err(no_answer()),
        };
        Some(with_sizes(mount.into_partition(), sizes))
    });
    let mut partitions: Vec<_> = measured.collect();
    partitions.sort_by(|a, b| a.mount_point.cmp(&b.mount_point));
    Ok(partitions)
}

/// Total, used and free bytes. It allocates nothing, so that a forked child can call it.
fn sizes(point: &CStr) -> io::Result<[u64; 3]> {
    let found = fstatvfs(open(point, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)?;
    let blocks = [found.f_blocks, found.f_blocks.saturating_sub(found.f_bfree), found.f_bavail];
    Ok(blocks.map(|count| count.saturating_mul(found.f_frsize)))
}
