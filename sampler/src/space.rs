//! Which code lies where in the target, kept up to date while it maps files and execs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use monitor_host::{Process, Region};
use monitor_model::Files;

use crate::module::Module;
use crate::proc::thread_path;
use crate::symbols::table::SymbolTable;

const JIT: u32 = 0;
const READ: u32 = 1;

/// An instruction, in terms that do not depend on where its module was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Location {
    pub(crate) module: u32,
    /// The linker's address, or for code made at run time the one in memory.
    pub(crate) address: u64,
}

impl Location {
    /// An address outside every known mapping, which only code made at run time can have.
    pub(crate) fn unmapped(address: u64) -> Self {
        Self { module: JIT, address }
    }

    /// Frames that a reader has named, by their number.
    pub(crate) fn read(number: usize) -> Self {
        Self { module: READ, address: number as u64 }
    }
}

#[derive(Clone)]
struct Mapping {
    region: Region,
    /// The module and its shift, once an address in it has been seen.
    resolved: Option<(u32, u64)>,
}

pub(crate) struct AddressSpace {
    process: Process,
    files: Arc<dyn Files>,
    mappings: BTreeMap<u64, Mapping>,
    modules: Vec<Arc<Module>>,
    module_ids: HashMap<(u64, PathBuf), u32>,
    next_reread: Instant,
}

impl AddressSpace {
    pub(crate) fn of(process: &Process) -> Self {
        let mut space = Self {
            process: process.clone(),
            files: process.files(),
            mappings: BTreeMap::new(),
            modules: vec![Arc::new(Module::jit()), Arc::new(Module::read())],
            module_ids: HashMap::default(),
            next_reread: Instant::now(),
        };
        space.reread();
        // The executable is opened now, while the target is sure to be there to ask.
        space.executable();
        space
    }

    /// The executable, how far from the linker's addresses it was loaded, and the address of its code.
    pub(crate) fn executable(&mut self) -> Option<(Arc<Module>, u64, u64)> {
        let link = thread_path(&self.process, self.process.threads().living(), "exe").read_link().ok()?;
        let path = Region::path_of(link.as_os_str().as_encoded_bytes());
        self.loaded(|it| it == path)
    }

    /// The same for the first library whose name starts so.
    pub(crate) fn library(&mut self, start: &str) -> Option<(Arc<Module>, u64, u64)> {
        self.loaded(|path| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(start.as_bytes()))
        })
    }

    fn loaded(&mut self, is_it: impl Fn(&Path) -> bool) -> Option<(Arc<Module>, u64, u64)> {
        // V8 maps a part of its file a second time.
        let mappings = self.mappings.values().map(|it| &it.region).filter(|it| is_it(&it.path));
        let start = mappings.max_by_key(|region| region.end - region.start)?.start;
        let location = self.locate(start)?;
        Some((Arc::clone(self.module(location)), start.wrapping_sub(location.address), start))
    }

    /// The address of a function, in the executable or else in an allocator, the C library or Python's, and whether that is glibc.
    pub(crate) fn function(&mut self, name: &str) -> Option<(u64, bool)> {
        let file_name =
            |region: &Region| region.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let rank = |name: &str| {
            ["libjemalloc", "libtcmalloc", "libmimalloc", "libc.so", "ld-musl", "libpython"]
                .iter()
                .position(|it| name.starts_with(it))
        };
        let mut libraries: Vec<_> = self
            .mappings
            .values()
            .filter_map(|it| Some((rank(&file_name(&it.region))?, it.region.start, file_name(&it.region))))
            .collect();
        libraries.sort();
        let executable = self.executable().map(|(_, _, start)| (0, start, String::new()));
        executable.into_iter().chain(libraries).find_map(|(_, start, file)| {
            let location = self.locate(start)?;
            let (module, elf) = (self.module(location), self.module(location).elf.as_ref()?);
            let in_go = module.go.as_ref().and_then(|go| go.code_of(elf, name)).map(|code| code.start);
            let address = in_go.or_else(|| SymbolTable::address_in(elf, name))?;
            Some((address.wrapping_add(start.wrapping_sub(location.address)), file == "libc.so.6"))
        })
    }

    /// Reads the target's map afresh, unless that was done just now. Returns whether it did.
    pub(crate) fn reread(&mut self) -> bool {
        let is_due = Instant::now() >= self.next_reread;
        if is_due {
            self.reread_now();
        }
        is_due
    }

    pub(crate) fn reread_now(&mut self) {
        let started = Instant::now();
        self.process.regions().into_iter().filter(|region| region.is_code).for_each(|it| self.map(it));
        // Reading holds up the target's own calls to mmap, so the longer it takes, the longer the pause.
        self.next_reread = Instant::now() + (started.elapsed() * 50).max(Duration::from_millis(50));
    }

    /// Notes new code, which takes the place of whatever lay there.
    pub(crate) fn map(&mut self, region: Region) {
        if region.start >= region.end
            || self.mappings.get(&region.start).is_some_and(|old| old.region == region)
        {
            return;
        }
        let below = self.mappings.range(..region.end).rev().map(|(_, mapping)| mapping);
        let covered: Vec<Mapping> = below.take_while(|old| old.region.end > region.start).cloned().collect();
        for old in covered {
            self.mappings.remove(&old.region.start);
            if old.region.end > region.end {
                let mut tail = old.clone();
                tail.region.offset = old.region.offset.wrapping_add(region.end - old.region.start);
                tail.region.start = region.end;
                self.mappings.insert(region.end, tail);
            }
            if old.region.start < region.start {
                let mut head = old;
                head.region.end = region.start;
                self.mappings.insert(head.region.start, head);
            }
        }
        self.mappings.insert(region.start, Mapping { region, resolved: None });
    }

    /// Forgets every mapping, as exec does.
    pub(crate) fn clear(&mut self) {
        self.mappings.clear();
        self.files = self.process.files();
        self.next_reread = Instant::now();
    }

    pub(crate) fn locate(&mut self, address: u64) -> Option<Location> {
        let (_, mapping) = self.mappings.range_mut(..=address).next_back()?;
        let region = &mapping.region;
        if address >= region.end {
            return None;
        }
        let (module, shift) = *mapping.resolved.get_or_insert_with(|| {
            if region.inode == 0 && region.path != Path::new("[vdso]") {
                return (JIT, 0);
            }
            let id = *self.module_ids.entry((region.inode, region.path.clone())).or_insert_with(|| {
                self.modules.push(Arc::new(Module::open(&self.process, &*self.files, region)));
                self.modules.len() as u32 - 1
            });
            (id, self.modules[id as usize].shift(region))
        });
        Some(Location { module, address: address.wrapping_sub(shift) })
    }

    /// The instructions from an address on, as their file has them.
    pub(crate) fn code(&mut self, address: u64) -> Option<&[u8]> {
        let location = self.locate(address)?;
        self.module(location).elf.as_ref()?.loaded_at(location.address)
    }

    pub(crate) fn module(&self, location: Location) -> &Arc<Module> {
        &self.modules[location.module as usize]
    }

    pub(crate) fn files(&self) -> &Arc<dyn Files> {
        &self.files
    }
}
