//! Telling a runtime by the executable that a process runs.

use std::fs::File;
use std::io::Read;

use monitor_host::Process;
use object::{Object, ObjectSymbol, ReadCache};

const SEARCH_LIMIT: u64 = 2 << 30;
const CHUNK: usize = 1 << 20;

/// The name of its executable, in lower case.
pub(crate) fn executable_name(process: &Process) -> String {
    let name = process.executable().and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()));
    name.unwrap_or_else(|| process.name().to_owned()).to_lowercase()
}

/// Whether that is one of `names`, with or without a version: `ruby3.1`, `php-fpm83`.
pub(crate) fn is_called(process: &Process, names: &[&str]) -> bool {
    names.contains(
        &executable_name(process).trim_end_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '.'),
    )
}

/// Whether it has loaded a library whose name starts so.
pub(crate) fn has_library(process: &Process, start: &str) -> bool {
    let libraries = process.libraries();
    libraries.iter().filter_map(|path| path.file_name()?.to_str()).any(|name| name.starts_with(start))
}

/// The executable of a process. One that cannot be read has nothing in it.
pub(crate) struct Executable(Option<File>);

impl Executable {
    pub(crate) fn of(process: &Process) -> Self {
        Self(process.open_executable().ok())
    }

    fn satisfies(self, test: impl FnOnce(&object::File<'_, &ReadCache<File>>) -> bool) -> bool {
        self.0
            .map(ReadCache::new)
            .is_some_and(|cache| object::File::parse(&cache).is_ok_and(|file| test(&file)))
    }

    pub(crate) fn has_section(self, names: &[&str]) -> bool {
        self.satisfies(|file| names.iter().any(|name| file.section_by_name(name).is_some()))
    }

    pub(crate) fn exports(self, symbol: &str) -> bool {
        self.satisfies(|file| {
            file.dynamic_symbols().any(|found| found.is_definition() && found.name() == Ok(symbol))
        })
    }

    pub(crate) fn contains(self, needle: &[u8]) -> bool {
        let Some(mut file) = self.0.map(|file| file.take(SEARCH_LIMIT)) else { return false };
        let mut buffer = Vec::with_capacity(CHUNK + needle.len());
        while file.by_ref().take(CHUNK as u64).read_to_end(&mut buffer).is_ok_and(|read| read > 0) {
            if memchr::memmem::find(&buffer, needle).is_some() {
                return true;
            }
            buffer.drain(..buffer.len().saturating_sub(needle.len()));
        }
        false
    }
}
