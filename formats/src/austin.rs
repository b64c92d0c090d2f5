//! Austin's samples. They look like collapsed stacks, but begin with a process and a thread, and weigh microseconds.
//!
//! ```text
//! # mode: wall
//! P7;T0:7;/srv/app.py:<module>:30;/srv/app.py:price:12 10000
//! P7;T7f3a;<module> (/srv/app.py);L30;price (/srv/app.py);L12 10000
//! ```

use foldhash::HashMap;
use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};

use crate::input::Input;
use crate::{DecodeError, Format, names};

const NAME: &str = "austin";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

/// A sample's frames, and its numbers.
fn split(line: &str) -> Option<(&str, &str)> {
    let (stack, numbers) = line.rsplit_once(' ')?;
    let (process, rest) = stack.strip_prefix('P')?.split_once(";T")?;
    let (thread, frames) = rest.split_once(';').unwrap_or((rest, ""));
    (names::is_decimal(process) && thread.split(':').all(names::is_hex)).then_some((frames, numbers))
}

fn samples(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.lines().map(str::trim).enumerate().filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn recognises(input: &Input) -> bool {
    samples(input.text).take(3).any(|(_, line)| split(line).is_some())
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mode = input.text.lines().take(20).find_map(|line| line.trim().strip_prefix("# mode: "));
    let (kind, unit, scale) = match mode {
        Some("memory") => (ProfileKind::Heap, Unit::Bytes, 1.0),
        Some("cpu" | "full") => (ProfileKind::Cpu, Unit::Nanoseconds, 1e3),
        _ => (ProfileKind::Wall, Unit::Nanoseconds, 1e3),
    };
    let (mut builder, mut known) = (ProfileBuilder::new(kind, unit), HashMap::default());
    for (index, line) in samples(input.text) {
        let bad_line = || DecodeError::bad_line(NAME, input.text, index, "a sample");
        let (frames, numbers) = split(line).ok_or_else(bad_line)?;
        // In full mode: the time, whether it was idle, and the memory.
        let mut numbers = numbers.split(',');
        let weight: f64 = numbers.next().and_then(|it| it.parse().ok()).ok_or_else(bad_line)?;
        let (mut labels, mut stack) =
            (frames.split(';').filter(|it| !it.is_empty()).peekable(), NodeId::ROOT);
        while let Some(label) = labels.next() {
            let line = labels.next_if(|next| next.strip_prefix('L').is_some_and(names::is_decimal));
            let frame =
                *known.entry((label, line)).or_insert_with(|| builder.frame(parse_frame(label, line)));
            stack = builder.child(stack, frame);
            if builder.is_full() || known.len() > Profile::MOST_FRAMES {
                return Err(DecodeError::TooIntricate);
            }
        }
        builder.add(stack, if numbers.next() == Some("1") { 0.0 } else { weight * scale }, 1);
    }
    Ok(builder.finish())
}

fn parse_frame(label: &str, line: Option<&str>) -> Frame {
    let old = || Some((names::split_parenthesised(label)?, names::line(line?[1..].parse().ok()?)));
    let new = || {
        names::split_location(label)
            .and_then(|(rest, line)| rest.rsplit_once(':').map(|(file, name)| ((name, file), line)))
    };
    match old().or_else(new) {
        Some(((name, file), line)) => {
            Frame { file: names::file(file), line, ..Frame::named(names::function(name)) }
        }
        // `:GC:` and `:INVALID:`.
        None if label == ":GC:" => Frame::named("(garbage collector)"),
        None => Frame::named(Frame::UNKNOWN),
    }
}
