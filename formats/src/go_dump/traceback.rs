//! `debug=2`, and what a panic or SIGQUIT prints: every goroutine, amid any other output.
//!
//! ```text
//! goroutine 7 [chan receive, 5 minutes]:
//! main.(*pool).wait(0xc000012345, 0x2)
//!     /srv/app/main.go:12 +0x1c
//! created by main.main in goroutine 1
//!     /srv/app/main.go:17 +0x5e
//! ```

use monitor_model::{Frame, Profile, ProfileKind};

use crate::dumps::{self, Dumps};
use crate::input::Input;
use crate::{DecodeError, names};

/// How a line begins that says why a program ended. SIGQUIT only asks for a dump.
const CRASHES: &[&str] =
    &["panic: ", "fatal error: ", "SIGSEGV: ", "SIGABRT: ", "SIGBUS: ", "SIGILL: ", "SIGFPE: ", "SIGTRAP: "];
const DEEPEST_CRASH: usize = 10_000;

pub(super) fn recognises(input: &Input) -> bool {
    input.text.contains("goroutine ") && input.text.lines().any(|line| parse_header(line.trim()).is_some())
}

/// A call, and the line that says where it is.
type Call<'a> = (&'a str, &'a str);

fn frame_of((name, location): Call) -> Frame {
    let (file, line) = parse_location(location).unwrap_or_default();
    Frame { file: names::file(file), line, ..Frame::named(names::function(name)) }
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let (mut dumps, mut is_cut_short, mut cause) = (Dumps::new(ProfileKind::Tasks), false, None);
    let mut lines = input.text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let Some((id, state)) = parse_header(line) else {
            cause = cause.or(cause_in(line)).filter(|_| !line.starts_with("SIGQUIT: "));
            continue;
        };
        let (mut calls, mut last_line) = (Vec::new(), line);
        while let Some(call) = lines.next_if(|line| !ends_stack(line)) {
            last_line = call;
            if let Some(name) = parse_call(call)
                && let Some(location) = lines.next_if(|line| parse_location(line).is_some())
            {
                calls.push((name, location.split(" +0x").next().unwrap_or(location)));
                last_line = location;
            }
        }
        // The first goroutine after the cause is the one that met it. 0 is the scheduler's stack.
        let has_panicked = state == "running" && calls.iter().any(|(name, _)| *name == "panic");
        if let Some(what) =
            cause.or(has_panicked.then_some("a panic")).filter(|_| id > 0 && !calls.is_empty())
        {
            // What is called after a panic only reports it.
            let first = calls.iter().rposition(|(name, _)| *name == "panic").map_or(0, |panic| panic + 1);
            let own = calls[first..].iter().filter(|(name, _)| !name.starts_with(Frame::STARTED_BY));
            return Ok(dumps::crash(id, what, own.copied().take(DEEPEST_CRASH).map(frame_of).collect()));
        }
        is_cut_short = lines.peek().is_none() && is_cut(last_line, input.text.ends_with('\n'));
        if is_cut_short {
            break;
        }
        let mut frames: Vec<_> = calls.into_iter().map(|call| dumps.frame(call, || frame_of(call))).collect();
        frames.extend(frames.is_empty().then(|| dumps.new_frame(Frame::named(Frame::UNKNOWN))));
        dumps.add(dumps::task(id, None, state), frames);
    }
    Some(dumps.finish(is_cut_short))
        .filter(|it| !it.is_empty())
        .ok_or(DecodeError::Cut { format: super::NAME })
}

/// What a line says has gone wrong. A server that recovers writes it after its own words and the client's address.
fn cause_in(line: &str) -> Option<&str> {
    let served = || Some(line.split_once("panic serving ")?.1.split_once(": ")?.1);
    CRASHES.iter().any(|start| line.starts_with(start)).then_some(line).or_else(served)
}

/// The id and state of `goroutine 1 gp=0xc0 m=nil [sleep, 2 minutes, locked to thread]:`.
fn parse_header(line: &str) -> Option<(u64, &str)> {
    let (id, rest) = line.strip_prefix("goroutine ")?.strip_suffix(':')?.split_once(' ')?;
    let (state, _) = rest.split_once('[')?.1.split_once([',', ']'])?;
    Some((id.parse().ok()?, state.split(" labels:").next()?))
}

/// The stacks of ancestors and of the scheduler are not the goroutine's.
fn ends_stack(line: &str) -> bool {
    parse_header(line).is_some()
        || line.starts_with("[originating from")
        || line == "runtime stack:"
        || cause_in(line).is_some()
}

/// The function of a call or of a `created by` line, which keeps those words.
fn parse_call(line: &str) -> Option<&str> {
    if line.starts_with(Frame::STARTED_BY) {
        return line.split(" in goroutine ").next();
    }
    Some(line.strip_suffix(')')?.rsplit_once('(')?.0).filter(|name| !name.is_empty() && !name.ends_with(' '))
}

fn parse_location(line: &str) -> Option<(&str, Option<u32>)> {
    let suffix = [" +0x", " fp=0x", " pc=0x"].iter().filter_map(|suffix| line.find(suffix)).min();
    names::split_location(&line[..suffix.unwrap_or(line.len())])
}

/// A dump has no end mark, but it never stops at a header, a call or half a line.
fn is_cut(last_line: &str, terminated: bool) -> bool {
    let awaits_more = parse_header(last_line).is_some() || parse_call(last_line).is_some();
    let half_written = !last_line.contains(" +0x")
        && (last_line.starts_with("goroutine")
            || last_line.contains(['(', '/'])
            || last_line.contains('.') && !last_line.contains(' '));
    awaits_more || !terminated && half_written
}
