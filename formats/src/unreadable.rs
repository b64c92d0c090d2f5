//! Says what a file is when no format reads it.

use crate::DecodeError;
use crate::input::Input;
use crate::json::Object;

const UNPACK: &str = "unpack it and give the profile inside";
const HEAP_PROFILE: &str = "record a sampling heap profile with `node --heap-prof`";
const PPROF: &str = "convert it with `pprof -proto PROGRAM FILE > profile.pb.gz`";
const STACKPROF: &str =
    "convert it with `stackprof --stackcollapse FILE > stacks.txt`, which needs `raw: true`";
const OTLP: &str =
    "export it from your backend as pprof, as `profilecli query profile --output pprof=FILE` does";
const PERF_SCRIPT: &str = "convert it with `perf script -i FILE > perf.txt` where it was recorded";

/// How a file starts, what it is then, and the remedy.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"PERFILE2", "perf's binary perf.data", PERF_SCRIPT),
    (b"2ELIFREP", "perf's binary perf.data", PERF_SCRIPT),
    (b"JAVA PROFILE", "a Java heap dump", "take a thread dump with `jcmd PID Thread.print -l`"),
    (b"heap profile: ", "a gperftools heap profile", PPROF),
    (
        b"heap_v2/",
        "a jemalloc heap profile",
        "convert it with `jeprof --collapsed PROGRAM FILE > stacks.txt`",
    ),
    (b"\0\0\0\0\0\0\0\0\x03\0\0\0\0\0\0\0\0", "a gperftools CPU profile", PPROF),
    (b"\0\0\0\0\x03\0\0\0\0\0\0\0", "a gperftools CPU profile", PPROF),
    (b"\x04\x08{", "a stackprof dump", STACKPROF),
    (b"rbspy0", "rbspy's raw data", "convert it with `rbspy report -f speedscope -i FILE -o profile.json`"),
    (b"MOJ", "Austin's binary MOJO", "convert it with `mojo2austin FILE profile.txt`"),
    (b"Nettrace", "a .NET nettrace", "convert it with `dotnet-trace convert --format speedscope FILE`"),
    (b"memray\0", "a Memray capture", "view it with `memray flamegraph FILE`"),
    (b"gmon", "gprof's gmon.out", "read it with `gprof PROGRAM FILE`, or record with `perf record -g`"),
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
    if input.text.is_empty() && crate::pprof::is_otlp(input.bytes) {
        return unsupported("OpenTelemetry's OTLP", OTLP);
    }
    if let [1..0x80, 0, 1..0x80, 0, 1..0x80, 0, ..] | [0, 1..0x80, 0, 1..0x80, 0, 1..0x80, ..] = input.bytes {
        return unsupported("probably UTF-16 with no byte order mark", "save it as UTF-8");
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
    let starts_a_line = |start: &str| head.lines().any(|line| line.starts_with(start));
    if starts_a_line("# callgrind format") || starts_a_line("events: ") {
        return unsupported(
            "a callgrind or cachegrind profile",
            "open it with `npx speedscope FILE`, and export it from there",
        );
    }
    if starts_a_line("time_unit: ") {
        return unsupported("a massif profile", "read it with `ms_print FILE`");
    }
    if head.contains("a fatal error has been detected by the java runtime") {
        return unsupported("a JVM's error log", "read its `Problematic frame`, which is where it crashed");
    }
    match input.json() {
        Some(Ok(object)) if object.has("snapshot") => unsupported("a V8 heap snapshot", HEAP_PROFILE),
        Some(Ok(object)) if object.has("frames") && object.has("missed_samples") => {
            unsupported("a stackprof profile", STACKPROF)
        }
        Some(Ok(object)) if object.has("resourceProfiles") => unsupported("OpenTelemetry's OTLP", OTLP),
        Some(Ok(object)) if object.has("frame_records") => unsupported(
            "a pyinstrument session",
            "convert it with `pyinstrument --load FILE -r speedscope -o profile.json`",
        ),
        Some(Ok(object)) if object.has("meta") && object.has("threads") => {
            unsupported("a Gecko profile", "open it at profiler.firefox.com, and download it from there")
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
