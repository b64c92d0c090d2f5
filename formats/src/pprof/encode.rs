//! Writes pprof that Go's tools read, and that reads back as the same `Profile`.

use foldhash::HashMap;
use monitor_model::{Extent, NodeId, Profile};
use prost::encoding::{WireType, encode_key, encode_varint, int64, message};

use super::columns;
use super::messages::{Extras, Function, Line, Location, Mapping, Sample, StoredTask, ValueType, field};
use crate::{gzip, units};

/// Fractions are scaled up to this total for other readers, so that rounding leaves the shares alone.
const MIN_ROUNDED_TOTAL: f64 = 1000.0;

/// `profile` as gzipped pprof. Equal profiles give equal bytes.
pub fn encode(profile: &Profile) -> Vec<u8> {
    let exact = profile.stacks().all(|(_, weight)| weight as i64 as f64 == weight);
    let total = profile.total_weight();
    let scale =
        if exact { 1.0 } else { 10f64.powf((MIN_ROUNDED_TOTAL / total).log10().ceil().clamp(0.0, 18.0)) };
    let unit = units::name(profile.unit);
    let unit = if scale > 1.0 { format!("{unit}/{scale}") } else { unit.to_owned() };

    let mut output = Vec::new();
    let mut strings = Strings::new();
    let sample_type =
        ValueType { name: strings.index(columns::name_of(profile.kind)), unit: strings.index(&unit) };
    message::encode(field::SAMPLE_TYPE, &sample_type, &mut output);
    // Early, so that no cut can leave a valid file without it.
    message::encode(field::EXTRAS, &extras(profile, exact), &mut output);
    if let Some(duration) = profile.duration {
        int64::encode(
            field::DURATION_NANOS,
            &duration.as_nanos().try_into().unwrap_or(i64::MAX),
            &mut output,
        );
    }
    write_samples(profile, scale, &mut output);
    write_frames(profile, &mut strings, &mut output);
    for text in strings.table {
        encode_key(field::STRING, WireType::LengthDelimited, &mut output);
        encode_varint(text.len() as u64, &mut output);
        output.extend_from_slice(text.as_bytes());
    }
    profile.extent.into_iter().for_each(|extent| write_extent(extent, &mut output));
    gzip::pack(&output)
}

/// A capture with its extent added. One that is not gzipped pprof has no place for it.
pub fn with_extent(capture: Vec<u8>, extent: Extent) -> Vec<u8> {
    let Ok(mut message) = gzip::unpack(&capture, crate::MAX_PROFILE_BYTES) else { return capture };
    write_extent(extent, &mut message);
    gzip::pack(&message)
}

fn write_extent(extent: Extent, output: &mut Vec<u8>) {
    match extent {
        Extent::Window => int64::encode(field::WINDOW, &1, output),
        Extent::Run { missed } => int64::encode(field::RUN_MISSED_NANOS, &(missed.as_nanos() as i64), output),
    }
}

/// Each frame is one location, whose id is the frame's index plus one.
fn location_ids(profile: &Profile, stack: NodeId) -> impl Iterator<Item = u64> {
    profile.frames_of(stack).map(|frame| frame.index() as u64 + 1)
}

fn extras(profile: &Profile, exact: bool) -> Extras {
    let tasks = profile.tasks.iter().map(|task| StoredTask {
        id: task.id,
        name: task.name.clone(),
        location_ids: location_ids(profile, task.stack).collect(),
        state: task.state.clone(),
        waits_for: task.waits_for.clone(),
        held_by: task.held_by,
        looks_and_moves: task
            .span
            .iter()
            .filter_map(|span| Some([span.looks?, span.moves?]))
            .flatten()
            .collect(),
    });
    Extras {
        version: Extras::VERSION,
        samples: profile.samples(),
        lost_samples: profile.lost_samples,
        weights: if exact { Vec::new() } else { profile.stacks().map(|(_, weight)| weight).collect() },
        tasks: tasks.collect(),
        caveats: profile.caveats.clone(),
    }
}

fn write_samples(profile: &Profile, scale: f64, output: &mut Vec<u8>) {
    let mut sample = Sample { location_ids: Vec::new(), values: vec![0] };
    // What rounding takes from one sample goes to the next, so many small weights do not vanish.
    let mut carried = 0.0;
    for (stack, weight) in profile.stacks() {
        let scaled = weight * scale + carried;
        carried = scaled - scaled.round();
        sample.values[0] = scaled.round().max(0.0) as i64;
        sample.location_ids.clear();
        sample.location_ids.extend(location_ids(profile, stack));
        message::encode(field::SAMPLE, &sample, output);
    }
}

fn write_frames<'a>(profile: &'a Profile, strings: &mut Strings<'a>, output: &mut Vec<u8>) {
    let (mut mappings, mut functions) = (HashMap::default(), HashMap::default());
    for (id, frame) in (1..).zip(profile.frames()) {
        // `has_functions` keeps pprof from looking for the binary, so every location gets a mapping.
        let file = strings.index(frame.module.as_deref().unwrap_or_default());
        let next = mappings.len() as u64 + 1;
        let mapping_id = *mappings.entry(file).or_insert_with(|| {
            message::encode(field::MAPPING, &Mapping { id: next, file, has_functions: true }, output);
            next
        });

        let name = strings.index(&frame.function);
        let file = strings.index(frame.file.as_deref().unwrap_or_default());
        let start_line = frame.declared_line.map_or(0, i64::from);
        let next = functions.len() as u64 + 1;
        let function_id = *functions.entry((name, file, start_line)).or_insert_with(|| {
            message::encode(
                field::FUNCTION,
                &Function { id: next, name, system_name: 0, file, start_line },
                output,
            );
            next
        });

        let lines = vec![Line { function_id, line: frame.line.map_or(0, i64::from) }];
        message::encode(field::LOCATION, &Location { id, mapping_id, lines }, output);
    }
}

struct Strings<'a> {
    table: Vec<&'a str>,
    indexes: HashMap<&'a str, u64>,
}

impl<'a> Strings<'a> {
    /// pprof requires the empty string at index 0.
    fn new() -> Self {
        Self { table: vec![""], indexes: HashMap::from_iter([("", 0)]) }
    }

    fn index(&mut self, text: &'a str) -> u64 {
        *self.indexes.entry(text).or_insert_with(|| {
            self.table.push(text);
            self.table.len() as u64 - 1
        })
    }
}
