//! The Firefox Profiler's processed format, as samply and Vernier write it. Each table is a set of columns.
//!
//! ```text
//! {"meta": {"preprocessedProfileVersion": 49}, "libs": […], "threads": [{"samples": {"stack": [2, 2]}, "stackTable": …}]}
//! ```

use foldhash::HashMap;
use monitor_model::{Frame, FrameId, NodeId, Profile, ProfileBuilder, ProfileKind, Unit};
use serde::Deserialize;

use crate::input::Input;
use crate::{DecodeError, Format, names};

pub(crate) const NAME: &str = "firefox";

pub(crate) const FORMAT: Format = Format { name: NAME, recognises, decode };

/// An index, or `null` or -1 for none.
type Column = Vec<Option<i32>>;

/// A thread's own, or in later versions shared by all.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tables {
    samples: Samples,
    stack_table: Option<Stacks>,
    frame_table: Frames,
    func_table: Functions,
    resource_table: Resources,
    sources: Sources,
    string_array: Option<Vec<Box<str>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Samples {
    stack: Column,
    weight: Option<Vec<Option<f32>>>,
    #[serde(rename = "threadCPUDelta")]
    cpu: Option<Vec<Option<f32>>>,
}

#[derive(Deserialize)]
struct Stacks {
    frame: Column,
    prefix: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frames {
    func: Column,
    line: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Functions {
    name: Column,
    resource: Column,
    file_name: Column,
    source: Column,
    line_number: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Sources {
    filename: Column,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Library {
    path: String,
    code_id: Option<String>,
}

fn recognises(input: &Input) -> bool {
    input.object().is_some_and(|it| {
        it.has("threads")
            && it.raw("meta").is_some_and(|meta| meta.contains("\"preprocessedProfileVersion\""))
    })
}

fn at(column: &Column, index: usize) -> Option<usize> {
    usize::try_from((*column.get(index)?)?).ok()
}

/// The build id of each library, by its path. samply leaves functions as addresses, which only those files can name.
pub(crate) fn build_ids(input: &Input) -> Vec<(String, String)> {
    let libraries: Vec<Library> = input.object().and_then(|it| it.get("libs", NAME).ok()).unwrap_or_default();
    libraries.into_iter().filter_map(|it| Some((it.path, it.code_id?))).collect()
}

fn frame_of(tables: &Tables, strings: &[Box<str>], libraries: &[Library], frame: usize) -> Option<Frame> {
    let (function, functions) = (at(&tables.frame_table.func, frame)?, &tables.func_table);
    let text = |index: Option<usize>| strings.get(index?).map(|it| &**it);
    let file = at(&functions.file_name, function)
        .or_else(|| at(&tables.sources.filename, at(&functions.source, function)?));
    let library =
        at(&functions.resource, function).and_then(|it| libraries.get(at(&tables.resource_table.lib, it)?));
    let line = |index: Option<usize>| names::line(index? as i64);
    Some(Frame {
        function: names::function(text(at(&functions.name, function))?),
        file: text(file).and_then(names::file),
        line: line(at(&tables.frame_table.line, frame)),
        declared_line: line(at(&functions.line_number, function)),
        module: library.and_then(|it| names::verbatim(&it.path)),
    })
}

fn decode(input: &Input) -> Result<Profile, DecodeError> {
    let object = input.object().ok_or(DecodeError::Unknown)?;
    let (libraries, shared, threads): (Vec<Library>, Tables, Vec<Tables>) =
        (object.get("libs", NAME)?, object.get("shared", NAME)?, object.get("threads", NAME)?);
    let has_cpu =
        threads.iter().flat_map(|it| it.samples.cpu.iter().flatten().flatten()).any(|cpu| *cpu > 0.0);
    let mut builder =
        ProfileBuilder::new(if has_cpu { ProfileKind::Cpu } else { ProfileKind::Wall }, Unit::Count);
    let missing = || DecodeError::damaged(NAME, "a table lacks an entry that another names");
    let mut nodes: Vec<NodeId> = Vec::new();
    for thread in &threads {
        let tables = if thread.stack_table.is_some() { thread } else { &shared };
        let (stacks, strings) = tables
            .stack_table
            .as_ref()
            .zip(thread.string_array.as_ref().or(shared.string_array.as_ref()))
            .ok_or_else(missing)?;
        if thread.stack_table.is_some() || nodes.len() != stacks.frame.len() {
            let mut frames: HashMap<usize, FrameId> = HashMap::default();
            nodes.clear();
            for index in 0..stacks.frame.len() {
                let number = at(&stacks.frame, index).ok_or_else(missing)?;
                let known = frames.get(&number).copied();
                let frame = known
                    .or_else(|| Some(builder.frame(frame_of(tables, strings, &libraries, number)?)))
                    .ok_or_else(missing)?;
                frames.insert(number, frame);
                let parent =
                    at(&stacks.prefix, index).map_or(Some(NodeId::ROOT), |it| nodes.get(it).copied());
                nodes.push(builder.child(parent.ok_or_else(missing)?, frame));
            }
        }
        let number = |column: &Option<Vec<Option<f32>>>, index: usize| {
            column.as_ref().and_then(|it| *it.get(index)?).map(f64::from)
        };
        for index in 0..thread.samples.stack.len() {
            // A thread that slept is sampled too.
            let weight = number(&thread.samples.weight, index).unwrap_or(1.0);
            let has_run =
                !has_cpu || number(&thread.samples.cpu, index).is_none_or(|cpu| cpu > 0.0 && weight <= 1.0);
            if let Some(stack) = at(&thread.samples.stack, index).filter(|_| has_run) {
                builder.add(*nodes.get(stack).ok_or_else(missing)?, weight, weight.round() as u64);
            }
        }
    }
    Ok(builder.finish())
}
