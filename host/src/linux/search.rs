//! Searching all of a target's heap.
//!
//! Only pages that are in memory are read, so none is made or swapped in. They are read through `/proc`, because
//! `process_vm_readv` pins pages, and that gives a forked worker its own copy of each that it shared.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use monitor_model::Window;

use crate::Process;

const PAGES_AT_ONCE: usize = 256;
const PRESENT: u64 = 1 << 63;
/// The page map is read for this many pages at once.
const MAP_PAGES: usize = 64 << 10;

impl Process {
    /// Hands `each` every run of its heap with that run's address. Fails if `patience` ends first.
    pub fn search_heap(&self, patience: &Window, mut each: impl FnMut(u64, &[[u8; 8]])) -> io::Result<()> {
        let (memory, map) = (File::open(self.proc_path("mem"))?, File::open(self.proc_path("pagemap"))?);
        let page = rustix::param::page_size();
        let (mut words, mut entries) = (vec![[0; 8]; PAGES_AT_ONCE * page / 8], vec![[0; 8]; MAP_PAGES]);
        let is_present = |entry: &[u8; 8]| u64::from_ne_bytes(*entry) & PRESENT != 0;
        for region in self.regions().into_iter().filter(|region| region.is_private_data && region.inode == 0)
        {
            for start in (region.start..region.end).step_by(MAP_PAGES * page) {
                let entries = &mut entries[..MAP_PAGES.min((region.end - start) as usize / page)];
                let length = map.read_at(entries.as_flattened_mut(), start / page as u64 * 8)? / 8;
                let mut address = start;
                for run in entries[..length]
                    .chunk_by(|a, b| is_present(a) == is_present(b))
                    .flat_map(|run| run.chunks(PAGES_AT_ONCE))
                {
                    if !patience.is_open() {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    // It may have been unmapped meanwhile.
                    if is_present(&run[0])
                        && let Ok(read) =
                            memory.read_at(words[..run.len() * page / 8].as_flattened_mut(), address)
                    {
                        each(address, &words[..read / 8]);
                    }
                    address += (run.len() * page) as u64;
                }
            }
        }
        Ok(())
    }
}
