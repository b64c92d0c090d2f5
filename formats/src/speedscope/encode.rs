//! Writes one sampled profile, with a sample for each distinct stack.

use monitor_model::{FrameId, Profile, Unit};
use serde::{Serialize, Serializer};

use super::{Extras, Shared, SharedFrame};
use crate::units;

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    exporter: &'static str,
    monitor: Extras,
    shared: Shared,
    profiles: [Sampled<'a>; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "sampled", rename_all = "camelCase")]
struct Sampled<'a> {
    name: &'static str,
    unit: &'static str,
    start_value: f64,
    end_value: f64,
    #[serde(serialize_with = "stacks")]
    samples: &'a Profile,
    weights: Vec<f64>,
}

/// `profile` as speedscope's JSON.
pub fn encode(profile: &Profile) -> Vec<u8> {
    let frames = profile.frames().iter().map(|frame| SharedFrame {
        name: Some(frame.function.to_string()),
        file: frame.file.as_deref().map(str::to_owned),
        line: frame.line.map(i64::from),
        declared_line: frame.declared_line,
        module: frame.module.as_deref().map(str::to_owned),
    });
    let file = File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: "monitor",
        monitor: Extras {
            version: Extras::VERSION,
            kind: profile.kind,
            samples: profile.samples(),
            duration: profile.duration,
        },
        shared: Shared { frames: frames.collect() },
        profiles: [Sampled {
            name: "all threads",
            unit: if profile.unit == Unit::Count { "none" } else { units::name(profile.unit) },
            start_value: 0.0,
            end_value: profile.total_weight(),
            samples: profile,
            weights: profile.stacks().map(|(_, weight)| weight).collect(),
        }],
    };
    serde_json::to_vec(&file).expect("these types always serialize")
}

fn stacks<S: Serializer>(profile: &Profile, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(profile.stacks().map(|(stack, _)| {
        let mut frames: Vec<usize> = profile.frames_of(stack).map(FrameId::index).collect();
        frames.reverse();
        frames
    }))
}
