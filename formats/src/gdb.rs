//! gdb's `thread apply all bt`, of a process or a core, and `pstack`.
//!
//! ```text
//! Thread 2 (Thread 0x7fa1f84826c0 (LWP 20012) "writer"):
//! #0  futex_wait (private=0, futex_word=0x55d0214150e0 <a>) at ../sysdeps/nptl/futex-internal.h:146
//! #1  0x00007fa1f8512482 in pthread_mutex_lock () from /lib/libc.so.6
//! ```

use monitor_model::{Frame, Profile, ProfileKind, Task};

use crate::dumps::{self, Dumps};
use crate::input::Input;
use crate::{DecodeError, Format, names};

pub(crate) const NAME: &str = "gdb-backtrace";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

const FATAL_SIGNALS: &[&str] = &["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL", "SIGFPE", "SIGSYS"];
/// With its debug symbols installed, glibc shows only as these paths.
const GLIBC: &str = "../sysdeps/ ../nptl/ ./nptl/ ../csu/ ./csu/ ./malloc/ ./stdlib/ ./libio/ ./stdio-common/ ./posix/ \
    ./assert/ ./debug/ ./io/ ./misc/ ./signal/ ./string/ ./time/ ./elf/ ./rt/";
/// Parts of the names of the functions in which a thread sleeps.
const SLEEPING: &str = "futex poll select sleep accept wait recv read syscall pause sigsuspend connect";
const LOCKING: &str = "pthread_mutex_lock pthread_rwlock_rdlock pthread_rwlock_wrlock lock_contended read_contended write_contended";
const DEEPEST_STACK: usize = 100_000;

fn recognises(input: &Input) -> bool {
    let is_first = |line: &str| {
        line.starts_with("#0 ")
            && parse_frame(line)
                .is_some_and(|it| it.file.is_some() || it.module.is_some() || line.contains(" in "))
    };
    input.text.contains("#0 ") && input.text.lines().map(str::trim).any(is_first)
}

/// The number that gdb gave a thread, the kernel's id, and its name.
fn parse_header(line: &str) -> Option<(&str, u64, Option<&str>)> {
    let (number, rest) = line.strip_prefix("Thread ")?.strip_suffix("):")?.split_once(" (")?;
    let id = ["LWP ", "process "]
        .iter()
        .find_map(|mark| rest.split_once(mark)?.1.split([')', ' ']).next()?.parse().ok());
    let name = rest.split_once('"').and_then(|(_, name)| name.strip_suffix('"'));
    Some((number, id.or(number.parse().ok())?, name))
}

fn parse_frame(line: &str) -> Option<Frame> {
    let (number, rest) = line.strip_prefix('#')?.split_once(' ')?;
    let rest = names::is_decimal(number).then(|| rest.trim_start())?;
    if rest.starts_with("<signal handler called>") {
        return Some(Frame::named("(signal)"));
    }
    let rest = rest
        .split_once(" in ")
        .filter(|(address, _)| address.strip_prefix("0x").is_some_and(names::is_hex))
        .map_or(rest, |(_, rest)| rest);
    let (name, rest) = rest.split_once(" (").filter(|(name, _)| !name.is_empty())?;
    // Without debug information, a C++ name has its parameters.
    let name = name.strip_suffix(" const").unwrap_or(name);
    let name = name
        .match_indices('(')
        .find(|(at, _)| {
            *at > 0
                && name.ends_with(')')
                && !name[..*at].ends_with("operator")
                && !name[*at..].starts_with("(anonymous")
        })
        .map_or(name, |(at, _)| &name[..at]);
    let mut frame = Frame::named(if name == "??" { Frame::UNKNOWN.into() } else { names::function(name) });
    match (
        rest.rsplit_once(") at ").and_then(|(_, place)| names::split_location(place)),
        rest.rsplit_once(") from "),
    ) {
        (Some((file, line)), _) => {
            let is_glibc = GLIBC.split_ascii_whitespace().any(|start| file.starts_with(start));
            (frame.file, frame.line, frame.module) =
                (names::file(file), line, is_glibc.then(|| "libc.so.6".into()));
        }
        (None, Some((_, module))) => frame.module = names::verbatim(module),
        (None, None) => {}
    }
    Some(frame)
}

fn state_of(frames: &[Frame]) -> &'static str {
    let has =
        |list: &str, frame: &Frame| list.split_ascii_whitespace().any(|part| frame.function.contains(part));
    let is_librarys = |frame: &&Frame| frame.module.is_some() || frame.file.is_none();
    match frames.first().filter(is_librarys) {
        Some(first) if has(SLEEPING, first) || has(LOCKING, first) || &*first.function == Frame::UNKNOWN => {
            if frames.iter().take(8).any(|frame| has(LOCKING, frame)) {
                Task::BLOCKED
            } else {
                Task::PARKED
            }
        }
        _ => "RUNNING",
    }
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let (mut dumps, mut lines) =
        (Dumps::new(ProfileKind::Blocked), input.text.lines().map(str::trim).peekable());
    // The signal that ended it, and the number of the thread that got that.
    let (mut fatal, mut current, mut header) = (None, "1", None);
    let has_headers = input.text.lines().any(|line| parse_header(line.trim()).is_some());
    while let Some(line) = lines.next() {
        if let Some((who, signal)) =
            line.split_once(" received signal ").or_else(|| line.split_once(" terminated with signal "))
        {
            fatal = FATAL_SIGNALS
                .iter()
                .any(|name| signal.starts_with(name))
                .then(|| signal.trim_end_matches('.'));
            current = who.strip_prefix("Thread ").and_then(|rest| rest.split(' ').next()).unwrap_or(current);
        }
        current = line
            .strip_prefix("[Current thread is ")
            .and_then(|rest| rest.split(' ').next())
            .unwrap_or(current);
        header = parse_header(line).or(header);
        // On opening a core, gdb shows the innermost frame alone.
        let Some((number, id, name)) = line
            .starts_with("#0 ")
            .then(|| header.take().or((!has_headers).then_some((current, 1, None))))
            .flatten()
        else {
            continue;
        };
        let (mut frames, mut text) = (Vec::new(), line.to_owned());
        loop {
            let next =
                lines.next_if(|it| !it.is_empty() && !it.starts_with("#0 ") && parse_header(it).is_none());
            // A narrow terminal breaks a frame's line before an argument or its place.
            let is_whole = text.contains(") at ") || text.contains(") from ");
            if let Some(more) = next.filter(|it| {
                !it.starts_with('#')
                    && !is_whole
                    && text.len() < 1 << 16
                    && (!text.ends_with(')') || it.starts_with("at ") || it.starts_with("from "))
            }) {
                text.extend([" ", more]);
            } else if next.is_none_or(|it| it.starts_with('#')) {
                frames.extend(parse_frame(&text).filter(|_| frames.len() < DEEPEST_STACK));
                let Some(next) = next else { break };
                next.clone_into(&mut text);
            }
        }
        let is_last = lines.peek().is_none();
        if let Some(signal) =
            fatal.filter(|_| number == current && (has_headers || frames.len() > 1 || is_last))
        {
            // A handler only reports it.
            let first =
                frames.iter().rposition(|it| &*it.function == "(signal)").map_or(0, |handler| handler + 1);
            return Ok(dumps::crash(id, signal, frames.split_off(first)));
        }
        let task = dumps::task(id, name, state_of(&frames));
        let frames = frames.into_iter().map(|frame| dumps.new_frame(frame)).collect();
        dumps.add(task, frames);
    }
    Ok(dumps.finish(false))
}
