//! Bytes to [`Profile`] and back, with a module per format and no I/O.
//!
//! ```
//! let decoded = monitor_formats::decode(b"main;parse 9\nmain 1\n")?;
//! assert_eq!((decoded.format, decoded.profile.samples()), ("folded", 10));
//!
//! let stored = monitor_formats::pprof::encode(&decoded.profile);
//! assert_eq!(monitor_formats::decode(&stored)?.profile.total_weight(), 10.0);
//! # Ok::<(), monitor_formats::DecodeError>(())
//! ```

mod error;
pub mod folded;
mod go_dump;
mod gzip;
mod input;
mod json;
mod jvm;
mod macos_sample;
mod names;
mod perf_script;
pub mod pprof;
pub mod speedscope;
mod units;
mod unreadable;
pub mod v8;

use monitor_model::Profile;

pub use error::DecodeError;
use input::Input;

/// The largest profile that is read, both as given and once unpacked.
pub const MAX_PROFILE_BYTES: u64 = 1 << 30;

/// The first format that recognises a file reads it, so those with the weakest marks come last.
const FORMATS: &[Format] = &[
    pprof::FORMAT,
    v8::HEAP_FORMAT,
    v8::CPU_FORMAT,
    speedscope::FORMAT,
    go_dump::GROUPED_FORMAT,
    go_dump::TRACEBACK_FORMAT,
    jvm::FORMAT,
    macos_sample::FORMAT,
    folded::FORMAT,
    perf_script::FORMAT,
];

struct Format {
    name: &'static str,
    recognises: fn(&Input) -> bool,
    decode: fn(&Input) -> Result<Profile, DecodeError>,
}

/// A profile, and the format that it was read from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Decoded {
    /// The profile. It has a weight or a task.
    pub profile: Profile,
    /// `pprof`, `cpuprofile`, `heapprofile`, `speedscope`, `goroutine-dump`, `jvm-thread-dump`,
    /// `macos-sample`, `folded` or `perf-script`.
    pub format: &'static str,
}

/// Reads a profile in any supported format, which it recognises by content.
pub fn decode(bytes: &[u8]) -> Result<Decoded, DecodeError> {
    input::with(bytes, |input| {
        let format = FORMATS.iter().find(|format| (format.recognises)(input));
        let format = format.ok_or_else(|| unreadable::explain(input))?;
        let profile = (format.decode)(input)?;
        if profile.is_empty() && profile.tasks.is_empty() {
            return Err(DecodeError::NoSamples { format: format.name });
        }
        if !profile.total_weight().is_finite() {
            return Err(DecodeError::damaged(format.name, "its weights are too large to add up"));
        }
        Ok(Decoded { profile, format: format.name })
    })
}
