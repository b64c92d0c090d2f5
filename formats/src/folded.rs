//! Collapsed stacks: a line for each stack, outermost frame first, and then its weight.
//!
//! ```text
//! <module> (app.py:25);work (app.py:8) 421
//! <main> - app.rb:3;block in work - app.rb:9 12
//! java/lang/Thread.run_[j];write;vfs_write_[k] 2.5
//! ```

use std::fmt::Write;

use foldhash::HashMap;
use monitor_model::{Frame, NodeId, Profile, ProfileBuilder, ProfileKind, Unit, printable};

use crate::input::Input;
use crate::json::Object;
use crate::{DecodeError, Format, names};

const NAME: &str = "folded";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

/// `profile` as collapsed stacks. The format has no place for its kind, unit, duration or tasks.
pub fn encode(profile: &Profile) -> Vec<u8> {
    let labels: Vec<String> = profile.frames().iter().map(label).collect();
    let mut text = String::new();
    for (stack, weight) in profile.stacks() {
        let mut frames: Vec<&str> = profile.frames_of(stack).map(|frame| &*labels[frame.index()]).collect();
        frames.reverse();
        _ = writeln!(text, "{} {weight}", frames.join(";"));
    }
    text.into_bytes()
}

/// The format has no escapes, so whatever would end a frame or a line is replaced.
fn label(frame: &Frame) -> String {
    let name = frame.function.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let name = if name.is_empty() { Frame::ANONYMOUS } else { name };
    let label = match &frame.file {
        Some(file) => format!("{name} ({file}:{})", frame.line.unwrap_or(0)),
        None => name.to_owned(),
    };
    let label = printable(&label).replace(';', ":");
    let misleads = label.split_whitespace().next() == Some("#") || Object::opens(&label);
    if misleads { format!("_{label}") } else { label }
}

/// Lines with their indexes, less blank ones and comments. `#secret;run 3` is a JavaScript stack.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_comment =
        |line: &str| line.starts_with("# ") || line.starts_with('#') && split_weight(line).is_none();
    text.lines().map(str::trim).enumerate().filter(move |(_, line)| !line.is_empty() && !is_comment(line))
}

fn split_weight(line: &str) -> Option<(&str, f64)> {
    let (stack, weight) = line.rsplit_once([' ', '\t'])?;
    let weight = weight.starts_with(|c: char| c.is_ascii_digit()).then(|| weight.parse::<f64>().ok())??;
    weight.is_finite().then_some((stack.trim_end(), weight))
}

/// A majority is enough, so that a stray line is reported by its number.
fn recognises(input: &Input) -> bool {
    let (mut stacks, mut others, mut nested) = (0, 0, false);
    for (_, line) in lines(input.text).take(50) {
        match split_weight(line) {
            Some((stack, _)) => (stacks, nested) = (stacks + 1, nested || stack.contains(';')),
            None => others += 1,
        }
    }
    !Object::opens(input.text) && stacks > 0 && (others == 0 || nested && stacks >= others)
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    // A differential file has the weights before and after on every line. The later one is read.
    let differential = lines(input.text)
        .all(|(_, line)| split_weight(line).is_some_and(|(stack, _)| split_weight(stack).is_some()));
    let mut builder = ProfileBuilder::new(ProfileKind::Cpu, Unit::Count);
    let mut known = HashMap::default();
    for (index, line) in lines(input.text) {
        let (stack, weight) = match split_weight(line) {
            Some((stack, weight)) if differential => {
                (split_weight(stack).map_or(stack, |(stack, _)| stack), weight)
            }
            Some(split) => split,
            // py-spy writes the samples that had no stack as a bare count.
            None if names::is_decimal(line) => continue,
            None => return Err(DecodeError::bad_line(NAME, input.text, index, "a stack and its weight")),
        };
        let mut node = NodeId::ROOT;
        for label in stack.trim_end_matches(';').split(';') {
            let frame = *known.entry(label).or_insert_with(|| builder.frame(parse_frame(label)));
            node = builder.child(node, frame);
            if builder.is_full() || known.len() > Profile::MOST_FRAMES {
                return Err(DecodeError::TooIntricate);
            }
        }
        builder.add(node, weight, (weight.round() as u64).max(1));
    }
    Ok(crate::not_code::removed_from(builder.finish()))
}

fn parse_frame(label: &str) -> Frame {
    let (label, annotation) = match label.trim().rsplit_once("_[") {
        Some((label, annotation @ ("k]" | "w]" | "i]" | "j]" | "0]" | "1]"))) => (label, annotation),
        _ => (label.trim(), ""),
    };
    let (name, file, line) =
        python_location(label).or_else(|| ruby_location(label)).unwrap_or((label, "", None));
    // DTrace writes libc.so.1`write+0x14.
    let (module, name) = match name.split_once('`') {
        Some((module, name)) if !module.is_empty() && !module.contains(' ') && !name.contains('`') => {
            (module, name)
        }
        _ => (if annotation == "k]" { "[kernel.kallsyms]" } else { "" }, name),
    };
    Frame {
        function: names::function(names::without_offset(name)),
        file: names::file(file),
        line,
        declared_line: None,
        module: names::verbatim(module),
    }
}

/// `name (file:line)` or `name (file.py)`. Both the name and the file can hold parentheses.
fn python_location(label: &str) -> Option<(&str, &str, Option<u32>)> {
    let (name, location) = names::split_parenthesised(label)?;
    let (file, line) = names::split_location(location).or_else(|| {
        [".py", ".pyx"].iter().any(|extension| location.ends_with(extension)).then_some((location, None))
    })?;
    Some((name, file, line))
}

/// `name - file:line`, or `name [c function] - (unknown)`.
fn ruby_location(label: &str) -> Option<(&str, &str, Option<u32>)> {
    let (name, location) = label.split_once(" - ")?;
    if location.starts_with("(unknown)") {
        return Some((name, "", None));
    }
    let (file, line) =
        names::split_location(location).or(location.ends_with(".rb").then_some((location, None)))?;
    Some((name, file, line))
}
