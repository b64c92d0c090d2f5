//! The counters that a JVM keeps in its `hsperfdata` file. Reading them asks nothing of it.

use std::path::PathBuf;

use monitor_host::Process;
use monitor_model::{Chunk, Code, Limitation};

use crate::runtimes::{Opened, Request, looking};

const LARGEST_FILE: u64 = 4 << 20;

/// Where a JVM keeps its counters. It may keep none.
pub(super) struct CounterFile<'a>(&'a Process, PathBuf);

pub(super) struct Counters(Vec<u8>);

impl<'a> CounterFile<'a> {
    // /tmp/hsperfdata_app/4021
    pub(super) fn of(process: &'a Process) -> Option<Self> {
        let is_it = |path: &PathBuf| {
            path.ends_with(process.inner_pid().to_string()) && path.to_string_lossy().contains("/hsperfdata_")
        };
        Some(Self(process, process.regions().into_iter().map(|region| region.path).find(is_it)?))
    }

    pub(super) fn read(&self) -> Option<Counters> {
        self.0.files().read(&self.1, LARGEST_FILE).ok().map(Counters)
    }
}

impl Counters {
    /// An entry's name follows a header of 20 bytes, whose last four say where in the entry its value is.
    fn value(&self, name: &str) -> Option<&[u8]> {
        let entry =
            self.0.get(memchr::memmem::find(&self.0, format!("{name}\0").as_bytes())?.checked_sub(20)?..)?;
        entry.get(u32::from_ne_bytes(*entry.get(16..)?.first_chunk()?) as usize..)
    }

    fn number(&self, name: &str) -> Option<f64> {
        Some(i64::from_ne_bytes(*self.value(name)?.first_chunk()?).max(0) as f64)
    }

    pub(super) fn says_attachable(&self) -> Option<bool> {
        Some(*self.value("sun.rt.jvmCapabilities")?.first()? == b'1')
    }

    /// The old generation, as of the last collection.
    fn tenured_bytes(&self) -> Option<f64> {
        self.number("sun.gc.generation.1.space.0.used")
    }

    fn survivor_bytes(&self) -> f64 {
        [1, 2]
            .iter()
            .filter_map(|space| self.number(&format!("sun.gc.generation.0.space.{space}.used")))
            .sum()
    }

    /// What a full collection has to walk. Most of what is younger is garbage, which costs it nothing.
    fn surviving_bytes(&self) -> Option<f64> {
        Some(self.tenured_bytes()? + self.survivor_bytes())
    }
}

pub(super) fn open<'a>(request: &'a Request<'a>) -> Opened<'a> {
    let missing = || {
        Limitation::new(Code::Unsupported, "it keeps no hsperfdata file", "start it without -XX:-UsePerfData")
    };
    let file = CounterFile::of(request.process).ok_or_else(missing)?;
    request.touched.add("read the counters in its hsperfdata file");
    looking(move || {
        let counters = file.read().ok_or_else(missing)?;
        let young = counters.number("sun.gc.generation.0.space.0.capacity").filter(|bytes| *bytes > 0.0);
        let surviving_share = young.map(|young| counters.survivor_bytes() / young);
        let limit = counters.number("sun.gc.generation.1.maxCapacity");
        let room_bytes = limit.zip(counters.tenured_bytes()).map(|(limit, used)| (limit - used).max(0.0));
        Ok(Chunk { tenured_bytes: counters.tenured_bytes(), surviving_share, room_bytes, ..Chunk::default() })
    })
}

/// A JVM's heap is at most its resident memory.
pub(super) fn heap_bytes(process: &Process) -> f64 {
    let counted = CounterFile::of(process).and_then(|file| file.read()?.surviving_bytes());
    counted.or_else(|| Some(process.refresh()?.rss_bytes as f64)).unwrap_or(f64::MAX)
}
