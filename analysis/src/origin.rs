//! Whose code each frame is.

use foldhash::HashMap;
use monitor_model::{CodeMap, Frame, FrameId, Profile};

use crate::libraries;

/// Whose code a frame is, from least to most worth blaming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// The language, its standard library, libc or the kernel.
    Runtime,
    /// A package that the user chose.
    Dependency,
    /// The user's.
    Own,
}

/// Whether a module is one of the system's libraries, or the kernel.
pub fn is_system_module(module: &str) -> bool {
    libraries::is_system_module(module)
}

/// Whether a frame's file is worth looking for in the codebase.
pub fn may_be_own(frame: &Frame) -> bool {
    frame
        .file
        .as_deref()
        .is_some_and(|file| by_path(file).or_else(|| by_name_or_module(frame, file)).is_none())
}

fn by_path(path: &str) -> Option<Origin> {
    if libraries::is_dependency_path(path) {
        return Some(Origin::Dependency);
    }
    libraries::is_runtime_path(path).then_some(Origin::Runtime)
}

fn by_name_or_module(frame: &Frame, path: &str) -> Option<Origin> {
    let is_jvm = [".java", ".kt", ".scala"].iter().any(|extension| path.ends_with(extension));
    // Pyroscope keeps only a Rust file's name.
    let is_bare = path.ends_with(".rs") && !path.contains('/');
    if libraries::is_go_standard(&frame.function, path)
        || ((is_jvm || is_bare) && libraries::is_standard_name(&frame.function))
    {
        return Some(Origin::Runtime);
    }
    by_system_module(frame.module.as_deref()?)
}

fn by_system_module(module: &str) -> Option<Origin> {
    let origin = if libraries::is_runtime_module(module) { Origin::Runtime } else { Origin::Dependency };
    libraries::is_system_module(module).then_some(origin)
}

/// The origin of each of [`Profile::frames`].
pub(crate) fn origins(profile: &Profile, code: &CodeMap) -> Vec<Origin> {
    let mut by_paths: HashMap<&str, Option<Origin>> = HashMap::default();
    let mut known: Vec<Option<Origin>> = Vec::with_capacity(profile.frames().len());
    for frame in profile.frames() {
        known.push(frame.file.as_deref().and_then(|file| {
            let placed = code.files.get(file);
            let from_path =
                *by_paths.entry(file).or_insert_with(|| by_path(placed.map_or(file, String::as_str)));
            match placed {
                // Its launcher is generated.
                _ if code.own_package.is_some() => {
                    let is_own = code.own_package.iter().any(|start| file.starts_with(start));
                    Some(if is_own { Origin::Own } else { from_path.unwrap_or(Origin::Dependency) })
                }
                // Go itself may have been unpacked under the root.
                Some(_) if file.contains("/src/") && libraries::is_go_standard(&frame.function, file) => {
                    Some(Origin::Runtime)
                }
                Some(_) => from_path.or(Some(Origin::Own)),
                None if frame.module.is_some() && frame.module.as_deref() == code.interpreter.as_deref() => {
                    Some(Origin::Runtime)
                }
                None => by_name_or_module(frame, file).or(from_path),
            }
        }));
    }
    // With the source at hand, a file that is not in it is someone else's. Without, it is taken as the user's.
    let has_source = known.contains(&Some(Origin::Own));
    for (origin, frame) in known.iter_mut().zip(profile.frames()).filter(|(_, frame)| frame.file.is_some()) {
        let is_foreign = has_source || by_module(frame, code).is_some_and(|origin| origin != Origin::Own);
        origin.get_or_insert(if is_foreign { Origin::Dependency } else { Origin::Own });
    }
    let own_code_has_files = known.contains(&Some(Origin::Own));
    let frames = known.into_iter().zip(profile.frames());
    let mut origins: Vec<Origin> = frames
        .map(|(origin, frame)| origin.unwrap_or_else(|| without_file(frame, code, own_code_has_files)))
        .collect();
    // Of a stripped executable there is next to nothing to say, so a library that takes its time is the better answer.
    let is_named_own = |frame: FrameId| {
        origins[frame.index()] == Origin::Own
            && ![Frame::UNKNOWN, "main"].contains(&&*profile.frame(frame).function)
    };
    let has_nameless =
        |frame: &Frame| &*frame.function == Frame::UNKNOWN && by_module(frame, code) == Some(Origin::Own);
    if !own_code_has_files && profile.frames().iter().any(has_nameless) {
        let named = profile.stacks().filter(|(stack, _)| profile.frames_of(*stack).any(is_named_own));
        if named.map(|(_, weight)| weight).sum::<f64>() < profile.total_weight() / 2.0 {
            origins.iter_mut().for_each(|origin| *origin = Origin::Dependency.min(*origin));
        }
    }
    origins
}

fn by_module(frame: &Frame, code: &CodeMap) -> Option<Origin> {
    let module = frame.module.as_deref()?;
    match &code.own_modules {
        Some(own) if own.contains(module) => Some(Origin::Own),
        _ if libraries::is_system_module(module) => by_system_module(module),
        // An interpreter's executable and its generated code are the runtime; a shared library was chosen.
        Some(_) if [".so", ".node", ".dylib"].iter().any(|mark| module.contains(mark)) => {
            Some(Origin::Dependency)
        }
        Some(_) => Some(Origin::Runtime),
        None => None,
    }
}

fn without_file(frame: &Frame, code: &CodeMap, own_code_has_files: bool) -> Origin {
    let is_nameless = &*frame.function == Frame::UNKNOWN;
    match by_module(frame, code) {
        _ if libraries::is_library_name(&frame.function) => Origin::Runtime,
        Some(origin) if origin != Origin::Own => origin,
        // Where the user's frames carry files, the ones that do not are built-ins and stubs.
        _ if own_code_has_files => Origin::Runtime,
        None if is_nameless && frame.module.is_none() => Origin::Runtime,
        None if is_nameless => Origin::Dependency,
        _ => Origin::Own,
    }
}
