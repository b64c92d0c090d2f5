//! The parts of pprof's `profile.proto` that are used, and monitor's addition to it.
//!
//! A `u64` that stands for text is an index into the string table.

use prost::Message;

/// The field numbers of the outermost message, which is walked and never built.
pub(super) mod field {
    pub(crate) const SAMPLE_TYPE: u32 = 1;
    pub(crate) const SAMPLE: u32 = 2;
    pub(crate) const MAPPING: u32 = 3;
    pub(crate) const LOCATION: u32 = 4;
    pub(crate) const FUNCTION: u32 = 5;
    pub(crate) const STRING: u32 = 6;
    pub(crate) const DURATION_NANOS: u32 = 10;
    pub(crate) const PERIOD_TYPE: u32 = 11;
    pub(crate) const PERIOD: u32 = 12;
    pub(crate) const DEFAULT_SAMPLE_TYPE: u32 = 14;
    /// Far from the standard fields. Other readers skip it, and drop it when they rewrite the file.
    pub(crate) const EXTRAS: u32 = 28_015;
    /// A profile's extent is one of these two. They stand apart, so that they can be added to a runtime's own file.
    pub(crate) const WINDOW: u32 = 28_016;
    pub(crate) const RUN_MISSED_NANOS: u32 = 28_017;
}

#[derive(Message)]
pub(super) struct ValueType {
    #[prost(uint64, tag = "1")]
    pub(super) name: u64,
    #[prost(uint64, tag = "2")]
    pub(super) unit: u64,
}

#[derive(Message)]
pub(super) struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    pub(super) location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    pub(super) values: Vec<i64>,
}

#[derive(Message)]
pub(super) struct Mapping {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "5")]
    pub(super) file: u64,
    #[prost(bool, tag = "7")]
    pub(super) has_functions: bool,
}

#[derive(Message)]
pub(super) struct Location {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) mapping_id: u64,
    /// Several where calls were inlined, innermost first.
    #[prost(message, repeated, tag = "4")]
    pub(super) lines: Vec<Line>,
}

#[derive(Message)]
pub(super) struct Line {
    #[prost(uint64, tag = "1")]
    pub(super) function_id: u64,
    #[prost(int64, tag = "2")]
    pub(super) line: i64,
}

#[derive(Message)]
pub(super) struct Function {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(uint64, tag = "2")]
    pub(super) name: u64,
    #[prost(uint64, tag = "3")]
    pub(super) system_name: u64,
    #[prost(uint64, tag = "4")]
    pub(super) file: u64,
    #[prost(int64, tag = "5")]
    pub(super) start_line: i64,
}

/// What a `Profile` holds and pprof has no place for.
#[derive(Message)]
pub(super) struct Extras {
    #[prost(uint32, tag = "1")]
    pub(super) version: u32,
    #[prost(uint64, tag = "2")]
    pub(super) samples: u64,
    #[prost(uint64, tag = "3")]
    pub(super) lost_samples: u64,
    /// The weight of each sample. Empty when the samples' whole numbers are exact.
    #[prost(double, repeated, tag = "4")]
    pub(super) weights: Vec<f64>,
    #[prost(message, repeated, tag = "5")]
    pub(super) tasks: Vec<StoredTask>,
    #[prost(string, repeated, tag = "6")]
    pub(super) caveats: Vec<String>,
}

impl Extras {
    pub(super) const VERSION: u32 = 1;
}

#[derive(Message)]
pub(super) struct StoredTask {
    #[prost(uint64, tag = "1")]
    pub(super) id: u64,
    #[prost(string, optional, tag = "2")]
    pub(super) name: Option<String>,
    /// Innermost first.
    #[prost(uint64, repeated, tag = "3")]
    pub(super) location_ids: Vec<u64>,
    #[prost(string, tag = "4")]
    pub(super) state: String,
    #[prost(string, optional, tag = "5")]
    pub(super) waits_for: Option<String>,
    #[prost(uint64, optional, tag = "6")]
    pub(super) held_by: Option<u64>,
    /// Of several dumps: in how many it was, and at how many it had moved.
    #[prost(uint32, repeated, tag = "7")]
    pub(super) looks_and_moves: Vec<u32>,
}
