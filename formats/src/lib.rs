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

mod austin;
mod cprofile;
mod dumps;
mod error;
mod firefox;
pub mod folded;
mod gdb;
mod go_dump;
mod gzip;
mod input;
mod json;
mod jvm;
mod logs;
mod macos_sample;
mod names;
mod not_code;
mod perf_script;
pub mod pprof;
mod py_spy;
pub mod speedscope;
mod units;
mod unreadable;
pub mod v8;

use monitor_model::{Profile, ProfileKind, mask, mask_json};

pub use error::DecodeError;
use input::Input;
pub use jvm::frame::parse as java_frame;
pub use jvm::json::decode_virtual_threads;
pub use jvm::old_objects::{OldObjects, decode_old_objects};

/// The largest profile that is read, both as given and once unpacked.
pub const MAX_PROFILE_BYTES: u64 = 1 << 30;

/// The first format that recognises a file reads it, so those with the weakest marks come last.
const FORMATS: &[Format] = &[
    jvm::recording::FORMAT,
    cprofile::FORMAT,
    pprof::FORMAT,
    jvm::json::FORMAT,
    v8::trace::FORMAT,
    firefox::FORMAT,
    v8::HEAP_FORMAT,
    v8::CPU_FORMAT,
    speedscope::FORMAT,
    go_dump::GROUPED_FORMAT,
    go_dump::TRACEBACK_FORMAT,
    go_dump::WEIGHTED_FORMAT,
    jvm::FORMAT,
    gdb::FORMAT,
    py_spy::FORMAT,
    austin::FORMAT,
    macos_sample::FORMAT,
    folded::FORMAT,
    perf_script::FORMAT,
];

/// These also hold a program's arguments, its environment or its values, which are never stored.
const NOT_KEPT: &[&str] =
    &[jvm::recording::NAME, gdb::NAME, py_spy::NAME, v8::trace::NAME, firefox::NAME, cprofile::NAME];

struct Format {
    name: &'static str,
    recognises: fn(&Input) -> bool,
    decode: fn(&Input) -> Result<Profile, DecodeError>,
}

/// A profile, and the format that it was read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    /// The profile. It has a weight or a task.
    pub profile: Profile,
    /// Its name in `docs/formats.md`, such as `pprof` or `goroutine-dump`.
    pub format: &'static str,
    /// Where functions are still addresses, such as `0x1f20`: the path and the build id of each library.
    pub build_ids: Vec<(String, String)>,
}

/// Reads a profile in any supported format, which it recognises by content. Its names are masked.
pub fn decode(bytes: &[u8]) -> Result<Decoded, DecodeError> {
    input::with(bytes, None, |input| read(input).map(|(decoded, _)| decoded))
}

/// The same, with the bytes that may be stored: these very ones, or the masked profile if they may hold a secret.
/// `wanted` chooses among the profiles of a file that has several.
pub fn decode_to_keep(
    bytes: Vec<u8>,
    wanted: Option<ProfileKind>,
) -> Result<(Decoded, Vec<u8>), DecodeError> {
    let (decoded, has_secret) = input::with(&bytes, wanted, |input| {
        let (decoded, was_masked) = read(input)?;
        let has_secret = was_masked
            || NOT_KEPT.contains(&decoded.format)
            || decoded.profile.kind == ProfileKind::Crash
            || holds_secret(input);
        Ok((decoded, has_secret))
    })?;
    let kept = if has_secret { pprof::encode(&decoded.profile) } else { bytes };
    Ok((decoded, kept))
}

/// Several dumps of one process as one file, in the order in which they were taken. Each is unpacked and decoded alone.
pub fn join_dumps(joined: &mut Vec<u8>, bytes: &[u8]) -> Result<(), DecodeError> {
    input::with(bytes, None, |input| {
        let profile = read(input)?.0.profile;
        if input.text.is_empty() || profile.tasks.is_empty() {
            let remedy = "replay it alone, or compare two profiles with `monitor diff`";
            return Err(DecodeError::Unsupported { what: "no dump of threads", remedy });
        }
        joined.extend(input.text.bytes().chain(*b"\n\n"));
        if joined.len() as u64 > MAX_PROFILE_BYTES { Err(DecodeError::TooLarge) } else { Ok(()) }
    })
}

/// The profile, and whether masking changed it.
fn read(input: &Input) -> Result<(Decoded, bool), DecodeError> {
    let format = FORMATS.iter().find(|format| (format.recognises)(input));
    let format = format.ok_or_else(|| unreadable::explain(input))?;
    let profile = (format.decode)(input)?;
    if profile.is_full() {
        return Err(DecodeError::TooIntricate);
    }
    if let Some(kind) = input.wanted.filter(|kind| *kind != profile.kind) {
        return Err(DecodeError::OtherKind { asked: kind.noun() });
    }
    if profile.is_empty() && profile.tasks.is_empty() {
        return Err(DecodeError::NoSamples { format: format.name });
    }
    if !profile.total_weight().is_finite() {
        return Err(DecodeError::damaged(format.name, "its weights are too large to add up"));
    }
    let masked = profile.masked();
    let was_masked = masked.is_some();
    let build_ids = if format.name == firefox::NAME { firefox::build_ids(input) } else { Vec::new() };
    Ok((Decoded { profile: masked.unwrap_or(profile), format: format.name, build_ids }, was_masked))
}

/// A file also holds text that no profile takes: labels, comments, and the log around a dump.
fn holds_secret(input: &Input) -> bool {
    match input.text {
        "" => pprof::strings(input.bytes).any(|text| mask(&text) != text),
        json if input.object().is_some() => mask_json(json) != json,
        text => mask(text) != text,
    }
}
