//! Reads one file after another, with a folder held open and one buffer.

use std::io::Read;
use std::path::Path;

use monitor_model::{Files, Opener};

/// A larger file is generated.
const SIZE_LIMIT: u64 = 2 << 20;

pub(super) struct Reader<'a> {
    files: &'a dyn Files,
    root: &'a Path,
    latest_folder: Option<(String, Opener<'a>)>,
    buffer: Vec<u8>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(files: &'a dyn Files, root: &'a Path) -> Self {
        Self { files, root, latest_folder: None, buffer: Vec::new() }
    }

    /// Nothing for a file that cannot be read, or is too large.
    pub(super) fn read(&mut self, relative: &str) -> Option<&[u8]> {
        let (folder, name) = relative.rsplit_once('/').unwrap_or(("", relative));
        self.latest_folder.take_if(|(latest, _)| latest != folder);
        let enter = || (folder.to_owned(), self.files.opener(&self.root.join(folder)));
        let (_, open) = self.latest_folder.get_or_insert_with(enter);
        self.buffer.clear();
        let size = open(name).ok()?.take(SIZE_LIMIT).read_to_end(&mut self.buffer).ok()?;
        ((size as u64) < SIZE_LIMIT).then_some(&self.buffer)
    }
}
