use std::hint::black_box;
use std::path::Path;

use monitor_model::NoFiles;

use super::debug_file::{DebugFiles, Shelf};
use super::dwarf::DebugInfo;
use super::table::SymbolTable;
use super::{jit, names};
use crate::fuzzing::elf_and_addresses;

/// A line of a perf map.
pub fn perf_map(line: &[u8]) {
    if let Some((start, end, name)) = jit::parse_line(line) {
        assert!(start <= end);
        black_box(jit::frame_of(&String::from_utf8_lossy(name)));
    }
}

/// An ELF file's symbols and DWARF.
pub fn symbols(bytes: &[u8]) {
    let Some((elf, addresses)) = elf_and_addresses(bytes) else { return };
    black_box((elf.build_id_address(), elf.address_of_mapping(0, 4096)));
    let (shelf, module_path) = (Shelf::default(), Path::new("/app"));
    let files = DebugFiles { files: &NoFiles, shelf: &shelf, module_path };
    black_box(files.separate(&elf));
    let table = SymbolTable::of(&elf);
    let mut debug_info = DebugInfo::new(files.dwarf(&elf, module_path), files);
    for address in addresses {
        let symbol = table.symbol_at(address);
        black_box((symbol.map(names::readable), debug_info.frames_at(address, symbol)));
    }
}
