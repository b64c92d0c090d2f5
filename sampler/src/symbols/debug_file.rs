//! Finds debug information that is kept apart from its module. The target names these paths, so each is
//! opened with its rights, and used only if it proves to belong to the module.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gimli::{Dwarf, DwarfPackage, EndianSlice, LittleEndian, SectionId, Unit};
use monitor_model::{Files, hex};
use typed_arena::Arena;

use crate::binary::{Bytes, Elf, u32_at};

pub(super) type Slice<'a> = EndianSlice<'a, LittleEndian>;

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Owns the files and decompressed sections that parsed DWARF points into.
#[derive(Default)]
pub(super) struct Shelf {
    files: Arena<Elf>,
    sections: Arena<Bytes>,
}

#[derive(Clone, Copy)]
pub(super) struct DebugFiles<'a> {
    pub(super) files: &'a dyn Files,
    pub(super) shelf: &'a Shelf,
    pub(super) module_path: &'a Path,
}

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn build_id_path(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_at_checked(1)?;
    Some(format!("{DEBUG_ROOT}/.build-id/{}/{}.debug", hex(first), hex(rest)).into())
}

impl<'a> DebugFiles<'a> {
    fn open(&self, path: &Path, belongs: impl FnOnce(&Elf) -> bool) -> Option<&'a Elf> {
        let elf = Elf::open(&self.files.open(path).ok()?).filter(belongs)?;
        Some(self.shelf.files.alloc(elf))
    }

    /// The file that a stripped module's build id or debug link leads to.
    pub(super) fn separate(&self, elf: &Elf) -> Option<(PathBuf, &'a Elf)> {
        let mut candidates = Vec::from_iter(elf.build_id().and_then(build_id_path));
        let link = elf.link(".gnu_debuglink");
        if let (Some((name, _)), Some(folder)) = (link, self.module_path.parent()) {
            let mirrored = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(folder));
            candidates.extend([folder, &folder.join(".debug"), &mirrored].map(|it| it.join(path_of(name))));
        }
        let belongs = |debug: &Elf| match (elf.build_id(), debug.build_id()) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => link.is_some_and(|(_, rest)| {
                let mut checksum = flate2::Crc::new();
                checksum.update(debug.bytes());
                u32_at(rest, rest.len().saturating_sub(4)) == Some(checksum.sum())
            }),
        };
        candidates.retain(|path| path != self.module_path);
        candidates.into_iter().find_map(|path| self.open(&path, belongs).map(|debug| (path, debug)))
    }

    /// MiniDebugInfo: a file of function names, compressed into a section.
    pub(super) fn embedded(&self, elf: &Elf) -> Option<&'a Elf> {
        const LARGEST: usize = 32 << 20;
        let packed = lzma_rust2::XzReader::new(elf.stored(".gnu_debugdata")?, false);
        Some(
            self.shelf
                .files
                .alloc(Elf::parse(Bytes::Owned(monitor_model::read_capped(packed, LARGEST as u64).ok()?))?),
        )
    }

    /// The DWARF of the file at `path`, with the part that dwz moved to a shared file.
    pub(super) fn dwarf(&self, elf: &'a Elf, path: &Path) -> Dwarf<Slice<'a>> {
        let mut dwarf = self.load(elf, |id| Some(id.name()));
        let shared = elf.link(".gnu_debugaltlink").and_then(|(name, id)| {
            let beside = self
                .files
                .canonical(path)
                .unwrap_or_else(|_| path.into())
                .with_file_name("")
                .join(path_of(name));
            let mut candidates = [beside].into_iter().chain(build_id_path(id));
            candidates.find_map(|path| self.open(&path, |shared| shared.build_id() == Some(id)))
        });
        if let Some(shared) = shared {
            dwarf.set_sup(self.load(shared, |id| Some(id.name())));
        }
        dwarf
    }

    /// The `.dwp` file beside the module, which holds all of its split units.
    pub(super) fn package(&self) -> Option<DwarfPackage<Slice<'a>>> {
        let elf = self.open(&self.module_path.with_added_extension("dwp"), |_| true)?;
        let section = |id: SectionId| Ok::<_, gimli::Error>(self.section(elf, id.dwo_name()));
        DwarfPackage::load(section, Slice::new(&[], LittleEndian)).ok()
    }

    /// The `.dwo` file that a skeleton unit names.
    pub(super) fn split(
        &self,
        parent: &Dwarf<Slice<'a>>,
        skeleton: &Unit<Slice<'a>>,
    ) -> Option<Dwarf<Slice<'a>>> {
        let name = path_of(parent.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?.slice());
        let built = path_of(skeleton.comp_dir.map_or(&[], |folder| folder.slice())).join(name);
        let beside = self.module_path.with_file_name(name.file_name()?);
        let elf = self.open(&built, |_| true).or_else(|| self.open(&beside, |_| true))?;
        let mut dwarf = self.load(elf, SectionId::dwo_name);
        dwarf.make_dwo(parent);
        Some(dwarf)
    }

    fn load(&self, elf: &'a Elf, name: impl Fn(SectionId) -> Option<&'static str>) -> Dwarf<Slice<'a>> {
        use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
        // These are large, and would be decompressed for nothing.
        let unused = [DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes];
        let section = |id| self.section(elf, name(id).filter(|_| !unused.contains(&id)));
        let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(section(id)));
        dwarf
    }

    fn section(&self, elf: &'a Elf, name: Option<&str>) -> Slice<'a> {
        let keep = |bytes| &**self.shelf.sections.alloc(bytes);
        Slice::new(name.map_or(&[], |name| elf.debug_section(name, keep)), LittleEndian)
    }
}
