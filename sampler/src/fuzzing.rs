//! Ways in to the private parsers, for the targets in `fuzz/`. Each returns if nothing panics.

use std::hint::black_box;

use crate::binary::{Bytes, Elf};
use crate::go::GoTable;
pub use crate::perf::fuzzing::perf_record;
pub use crate::symbols::fuzzing::{perf_map, symbols};
pub use crate::unwind::fuzzing::unwind_table;
use monitor_host::Region;

/// `bytes` as an ELF file, and addresses near the start of its code.
pub(crate) fn elf_and_addresses(bytes: &[u8]) -> Option<(Elf, Vec<u64>)> {
    let elf = Elf::parse(Bytes::Owned(bytes.to_vec()))?;
    let code = elf.sections().iter().filter(|section| section.is_code).take(2);
    let addresses = code.flat_map(|section| (0..16).map(|step| section.address.wrapping_add(step * 5)));
    let addresses = addresses.collect();
    Some((elf, addresses))
}

/// An ELF file with Go's table of functions.
pub fn go_table(bytes: &[u8]) {
    let Some((elf, addresses)) = elf_and_addresses(bytes) else { return };
    let Some(table) = GoTable::find(&elf) else { return };
    for address in addresses {
        black_box((table.frame_at(&elf, address), table.frames_at(&elf, address)));
    }
}

/// A line of `/proc/PID/maps`.
pub fn memory_map(line: &[u8]) {
    black_box(Region::parse(line));
}

/// Damage to the goroutines and the allocation samples of a Go program.
pub fn goroutines(damage: &[u8]) {
    use crate::go::damaged::Server;
    thread_local!(static SERVER: std::cell::RefCell<Server> = Server::start().into());
    black_box(SERVER.with_borrow_mut(|server| server.read_after(damage)));
}
