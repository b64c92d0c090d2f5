//! The map from a profile's paths to the codebase, and a profile in brief.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::Timestamp;
use monitor_analysis::{is_system_module, may_be_own, top_symbols};
use monitor_codebase::{Codebase, Recorded};
use monitor_model::{CodeMap, Frame, Profile, ProfileSummary};

const SYMBOLS: usize = 25;
/// The functions of one file that are offered as proof that a file of the same name is the same.
const WITNESSES: usize = 3;

/// Finds the profiles' files in the codebase. `executables` are the user's, where that is known.
pub(crate) fn code_map<'a>(
    profiles: impl IntoIterator<Item = &'a Profile>,
    codebase: Option<&Codebase>,
    executables: Option<BTreeSet<String>>,
) -> CodeMap {
    let mut map = CodeMap { own_modules: executables, ..CodeMap::default() };
    let Some(codebase) = codebase else { return map };
    // Without a marker the root may be `/` or a home folder, which holds everyone's code.
    let is_inside = |path: &str| codebase.has_marker() && Path::new(path).starts_with(codebase.root());
    let mut witnesses: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for frame in profiles.into_iter().flat_map(Profile::frames) {
        if let Some(file) = frame.file.as_deref().filter(|file| is_inside(file) || may_be_own(frame)) {
            let functions = witnesses.entry(file).or_default();
            if functions.len() < WITNESSES {
                functions.insert(frame.function.strip_prefix(Frame::STARTED_BY).unwrap_or(&frame.function));
            }
        }
        if let Some((own, module)) = map.own_modules.as_mut().zip(frame.module.as_deref())
            && is_inside(module)
            && module.contains(".so")
            && !is_system_module(module)
            && may_be_own(&Frame::named("").at(module, 0))
        {
            own.insert(module.into());
        }
    }
    let recorded = witnesses
        .iter()
        .flat_map(|(path, functions)| functions.iter().map(|function| Recorded { path, function }));
    let mut recorded: Vec<_> = recorded.collect();
    let in_workspace = codebase.workspace().map(|workspace| {
        let placed = workspace.place(&recorded).into_iter();
        placed
            .map(|(path, file)| (path, workspace.root().join(file)))
            .filter(|(_, file)| !file.starts_with(codebase.root()))
            .collect::<BTreeMap<_, _>>()
    });
    // A sibling module's file keeps its whole path, and cannot pass for one of the same name in this module.
    let siblings = in_workspace.unwrap_or_default();
    recorded.retain(|it| !siblings.contains_key(it.path));
    map.files = codebase.place(&recorded);
    map.files.extend(siblings.into_iter().map(|(path, file)| (path, file.to_string_lossy().into_owned())));
    map
}

/// The folder in `site-packages` of an application that is installed there, and so has no other code of its own than
/// a launcher. `named` is the module that it was started with, else the launcher's callee shows it.
pub(crate) fn installed_application(
    profiles: &[&Profile],
    launcher: Option<&str>,
    named: Option<&str>,
) -> Option<String> {
    let is_launcher = |frame: &Frame| {
        let folder = frame.file.as_deref().map(Path::new).and_then(Path::parent);
        folder.is_some_and(|it| it.ends_with("bin"))
            && frame.file.as_deref().map(Path::new).and_then(Path::file_name)
                == launcher.map(Path::new).and_then(Path::file_name)
    };
    let package_of = |frame: &Frame| {
        let (folder, within) = frame.file.as_deref()?.rsplit_once("-packages/")?;
        Some(format!("{folder}-packages/{}", within.split_inclusive('/').next()?))
    };
    let frames = || profiles.iter().flat_map(|profile| profile.frames());
    frames().all(|frame| is_launcher(frame) || !may_be_own(frame)).then_some(())?;
    match named.and_then(|named| named.split('.').next()) {
        Some(top) => frames().filter_map(package_of).find(|folder| {
            folder.trim_end_matches(".py").trim_end_matches('/').rsplit('/').next() == Some(top)
        }),
        None => profiles.iter().find_map(|profile| {
            let mut stacks = profile.stacks().map(|(stack, _)| profile.stack(stack));
            stacks.find_map(|stack| {
                stack
                    .first()
                    .filter(|first| is_launcher(first))
                    .and_then(|_| stack.iter().find_map(package_of))
            })
        }),
    }
}

/// A profile in brief, without the path of its file.
pub(crate) fn summarise(
    profile: &Profile,
    code: &CodeMap,
    pid: Option<u32>,
    taken: Timestamp,
) -> ProfileSummary {
    ProfileSummary {
        pid,
        kind: profile.kind,
        taken,
        path: None,
        samples: profile.samples(),
        lost_samples: profile.lost_samples,
        total: profile.total_weight().round(),
        unit: profile.unit,
        symbols: top_symbols(profile, code, SYMBOLS),
    }
}
