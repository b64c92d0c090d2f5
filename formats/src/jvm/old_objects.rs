//! The old-object samples of a flight recording: where what survives was allocated, and what holds it.

use std::collections::{BTreeMap, BTreeSet};

use monitor_model::{Frame, Profile, ProfileBuilder, ProfileKind, Unit};

use super::flight::{Chunk, Value};
use super::frame;
use crate::DecodeError;

const LONGEST_PATH: usize = 256;

/// What a JVM has sampled of its surviving objects. Their names are not masked yet.
#[derive(Clone, Debug, PartialEq)]
pub struct OldObjects {
    /// One for each sample.
    pub profile: Profile,
    /// The field that holds most of them, if the paths to the roots were recorded.
    pub holder: Option<String>,
    /// The outermost classes of the objects on the paths from that field.
    pub holding_classes: BTreeSet<String>,
}

/// Reads them from a `.jfr` file.
pub fn decode_old_objects(bytes: &[u8]) -> Result<OldObjects, DecodeError> {
    let (mut builder, mut holders) = (
        ProfileBuilder::new(ProfileKind::Heap, Unit::Count),
        BTreeMap::<String, (usize, BTreeSet<String>)>::new(),
    );
    let read = Chunk::each_event(
        bytes,
        |name| name == "jdk.OldObjectSample",
        |chunk, _, event| {
            let frames = stack_of(chunk, event);
            // The recorder keeps objects of its own.
            if !frames.iter().any(|frame| frame.function.starts_with("jdk.jfr.")) {
                let stack = builder.stack_of(frames);
                builder.add(stack, 1.0, 1);
                if let Some((count, classes)) =
                    holder_of(chunk, event).map(|holder| holders.entry(holder).or_default())
                {
                    *count += 1;
                    let on_path =
                        path_of(chunk, event).filter_map(|it| class_of(chunk, chunk.at(it, &["object"])?));
                    classes.extend(on_path.filter_map(|class| class.split('$').next().map(String::from)));
                }
            }
        },
    );
    read.ok_or_else(|| DecodeError::damaged("jfr", "a chunk is cut or malformed"))?;
    let most = holders.into_iter().max_by_key(|(_, (count, _))| *count);
    let (holder, classes) = most.map(|(holder, (_, classes))| (holder, classes)).unzip();
    Ok(OldObjects { profile: builder.finish(), holder, holding_classes: classes.unwrap_or_default() })
}

/// The references that lead to a sample, from the last to the one at the root.
fn path_of<'a>(chunk: &'a Chunk, event: &'a Value) -> impl Iterator<Item = &'a Value> {
    let referrer = |value| chunk.at(value, &["object", "referrer"]);
    std::iter::successors(referrer(event), move |reference| referrer(reference)).take(LONGEST_PATH)
}

/// An event's frames, outermost first.
pub(super) fn stack_of(chunk: &Chunk, event: &Value) -> Vec<Frame> {
    let Some(Value::List(frames)) = chunk.at(event, &["stackTrace", "frames"]) else { return Vec::new() };
    frames.iter().rev().filter_map(|frame| frame_of(chunk, frame)).collect()
}

fn class_of(chunk: &Chunk, value: &Value) -> Option<String> {
    Some(chunk.text(value, &["type", "name", "string"])?.replace('/', "."))
}

/// A recording has no file names, so the outermost class has to give it.
fn frame_of(chunk: &Chunk, frame: &Value) -> Option<Frame> {
    let method =
        chunk.at(frame, &["method"]).filter(|method| chunk.number(method, &["hidden"]) != Some(1))?;
    let (class, name) = (class_of(chunk, method)?, chunk.text(method, &["name", "string"])?);
    let line = chunk.number(frame, &["lineNumber"]).filter(|line| (1..1 << 24).contains(line));
    let file = class.rsplit('.').next()?.split('$').next()?;
    Some(frame::parse(&format!(
        "{class}.{name}({file}.java{})",
        line.map(|line| format!(":{line}")).unwrap_or_default()
    )))
}

/// The static field at the root of an object's path, else the outermost field on it that is not the JDK's.
fn holder_of(chunk: &Chunk, event: &Value) -> Option<String> {
    let mut holder = None;
    for (field, owner) in path_of(chunk, event)
        .filter_map(|it| chunk.text(it, &["field", "name"]).zip(chunk.at(it, &["object"])))
    {
        match class_of(chunk, owner)? {
            class if class == "java.lang.Class" => {
                return Some(format!("{}.{field}", chunk.text(owner, &["description"])?.rsplit(' ').next()?));
            }
            class if !["java.", "jdk.", "sun."].iter().any(|start| class.starts_with(start)) => {
                holder = Some(format!("{class}.{field}"))
            }
            _ => {}
        }
    }
    holder
}
