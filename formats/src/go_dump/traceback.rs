//! `debug=2`, and what a panic or SIGQUIT prints: every goroutine, amid any other output.
//!
//! ```text
//! goroutine 7 [chan receive, 5 minutes]:
//! main.(*pool).wait(0xc000012345, 0x2)
//!     /srv/app/main.go:12 +0x1c
//! created by main.main in goroutine 1
//!     /srv/app/main.go:17 +0x5e
//! ```

use foldhash::{HashMap, HashSet};
use monitor_model::{Frame, FrameId, Profile, ProfileBuilder, ProfileKind, Task, Unit};

use super::NAME;
use crate::input::Input;
use crate::{DecodeError, names};

pub(super) fn recognises(input: &Input) -> bool {
    input.text.contains("goroutine ") && input.text.lines().any(|line| parse_header(line.trim()).is_some())
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mut builder = ProfileBuilder::new(ProfileKind::Tasks, Unit::Count);
    let mut known = HashMap::default();
    let mut tasks = Vec::new();
    let mut ids = HashSet::default();
    let mut lines = input.text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next() {
        let Some((id, state)) = parse_header(line) else { continue };
        let mut frames: Vec<FrameId> = Vec::new();
        let mut last_line = line;
        while let Some(call) = lines.next_if(|line| !ends_stack(line)) {
            last_line = call;
            if let Some(name) = parse_call(call)
                && let Some((file, line)) = lines.peek().copied().and_then(parse_location)
            {
                let frame = || Frame { file: names::file(file), line, ..Frame::named(names::function(name)) };
                frames.push(*known.entry((name, file, line)).or_insert_with(|| builder.frame(frame())));
                last_line = lines.next().unwrap_or(call);
            }
        }
        if lines.peek().is_none() && is_cut(last_line, input.text.ends_with('\n')) {
            return Err(DecodeError::Cut { format: NAME });
        }
        if frames.is_empty() {
            frames.push(builder.frame(Frame::named(Frame::UNKNOWN)));
        }
        let stack = builder.stack(frames.into_iter().rev());
        builder.add(stack, 1.0, 1);
        tasks.push(Task { id, name: None, stack, state: state.to_owned(), waits_for: None, held_by: None });
    }
    // Where dumps follow each other, a goroutine's latest state stands.
    tasks.reverse();
    tasks.retain(|task| ids.insert(task.id));
    tasks.reverse();
    let mut profile = builder.finish();
    profile.tasks = tasks;
    Ok(profile)
}

/// The id and state of `goroutine 1 gp=0xc0 m=nil [sleep, 2 minutes, locked to thread]:`.
fn parse_header(line: &str) -> Option<(u64, &str)> {
    let (id, rest) = line.strip_prefix("goroutine ")?.strip_suffix(':')?.split_once(' ')?;
    let (state, _) = rest.split_once('[')?.1.split_once([',', ']'])?;
    Some((id.parse().ok()?, state.split(" labels:").next()?))
}

/// The stacks of ancestors and of the scheduler are not the goroutine's.
fn ends_stack(line: &str) -> bool {
    parse_header(line).is_some() || line.starts_with("[originating from") || line == "runtime stack:"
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
