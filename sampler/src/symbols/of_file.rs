//! Names for the addresses that another profiler has left in a recording.

use std::path::Path;
use std::sync::Arc;

use monitor_model::{Files, Frame, LocalFiles, hex};

use super::debug_file::Shelf;
use super::resolver::Sources;
use crate::binary::Elf;
use crate::module::Module;

/// The frames at each of `offsets` from the start of a file of this machine, innermost first. `None` unless the file
/// has that build id.
pub fn frames_in_file(path: &Path, build_id: &str, offsets: &[u64]) -> Option<Vec<Vec<Frame>>> {
    let elf = Elf::open(&LocalFiles.open(path).ok()?)
        .filter(|elf| elf.build_id().is_some_and(|id| hex(id).eq_ignore_ascii_case(build_id)))?;
    let (module, shelf) = (Module::of_file(path, elf), Shelf::default());
    let (elf, mut sources) = (module.elf.as_ref()?, Sources::load(&module, &LocalFiles, &shelf));
    let mut at = |offset: &u64| {
        let address = elf.first_address().wrapping_add(*offset);
        let frames = module
            .go
            .as_ref()
            .and_then(|go| go.frames_at(elf, address))
            .or_else(|| sources.frames_at(address));
        let in_module = |frame| Frame { module: Some(Arc::clone(&module.name)), ..frame };
        frames.unwrap_or_else(|| vec![Frame::named(Frame::UNKNOWN)]).into_iter().map(in_module).collect()
    };
    Some(offsets.iter().map(&mut at).collect())
}
