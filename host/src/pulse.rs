//! Readings that are cheap enough to take of every process, again and again.

use monitor_model::Reading;

use crate::{ProcessSummary, platform};

impl ProcessSummary {
    /// A reading made of this row and of `earlier`'s details. It costs no system call.
    pub fn reading_after(&self, earlier: &Reading) -> Reading {
        Reading {
            cpu_seconds: self.cpu_seconds,
            rss_bytes: self.rss_bytes,
            threads: self.threads,
            demand: None,
            thread_demand: None,
            ..earlier.clone()
        }
    }

    /// A reading with all the details but those of each thread.
    pub fn detailed_reading(&self) -> Reading {
        self.reading_after(&platform::complete_reading(self.pid, Reading::default()))
    }

    /// How many descriptors it has open now.
    pub fn descriptor_count(&self) -> Option<u32> {
        platform::descriptor_count(self.pid)
    }
}
