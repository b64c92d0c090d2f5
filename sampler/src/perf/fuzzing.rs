use std::hint::black_box;

use super::record::{Record, time_of};
use crate::binary::u32_at;

/// One record of a ring, taken to be about the process that it names.
pub fn perf_record(record: &[u8]) {
    let pid = u32_at(record, 8).unwrap_or(0);
    black_box((time_of(record), Record::parse(record, pid, false), Record::parse(record, pid, true)));
}
