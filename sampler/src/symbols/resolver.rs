//! The symbolizer's thread: tries each source of names in turn.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};

use foldhash::{HashMap, HashSet};
use monitor_model::{Files, Frame};
use typed_arena::Arena;

use super::debug_file::{DebugFiles, Shelf};
use super::dwarf::DebugInfo;
use super::table::SymbolTable;
use super::{Request, names};
use crate::module::Module;

/// Past this many bytes of parsed DWARF, it is dropped and parsed again as needed.
const CACHE_BUDGET: usize = 32 << 20;

/// The slower sources of one module, loaded when the first address needs them.
pub(super) struct Sources<'a> {
    symbols: SymbolTable<'a>,
    /// Those that were stripped from it and kept compressed.
    more_symbols: SymbolTable<'a>,
    debug_info: Option<DebugInfo<'a>>,
}

pub(super) fn serve(requests: &Receiver<Request>, answers: &Sender<(u32, Vec<Frame>)>) {
    let (shelf, owners) = (Shelf::default(), Arena::<(Arc<Module>, Arc<dyn Files>)>::new());
    let mut sources: HashMap<u32, Sources<'_>> = HashMap::default();
    let mut texts: HashSet<Arc<str>> = HashSet::default();
    while let Ok(first) = requests.recv() {
        let mut batch: Vec<Request> = std::iter::once(first).chain(requests.try_iter()).collect();
        batch.sort_unstable_by_key(|request| request.location);
        for Request { number, location, module, files } in batch {
            // A parser that panics on a damaged file costs this one name.
            let found = catch_unwind(AssertUnwindSafe(|| {
                let elf = module.elf.as_ref()?;
                // Time in the jump to a library function belongs to the line that makes the call.
                if elf.is_linker_stub(location.address) {
                    return Some(Vec::new());
                }
                module.go.as_ref().and_then(|go| go.frames_at(elf, location.address)).or_else(|| {
                    let of_module = sources.entry(location.module).or_insert_with(|| {
                        let (module, files) = &*owners.alloc((module.clone(), files));
                        Sources::load(module, &**files, &shelf)
                    });
                    of_module.frames_at(location.address)
                })
            }));
            let mut frames = found.ok().flatten().unwrap_or_else(|| vec![Frame::named(Frame::UNKNOWN)]);
            for text in frames.iter_mut().flat_map(|frame| frame.file.iter_mut().chain([&mut frame.function]))
            {
                match texts.get(text) {
                    Some(shared) => *text = shared.clone(),
                    None => _ = texts.insert(text.clone()),
                }
            }
            if answers.send((number, frames)).is_err() {
                return;
            }
            if sources.values().flat_map(|it| &it.debug_info).map(DebugInfo::cached_bytes).sum::<usize>()
                > CACHE_BUDGET
            {
                sources.values_mut().flat_map(|it| &mut it.debug_info).for_each(DebugInfo::trim);
            }
        }
    }
}

impl<'a> Sources<'a> {
    pub(super) fn load(module: &'a Module, files: &'a dyn Files, shelf: &'a Shelf) -> Self {
        let Some(elf) = &module.elf else {
            return Self {
                symbols: SymbolTable::default(),
                more_symbols: SymbolTable::default(),
                debug_info: None,
            };
        };
        let debug_files = DebugFiles { files, shelf, module_path: &module.path };
        let separate = if elf.has_dwarf() { None } else { debug_files.separate(elf) };
        let (path, debug) = separate.unwrap_or((module.path.clone(), elf));
        Self {
            symbols: SymbolTable::of(if debug.section(".symtab").is_some() { debug } else { elf }),
            more_symbols: debug_files.embedded(elf).map(SymbolTable::of).unwrap_or_default(),
            debug_info: debug
                .has_dwarf()
                .then(|| DebugInfo::new(debug_files.dwarf(debug, &path), debug_files)),
        }
    }

    pub(super) fn frames_at(&mut self, address: u64) -> Option<Vec<Frame>> {
        let symbol = self.symbols.symbol_at(address).or_else(|| self.more_symbols.symbol_at(address));
        let described = self.debug_info.as_mut().and_then(|info| info.frames_at(address, symbol));
        described.or_else(|| Some(vec![Frame::named(names::readable(symbol?))]))
    }
}
