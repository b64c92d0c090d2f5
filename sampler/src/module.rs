//! An executable or library of the target: the very file that it mapped, or none.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use monitor_host::{Memory, Process, Region};
use monitor_model::Files;
use rustix::fs::{Mode, OFlags};

use crate::binary::{Bytes, Elf};
use crate::go::GoTable;
use crate::proc::thread_path;

const LARGEST_COPY_FROM_MEMORY: u64 = 32 << 20;
/// overlayfs may put the number of a layer above these bits, and not every interface shows it.
const INODE_BITS: u64 = (1 << 48) - 1;

/// Where a module's bytes came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Executable,
    Library,
    Vdso,
    /// Code made at run time.
    Jit,
    /// No code, but frames that a runtime's reader has named.
    Read,
    /// The file is gone or unreadable. What was loaded of it may still serve for unwinding.
    Lost,
}

pub(crate) struct Module {
    pub(crate) name: Arc<str>,
    pub(crate) path: PathBuf,
    pub(crate) origin: Origin,
    pub(crate) elf: Option<Elf>,
    pub(crate) go: Option<GoTable>,
}

impl Module {
    pub(crate) fn jit() -> Self {
        Self::new(Path::new("[jit]"), Origin::Jit, None)
    }

    pub(crate) fn read() -> Self {
        Self::new(Path::new(""), Origin::Read, None)
    }

    pub(crate) fn of_file(path: &Path, elf: Elf) -> Self {
        Self::new(path, Origin::Library, Some(elf))
    }

    fn new(path: &Path, origin: Origin, elf: Option<Elf>) -> Self {
        let go = elf.as_ref().and_then(GoTable::find);
        Self { name: path.to_string_lossy().into(), path: path.to_owned(), origin, elf, go }
    }

    pub(crate) fn open(process: &Process, files: &dyn Files, region: &Region) -> Self {
        let thread = process.threads().living();
        if region.inode == 0 {
            let elf = copy_from_memory(thread, std::slice::from_ref(region)).or_else(own_vdso);
            return Self::new(&region.path, Origin::Vdso, elf);
        }
        let has_inode =
            |file: &File| file.metadata().is_ok_and(|meta| (meta.ino() ^ region.inode) & INODE_BITS == 0);
        let executable = thread_path(process, thread, "exe");
        let has_path = || {
            executable
                .read_link()
                .is_ok_and(|link| Region::path_of(link.as_os_str().as_encoded_bytes()) == region.path)
        };
        if let Some(file) = open_regular(&executable).filter(|file| has_inode(file) && has_path()) {
            return Self::new(&region.path, Origin::Executable, Elf::open(&file));
        }
        let mapped = format!("/proc/{thread}/map_files/{:x}-{:x}", region.start, region.end);
        let elf =
            open_regular(Path::new(&mapped)).filter(has_inode).map(|file| Elf::open(&file)).or_else(|| {
                let file = files.open(&region.path).ok()?;
                let elf = Elf::open(&file);
                let same_build = elf.as_ref().and_then(|elf| has_loaded_build_id(thread, region, elf));
                let is_same = match same_build {
                    Some(true) => true,
                    // The memory says nothing if another library has been loaded there since the sample.
                    Some(false) => has_inode(&file) && !process.regions().contains(region),
                    None => has_inode(&file),
                };
                is_same.then_some(elf)
            });
        let is_shared_memory = ["/memfd:", "/dev/zero", "/SYSV"]
            .iter()
            .any(|start| region.path.to_string_lossy().starts_with(start));
        match elf {
            Some(None) | None if is_shared_memory => Self::jit(),
            Some(elf) => Self::new(&region.path, Origin::Library, elf),
            None => {
                let mut regions = process.regions();
                regions.retain(|other| other.inode == region.inode && other.path == region.path);
                Self::new(&region.path, Origin::Lost, copy_from_memory(thread, &regions))
            }
        }
    }

    /// What to subtract from an address in `region` to get the linker's.
    pub(crate) fn shift(&self, region: &Region) -> u64 {
        let linked = |elf: &Elf| elf.address_of_mapping(region.offset, region.end - region.start);
        match self.origin {
            Origin::Jit => 0,
            _ => region.start.wrapping_sub(self.elf.as_ref().and_then(linked).unwrap_or(region.offset)),
        }
    }
}

/// Opens a link of /proc, unless it leads to a device, where opening alone can have effects.
fn open_regular(link: &Path) -> Option<File> {
    let handle = File::from(rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?);
    handle.metadata().ok().filter(|meta| meta.is_file())?;
    File::open(format!("/proc/self/fd/{}", handle.as_raw_fd())).ok()
}

/// Whether the target's memory holds this file's build id, or `None` when there is no telling.
fn has_loaded_build_id(thread: u32, region: &Region, elf: &Elf) -> Option<bool> {
    let id = elf.build_id()?;
    let shift = region.start.wrapping_sub(elf.address_of_mapping(region.offset, region.end - region.start)?);
    let mut loaded = vec![0; id.len()];
    (Memory::through(thread).read(elf.build_id_address()?.wrapping_add(shift), &mut loaded) == id.len())
        .then(|| loaded == id)
}

/// Puts a file back together from its mappings. The section table is not among them.
fn copy_from_memory(thread: u32, regions: &[Region]) -> Option<Elf> {
    let mut bytes = Vec::new();
    // Backwards, so that a page which is mapped twice is taken from before it was relocated.
    for region in regions.iter().rev() {
        let end = region.offset.saturating_add(region.end - region.start);
        if end <= LARGEST_COPY_FROM_MEMORY {
            bytes.resize(bytes.len().max(end as usize), 0);
            Memory::through(thread).read(region.start, bytes.get_mut(region.offset as usize..end as usize)?);
        }
    }
    Elf::parse(Bytes::Owned(bytes))
}

/// The kernel gives every 64-bit process the same vDSO, and ours can be read without any right.
fn own_vdso() -> Option<Elf> {
    let ours = Process::open(std::process::id()).ok()?;
    let region = ours.regions().into_iter().find(|region| region.path == Path::new("[vdso]"))?;
    let mut bytes = vec![0; (region.end - region.start) as usize];
    std::os::unix::fs::FileExt::read_exact_at(&File::open("/proc/self/mem").ok()?, &mut bytes, region.start)
        .ok()?;
    Elf::parse(Bytes::Owned(bytes))
}
