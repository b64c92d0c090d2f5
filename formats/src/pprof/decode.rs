//! Reads pprof in two passes: the tables, which can come anywhere, and then one sample at a time.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use monitor_model::{Extent, Frame, Profile, ProfileBuilder, Task};
use prost::Message;

use super::columns::{Column, Columns};
use super::locations::Locations;
use super::messages::{Extras, Function, Location, Mapping, Sample, ValueType, field};
use super::wire::{CUT, Value, damaged, fields, message};
use crate::input::Input;
use crate::{DecodeError, names, unreadable};

/// Protobuf has no signature: binary content must open with a few of pprof's fields.
pub(super) fn recognises(input: &Input) -> bool {
    let is_known = |found: &Result<(u32, Value), DecodeError>| {
        matches!(
            found,
            Ok((1..=6 | 11 | 13 | field::EXTRAS, Value::Bytes(_)) | (7..=10 | 12..=15, Value::Number(_)))
        )
    };
    let mut opening = fields(input.bytes).take(4);
    input.text.is_empty()
        && !is_otlp(input.bytes)
        && unreadable::by_signature(input.bytes).is_none()
        && opening.next().is_some_and(|first| is_known(&first))
        && opening.all(|next| is_known(&next) || matches!(next, Err(DecodeError::Cut { .. })))
}

/// OpenTelemetry's messages nest where pprof's first field holds two numbers.
pub(crate) fn is_otlp(bytes: &[u8]) -> bool {
    let nested = |message| match fields(message).next() {
        Some(Ok((1 | 2, Value::Bytes(inner)))) => Some(inner),
        _ => None,
    };
    bytes.first() == Some(&0x0a) && nested(bytes).and_then(nested).is_some()
}

pub(super) fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let mut tables = Tables::read(input.bytes)?;
    let columns = tables.columns()?;
    let mut builder = ProfileBuilder::new(columns.kind, columns.unit);
    let mut locations = tables.locations(&mut builder, input.bytes.len())?;

    let mut exact_weights = tables.extras.iter().flat_map(|extras| &extras.weights);
    let mut sample = Sample::default();
    for found in fields(input.bytes) {
        let (field::SAMPLE, Value::Bytes(bytes)) = found? else { continue };
        sample.clear();
        sample.merge(bytes).map_err(damaged)?;
        if sample.values.len() != tables.sample_types.len() {
            return Err(damaged("a sample's values do not match the sample types"));
        }
        let (weight, observations) = columns.read(&sample.values);
        let weight = exact_weights.next().copied().unwrap_or(weight);
        if weight > 0.0 {
            let stack = match locations.stack(&sample.location_ids, &mut builder)? {
                stack if stack.index().is_some() => stack,
                _ => builder.stack_of([Frame::named(Frame::UNKNOWN)]),
            };
            builder.add(stack, weight, observations);
        }
    }

    // Other writers put 0 for a duration that they do not know.
    let duration = tables.duration_nanos.filter(|nanos| *nanos > 0 || tables.extras.is_some());
    let mut tasks = Vec::new();
    let (mut lost_samples, mut caveats, is_stored) = (0, Vec::new(), tables.extras.is_some());
    if let Some(extras) = tables.extras.take() {
        builder.set_samples(extras.samples);
        (lost_samples, caveats) = (extras.lost_samples, extras.caveats);
        for task in extras.tasks {
            let stack = locations.stack(&task.location_ids, &mut builder)?;
            let (id, held_by) = (task.id, task.held_by);
            tasks.push(Task {
                id,
                name: task.name,
                stack,
                state: task.state,
                waits_for: task.waits_for,
                held_by,
                span: task
                    .looks_and_moves
                    .first_chunk()
                    .map(|[looks, moves]| crate::dumps::span(*looks, *moves)),
            });
        }
    }
    let mut profile = builder.finish();
    profile.duration = duration.and_then(|nanos| u64::try_from(nanos).ok()).map(Duration::from_nanos);
    profile.lost_samples = lost_samples;
    profile.tasks = tasks;
    (profile.extent, profile.caveats) = (tables.extent, caveats);
    Ok(if is_stored { profile } else { crate::not_code::removed_from(profile) })
}

/// The table of strings.
pub(crate) fn strings(bytes: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    fields(bytes).filter_map(|found| match found {
        Ok((field::STRING, Value::Bytes(text))) => Some(String::from_utf8_lossy(text)),
        _ => None,
    })
}

/// Everything but the samples.
#[derive(Default)]
struct Tables<'a> {
    sample_types: Vec<ValueType>,
    mappings: Vec<Mapping>,
    locations: Vec<&'a [u8]>,
    functions: Vec<Function>,
    strings: Vec<Cow<'a, str>>,
    duration_nanos: Option<i64>,
    period_type: ValueType,
    period: u64,
    default_sample_type: u64,
    extras: Option<Extras>,
    extent: Option<Extent>,
}

