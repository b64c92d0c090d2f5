//! `debug=1`: each distinct stack once, with the number of goroutines in it.
//!
//! ```text
//! goroutine profile: total 3
//! 3 @ 0x47dc0e 0x4158ee 0x4d99bc 0x4840c1
//! # labels: {"job":"mail"}
//! #    0x4d99bb    main.(*pool).wait+0x1b    /srv/app/main.go:12
//! ```

use monitor_model::{Frame, FrameId, Profile, ProfileBuilder, ProfileKind, Unit};

use super::NAME;
use crate::input::Input;
use crate::{DecodeError, names};

const TITLE: &str = " profile: total ";

pub(super) fn recognises(input: &Input) -> bool {
    input.text.contains(TITLE) && input.text.lines().any(|line| total(line).is_some())
}

fn total(line: &str) -> Option<u64> {
    let (name, total) = line.trim().split_once(TITLE)?;
    matches!(name, "goroutine" | "goroutineleak" | "threadcreate").then(|| total.parse().ok())?
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mut promised = 0u64;
    let (mut builder, mut is_cut) = (ProfileBuilder::new(ProfileKind::Tasks, Unit::Count), false);
    let (mut groups, mut last_addresses) = (Vec::<(u64, Vec<FrameId>)>::new(), 0);
    let lines = input.text.lines().map(str::trim).enumerate();
    for (index, line) in lines.skip_while(|(_, line)| total(line).is_none()) {
        let bad_line = || DecodeError::bad_line(NAME, input.text, index, "a count or a frame");
        if let Some(total) = total(line) {
            promised = promised.saturating_add(total);
        } else if let Some(frame) = line.strip_prefix('#').map(str::trim_start) {
            if !frame.starts_with("labels:") {
                match parse_frame(frame) {
                    Some(frame) => {
                        let frame = builder.frame(frame);
                        groups.last_mut().ok_or_else(bad_line)?.1.push(frame);
                    }
                    None if matches!(bad_line(), DecodeError::Cut { .. }) => is_cut = true,
                    None => return Err(bad_line()),
                }
            }
        } else if let Some((count, addresses)) = line.split_once(" @") {
            last_addresses = addresses.split_whitespace().count();
            groups.push((count.parse().map_err(|_| bad_line())?, Vec::new()));
        }
    }
    is_cut |= groups.iter().fold(0u64, |sum, (count, _)| sum.saturating_add(*count)) < promised;
    // A goroutine that has yet to start has one address and no frames, but no crowd of them is the last of a whole dump.
    is_cut |= groups.last().is_some_and(|(count, frames)| {
        frames.is_empty() && (*count > 1 || groups.len() == 1 || last_addresses != 1)
    });
    for (count, mut frames) in groups {
        frames.extend((frames.is_empty() && !is_cut).then(|| builder.frame(Frame::named(Frame::UNKNOWN))));
        let stack = builder.stack(frames.into_iter().rev());
        builder.add(stack, count as f64, count);
    }
    let mut profile = builder.finish();
    profile.caveats.extend(is_cut.then(|| crate::dumps::CUT.into()));
    if is_cut && profile.is_empty() { Err(DecodeError::Cut { format: NAME }) } else { Ok(profile) }
}

pub(super) fn parse_frame(text: &str) -> Option<Frame> {
    let Some((_, symbol)) = text.strip_prefix("0x")?.split_once(char::is_whitespace) else {
        return Some(Frame::named(Frame::UNKNOWN));
    };
    let (name, rest) = symbol.split_once("+0x")?;
    let (_, location) = rest.split_once(char::is_whitespace)?;
    let (file, line) = names::split_location(location.trim())?;
    Some(Frame { file: names::file(file), line, ..Frame::named(names::function(name.trim())) })
}
