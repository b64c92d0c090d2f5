//! Go's heap, block and mutex profiles with `debug=1`.
//!
//! ```text
//! heap profile: 9: 9437184 [12: 12582912] @ heap/1048576
//! 9: 9437184 [12: 12582912] @ 0x401011 0x402021
//! #    0x401010    main.cachePage+0x30    /srv/shop/cache.go:12
//!
//! --- mutex:
//! cycles/second=2599999000
//! 5199998 3 @ 0x401011 0x402021
//! ```

use monitor_model::{Profile, ProfileBuilder, ProfileKind, Unit};

use super::grouped::parse_frame;
use crate::DecodeError;
use crate::input::Input;

pub(super) const NAME: &str = "go-text-profile";

fn title(line: &str) -> Option<ProfileKind> {
    let is_heap = line.starts_with("heap profile: ") && line.contains("@ heap/");
    is_heap
        .then_some(ProfileKind::Heap)
        .or(["--- contention:", "--- mutex:"].contains(&line).then_some(ProfileKind::Blocked))
}

pub(super) fn recognises(input: &Input) -> bool {
    input.text.lines().take(50).any(|line| title(line.trim()).is_some())
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mut lines = input
        .text
        .lines()
        .map(str::trim)
        .enumerate()
        .skip_while(|(_, line)| title(line).is_none())
        .peekable();
    let (kind, first) =
        lines.next().and_then(|(_, line)| Some((title(line)?, line))).ok_or(DecodeError::Unknown)?;
    // The title has twice the bytes between two samples.
    let gap = first.rsplit('/').next().and_then(|it| it.parse::<f64>().ok()).unwrap_or(0.0) / 2.0;
    let mut builder =
        ProfileBuilder::new(kind, if kind == ProfileKind::Heap { Unit::Bytes } else { Unit::Nanoseconds });
    let (mut cycles, mut is_cut) = (1e9, false);
    while let Some((index, line)) = lines.next().filter(|(_, line)| *line != "# runtime.MemStats") {
        cycles = line.strip_prefix("cycles/second=").and_then(|it| it.parse().ok()).unwrap_or(cycles);
        let Some((counts, _)) = line.split_once(" @") else { continue };
        let mut numbers =
            counts.split([':', ' ']).filter(|it| !it.is_empty()).map(|it| it.parse::<f64>().ok());
        let (first, second) = numbers
            .next()
            .flatten()
            .zip(numbers.next().flatten())
            .ok_or_else(|| DecodeError::bad_line(NAME, input.text, index, "two counts"))?;
        let mut frames = Vec::new();
        while let Some((_, frame)) = lines.next_if(|(_, line)| line.starts_with('#')) {
            let frame = parse_frame(frame[1..].trim_start());
            is_cut = frame.is_none();
            frames.extend(frame.map(|frame| builder.frame(frame)));
        }
        let stack = builder.stack(frames.into_iter().rev());
        match kind {
            // What was sampled, over the chance of sampling an object of that size.
            ProfileKind::Heap if gap > 1.0 => {
                builder.add(stack, second / -(-second / first / gap).exp_m1(), first as u64)
            }
            ProfileKind::Heap => builder.add(stack, second, first as u64),
            _ => builder.add(stack, first * 1e9 / cycles, second as u64),
        }
    }
    let mut profile = builder.finish();
    profile.caveats.extend(is_cut.then(|| crate::dumps::CUT.into()));
    Ok(profile)
}
