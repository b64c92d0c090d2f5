//! Says what a file is when no format reads it.

use crate::DecodeError;
use crate::input::Input;
use crate::json::Object;

const UNPACK: &str = "unpack it and give the profile inside";
const HEAP_PROFILE: &str = "record a sampling heap profile with `node --heap-prof`";
const PERF_SCRIPT: &str = "convert it with `perf script -i FILE > perf.txt` where it was recorded";

/// How a file starts, what it is then, and the remedy.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"PERFILE2", "perf's binary perf.data", PERF_SCRIPT),
    (b"2ELIFREP", "perf's binary perf.data", PERF_SCRIPT),
    (b"FLR\0", "a Java Flight Recorder file", "convert it with `jfrconv -o collapsed` from async-profiler"),
    (b"JAVA PROFILE", "a Java heap dump", "take a thread dump with `jcmd PID Thread.print -l`"),
    (b"heap profile: ", "a heap profile in the old text form", "fetch it again without `debug=1`"),
    (b"--- contention:", "a Go block profile as text", "fetch it again without `debug=1`"),
    (b"--- mutex:", "a Go mutex profile as text", "fetch it again without `debug=1`"),
    (b"go 1.", "a Go execution trace", "convert it with `go tool trace -pprof=sync FILE`"),
    (b"v8-version,", "a V8 tick log", "record with `node --cpu-prof` instead of `--prof`"),
    (b"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
    (b"\x7fELF", "a program or a core dump, not a profile", "give the file that the profiler wrote"),
    (b"PK\x03\x04", "a zip archive", UNPACK),
    (b"\x28\xb5\x2f\xfd", "packed with zstd", UNPACK),
    (b"\xfd7zXZ", "packed with xz", UNPACK),
    (b"BZh", "packed with bzip2", UNPACK),
];

fn unsupported(what: &'static str, remedy: &'static str) -> DecodeError {
    DecodeError::Unsupported { what, remedy }
}

/// The refusal of a file whose first bytes say that it is something else.
pub(crate) fn by_signature(bytes: &[u8]) -> Option<DecodeError> {
    if bytes.get(257..262) == Some(b"ustar") && bytes.get(99) == Some(&0) {
        return Some(unsupported("a tar archive", UNPACK));
    }
    let (_, what, remedy) = SIGNATURES.iter().find(|(start, ..)| bytes.starts_with(start))?;
    Some(unsupported(what, remedy))
}

pub(crate) fn explain(input: &Input) -> DecodeError {
    if let Some(error) = by_signature(input.bytes) {
        return error;
    }
    let head = input.text.trim_start().chars().take(1000).collect::<String>().to_ascii_lowercase();
    let has_tag = |tags: &[&str]| head.starts_with('<') && tags.iter().any(|tag| head.contains(tag));
    if has_tag(&["<!doctype html", "<html", "<head", "<body", "<title"]) {
        let remedy = "if a download returned a login or error page, fetch the profile again";
        return unsupported("an HTML page, not a profile", remedy);
    }
    if has_tag(&["<svg", "<!doctype svg"]) {
        return unsupported(
            "an SVG picture",
            "give the collapsed stacks that the flame graph was drawn from",
        );
    }
    match input.json() {
        Some(Ok(object)) if object.has("snapshot") => unsupported("a V8 heap snapshot", HEAP_PROFILE),
        Some(Ok(object)) if object.has("traceEvents") => {
            unsupported("a Chrome trace", "save a .cpuprofile instead, or export it from speedscope")
        }
        Some(Err(error)) if error.is_eof() => DecodeError::Cut { format: "JSON" },
        Some(Err(error)) => DecodeError::damaged("JSON", error),
        None if input.text.lines().take(20).any(Object::opens) => unsupported(
            "JSON with other lines before it",
            "remove the comments, log lines or fences around it",
        ),
        _ => DecodeError::Unknown,
    }
}