impl<'a> Tables<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut tables = Self::default();
        for found in fields(bytes) {
            match found? {
                (field::SAMPLE_TYPE, Value::Bytes(bytes)) => tables.sample_types.push(message(bytes)?),
                (field::MAPPING, Value::Bytes(bytes)) => tables.mappings.push(message(bytes)?),
                (field::LOCATION, Value::Bytes(bytes)) => tables.locations.push(bytes),
                (field::FUNCTION, Value::Bytes(bytes)) => tables.functions.push(message(bytes)?),
                (field::STRING, Value::Bytes(bytes)) => tables.strings.push(String::from_utf8_lossy(bytes)),
                (field::DURATION_NANOS, Value::Number(nanos)) => tables.duration_nanos = Some(nanos as i64),
                (field::PERIOD_TYPE, Value::Bytes(bytes)) => tables.period_type = message(bytes)?,
                (field::PERIOD, Value::Number(period)) => tables.period = period,
                (field::DEFAULT_SAMPLE_TYPE, Value::Number(name)) => tables.default_sample_type = name,
                (field::EXTRAS, Value::Bytes(bytes)) => tables.extras = Some(message(bytes)?),
                (field::WINDOW, _) => tables.extent = Some(Extent::Window),
                (field::RUN_MISSED_NANOS, Value::Number(nanos)) => {
                    tables.extent = Some(Extent::Run { missed: Duration::from_nanos(nanos) });
                }
                _ => {}
            }
        }
        match tables.extras {
            Some(Extras { version, .. }) if version > Extras::VERSION => Err(DecodeError::Newer { version }),
            _ => Ok(tables),
        }
    }

    /// The strings usually come last, so a missing one shows a cut between two fields.
    fn string(&self, index: u64) -> Result<&str, DecodeError> {
        usize::try_from(index).ok().and_then(|index| self.strings.get(index)).map(|text| &**text).ok_or(CUT)
    }

    fn columns(&self) -> Result<Columns, DecodeError> {
        let column = |of: &ValueType| Ok(Column { name: self.string(of.name)?, unit: self.string(of.unit)? });
        let columns = self.sample_types.iter().map(column).collect::<Result<Vec<_>, DecodeError>>()?;
        let default = self.string(self.default_sample_type)?;
        Columns::choose(&columns, default, &column(&self.period_type)?, self.period)
            .ok_or_else(|| damaged("it has no sample type"))
    }

    fn locations(&self, builder: &mut ProfileBuilder, file_size: usize) -> Result<Locations, DecodeError> {
        let functions = self.functions()?;
        let mut module_names = HashMap::default();
        let mut modules = HashMap::default();
        for mapping in &self.mappings {
            let file = self.string(mapping.file)?;
            let module = module_names.entry(mapping.file).or_insert_with(|| names::verbatim(file));
            modules.insert(mapping.id, module.clone());
        }
        let unknown = Frame::named(Frame::UNKNOWN);
        let (mut spans, mut frames) = (Vec::with_capacity(self.locations.len()), Vec::new());
        for bytes in &self.locations {
            let location: Location = message(bytes)?;
            let module = modules.get(&location.mapping_id).cloned().flatten();
            let start = frames.len();
            for line in location.lines.iter().rev() {
                let function = match (functions.get(&line.function_id), line.function_id) {
                    (Some(function), _) => function,
                    (None, 0) => &unknown,
                    (None, id) => return Err(damaged(format_args!("function {id} is missing"))),
                };
                let frame =
                    Frame { line: names::line(line.line), module: module.clone(), ..function.clone() };
                frames.push(builder.frame(frame));
            }
            if location.lines.is_empty() {
                frames.push(builder.frame(Frame { module, ..unknown.clone() }));
            }
            spans.push((location.id, start..frames.len()));
        }
        Ok(Locations::new(spans, frames, file_size))
    }

    /// A frame for each function id. Names that monitor stored are final.
    fn functions(&self) -> Result<HashMap<u64, Frame>, DecodeError> {
        let stored = self.extras.is_some();
        let name_of =
            |name| if stored { names::verbatim(name).unwrap_or_default() } else { names::function(name) };
        let file_of = if stored { names::verbatim } else { names::file };
        let mut function_names: HashMap<u64, Arc<str>> = HashMap::default();
        let mut files = HashMap::default();
        let mut frames = HashMap::default();
        for function in &self.functions {
            let name_index = if function.name == 0 { function.system_name } else { function.name };
            let (name, file) = (self.string(name_index)?, self.string(function.file)?);
            let frame = Frame {
                function: function_names.entry(name_index).or_insert_with(|| name_of(name)).clone(),
                file: files.entry(function.file).or_insert_with(|| file_of(file)).clone(),
                declared_line: names::line(function.start_line),
                ..Frame::default()
            };
            frames.insert(function.id, frame);
        }
        Ok(frames)
    }
}
