//! Reads the profiles of a file, one per thread as a rule, into one.
//!
//! ```text
//! {"type":"sampled","unit":"seconds","samples":[[0,1],[0]],"weights":[0.01,0.01]}
//! {"type":"evented","unit":"seconds","events":[{"type":"O","at":0,"frame":0},{"type":"C","at":2,"frame":0}]}
//! ```

use std::time::Duration;

use foldhash::HashMap;
use monitor_model::{Frame, FrameId, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
use serde::Deserialize;

use super::{Extras, NAME, Shared, SharedFrame};
use crate::input::Input;
use crate::json::{Object, lenient_number};
use crate::{DecodeError, names, units};

const MOST_REORDERED: usize = 256;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Recording {
    unit: String,
    #[serde(deserialize_with = "lenient_number")]
    start_value: f64,
    #[serde(deserialize_with = "lenient_number")]
    end_value: f64,
    samples: Vec<Vec<u32>>,
    weights: Vec<f64>,
    events: Vec<Event>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    edge: Edge,
    #[serde(deserialize_with = "lenient_number")]
    at: f64,
    frame: u32,
}

#[derive(Deserialize)]
enum Edge {
    #[serde(rename = "O")]
    Open,
    #[serde(rename = "C")]
    Close,
}

#[derive(Default, Deserialize)]
struct Versioned {
    version: u32,
}

pub(super) fn recognises(input: &Input) -> bool {
    input.object().is_some_and(|object| object.has("profiles") && object.has("shared"))
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let object = input.object().ok_or(DecodeError::Unknown)?;
    let Versioned { version } = object.get("monitor", NAME)?;
    if version > Extras::VERSION {
        return Err(DecodeError::Newer { version });
    }
    let extras: Option<Extras> = object.get("monitor", NAME)?;
    let mut recordings: Vec<Recording> = object.get("profiles", NAME)?;
    recordings.retain(|recording| !recording.samples.is_empty() || !recording.events.is_empty());
    let first = recordings.first().ok_or(DecodeError::NoSamples { format: NAME })?;
    let (unit, _) = units::parse(&first.unit);
    let kind = match (&extras, unit) {
        (Some(extras), _) => extras.kind,
        (None, Unit::Bytes) => ProfileKind::Heap,
        (None, Unit::Nanoseconds) if !first.events.is_empty() => ProfileKind::Wall,
        (None, _) => ProfileKind::Cpu,
    };

    let mut builder = ProfileBuilder::new(kind, unit);
    let frames = frames(object, &mut builder)?;
    let mut reader = Reader { builder, frames };
    let mut duration = None;
    for recording in &mut recordings {
        // Older versions of dotnet-trace write them out of order.
        recording.events.sort_by(|a, b| a.at.total_cmp(&b.at));
        let (its_unit, scale) = units::parse(&recording.unit);
        // Weights in different units cannot be added.
        if its_unit != unit {
            continue;
        }
        reader.add_samples(recording, unit, scale)?;
        reader.add_events(&recording.events, scale)?;
        // A sampled recording's end is only the sum of its weights.
        if unit == Unit::Nanoseconds && !recording.events.is_empty() {
            let seconds = (recording.end_value - recording.start_value) * scale / 1e9;
            duration = duration.max(Duration::try_from_secs_f64(seconds).ok().filter(|span| !span.is_zero()));
        }
    }
    if let Some(extras) = &extras {
        reader.builder.set_samples(extras.samples);
        duration = extras.duration;
    }
    let mut profile = reader.builder.finish();
    profile.duration = duration;
    Ok(if extras.is_some() { profile } else { crate::not_code::removed_from(profile) })
}

fn frames(object: &Object, builder: &mut ProfileBuilder) -> Result<Vec<FrameId>, DecodeError> {
    let Shared { frames } = object.get("shared", NAME)?;
    let executing = lines_are_executing(&object.get::<String>("exporter", NAME)?, &frames);
    let ids = frames.iter().map(|frame| {
        let line = frame.line.and_then(names::line);
        builder.frame(Frame {
            function: names::function(frame.name.as_deref().unwrap_or_default()),
            file: frame.file.as_deref().and_then(names::file),
            line: line.filter(|_| executing),
            declared_line: if executing { frame.declared_line } else { line },
            module: frame.module.as_deref().and_then(names::verbatim),
        })
    });
    Ok(ids.collect())
}

/// The format leaves open whether `line` was executing or declares the function. It was executing
/// if the exporter is known for that, or if one function has two lines.
fn lines_are_executing(exporter: &str, frames: &[SharedFrame]) -> bool {
    let mut lines = HashMap::default();
    ["monitor", "py-spy", "rbspy"].iter().any(|known| exporter.starts_with(known))
        || !exporter.starts_with("pyinstrument")
            && !exporter.starts_with("speedscope")
            && frames
                .iter()
                .any(|frame| *lines.entry((&frame.name, &frame.file)).or_insert(frame.line) != frame.line)
}

struct Reader {
    builder: ProfileBuilder,
    frames: Vec<FrameId>,
}

impl Reader {
    fn callee(&mut self, caller: NodeId, index: u32) -> Result<NodeId, DecodeError> {
        match self.frames.get(index as usize) {
            Some(frame) => Ok(self.builder.child(caller, *frame)),
            None => Err(DecodeError::damaged(NAME, format_args!("frame {index} is missing"))),
        }
    }

    fn add_samples(&mut self, recording: &Recording, unit: Unit, scale: f64) -> Result<(), DecodeError> {
        if recording.samples.len() != recording.weights.len() {
            return Err(DecodeError::damaged(NAME, "its samples and weights differ in number"));
        }
        for (frames, weight) in recording.samples.iter().zip(&recording.weights) {
            let stack = frames.iter().try_fold(NodeId::ROOT, |caller, index| self.callee(caller, *index))?;
            let samples = if unit == Unit::Count { (weight.round() as u64).max(1) } else { 1 };
            self.builder.add(stack, weight * scale, samples);
        }
        Ok(())
    }

    /// The time between two events goes to the stack that is open, as one observation.
    fn add_events(&mut self, events: &[Event], scale: f64) -> Result<(), DecodeError> {
        let mut open: Vec<(u32, NodeId)> = Vec::new();
        let mut now = f64::MIN;
        for event in events {
            let stack = open.last().map_or(NodeId::ROOT, |(_, stack)| *stack);
            self.builder.add(stack, (event.at - now) * scale, 1);
            now = now.max(event.at);
            match event.edge {
                Edge::Open => open.push((event.frame, self.callee(stack, event.frame)?)),
                // Frames that open or close at one time can come in any order. Those inside it stay open.
                Edge::Close => {
                    let nearest =
                        open.iter().rev().take(MOST_REORDERED).position(|(frame, _)| *frame == event.frame);
                    let Some(inside) = nearest.map(|depth| open.split_off(open.len() - 1 - depth)) else {
                        let detail = format!("frame {} closes at {} and is not open", event.frame, event.at);
                        return Err(DecodeError::damaged(NAME, detail));
                    };
                    for (frame, _) in inside.into_iter().skip(1) {
                        let caller = open.last().map_or(NodeId::ROOT, |(_, stack)| *stack);
                        open.push((frame, self.callee(caller, frame)?));
                    }
                }
            }
        }
        if open.is_empty() { Ok(()) } else { Err(DecodeError::Cut { format: NAME }) }
    }
}
