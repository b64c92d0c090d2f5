//! Which code lies where in the target, kept up to date while it maps files and execs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use monitor_host::Process;
use monitor_model::Files;

use crate::module::Module;
use crate::proc::{Region, live_thread, thread_path};

const JIT: u32 = 0;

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
            modules: vec![Arc::new(Module::jit())],
            module_ids: HashMap::default(),
            next_reread: Instant::now(),
        };
        space.reread();
        // The executable is opened now, while the target is sure to be there to ask.
        if let Ok(link) = thread_path(process, live_thread(process), "exe").read_link() {
            let path = Region::path_of(link.as_os_str().as_encoded_bytes());
            let start = space.mappings.values().find(|it| it.region.path == path).map(|it| it.region.start);
            start.and_then(|start| space.locate(start));
        }
        space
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
        Region::all_of(&self.process).into_iter().filter(|region| region.is_code).for_each(|it| self.map(it));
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

    pub(crate) fn module(&self, location: Location) -> &Arc<Module> {
        &self.modules[location.module as usize]
    }

    pub(crate) fn files(&self) -> &Arc<dyn Files> {
        &self.files
    }
}
