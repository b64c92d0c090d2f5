//! `py-spy dump`.
//!
//! ```text
//! Thread 19413 (active+gil): "MainThread"
//!     render_page (shop.py:5)
//! ```

use monitor_model::{Frame, Profile, ProfileKind};

use crate::dumps::{self, Dumps};
use crate::input::Input;
use crate::{DecodeError, Format, names};

pub(crate) const NAME: &str = "py-spy-dump";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

fn recognises(input: &Input) -> bool {
    input.text.contains("Thread ")
        && input.text.lines().take(1000).any(|line| parse_header(line.trim()).is_some())
}

/// Its id, whether it runs, and its name.
fn parse_header(line: &str) -> Option<(u64, bool, Option<&str>)> {
    let (id, rest) = line.strip_prefix("Thread ")?.split_once(" (")?;
    let (state, name) = rest.split_once(')')?;
    ["active", "idle"].iter().any(|known| state.trim_end_matches("+gil") == *known).then_some(())?;
    let id = id.strip_prefix("0x").map_or_else(|| id.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
    Some((id, state.starts_with("active"), name.strip_prefix(": \"").and_then(|it| it.strip_suffix('"'))))
}

/// `name (file:line)`, or with `--native` also `name (library)`. With `--locals`, lines of `name: value` lie between.
fn parse_frame(line: &str) -> Option<Frame> {
    let (name, place) = names::split_parenthesised(line)
        .filter(|(name, _)| !name.is_empty() && !name.contains(": ") && !name.ends_with(':'))?;
    let frame =
        Frame::named(if name.starts_with("0x") { Frame::UNKNOWN.into() } else { names::function(name) });
    Some(match names::split_location(place) {
        Some((file, line)) => Frame { file: names::file(file), line, ..frame },
        None if place.ends_with(".py") => Frame { file: names::file(place), ..frame },
        None => Frame { module: names::verbatim(place), ..frame },
    })
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let (mut dumps, mut lines) =
        (Dumps::new(ProfileKind::Blocked), input.text.lines().map(str::trim).peekable());
    while let Some(line) = lines.next() {
        let Some((id, is_active, name)) = parse_header(line) else { continue };
        let mut frames = Vec::new();
        while let Some(line) =
            lines.next_if(|line| parse_header(line).is_none() && !line.starts_with("Process "))
        {
            frames.extend(parse_frame(line).map(|frame| dumps.new_frame(frame)));
        }
        dumps.add(dumps::task(id, name, if is_active { "RUNNING" } else { "WAITING" }), frames);
    }
    Ok(dumps.finish(false))
}
