//! The symbols of the file that holds a runtime.

use std::ops::Range;
use std::sync::Arc;

use monitor_host::Process;

use crate::module::Module;
use crate::space::AddressSpace;
use crate::symbols::table::SymbolTable;

/// What the very file that a process has mapped defines.
pub struct Exports {
    module: Arc<Module>,
    shift: u64,
}

impl Exports {
    /// Of the first library whose name starts with `library`, else of the executable.
    pub fn of(process: &Process, library: &str) -> Option<Self> {
        let mut space = AddressSpace::of(process);
        let (module, shift, _) = space.library(library).or_else(|| space.executable())?;
        Some(Self { module, shift })
    }

    /// Where the first variable whose name is accepted lies in memory.
    pub fn variable(&self, is_it: impl Fn(&[u8]) -> bool) -> Option<Range<u64>> {
        let (address, size) = SymbolTable::global_where(self.module.elf.as_ref()?, is_it)?;
        let start = address.wrapping_add(self.shift);
        Some(start..start.checked_add(size)?)
    }
}
