//! Finds the root of a process's codebase.

use std::path::{Path, PathBuf};

use monitor_model::Files;

use super::folders;
use crate::walk::BUILD_FOLDERS;
use crate::{paths, text};

const MANIFESTS: &[&str] = &[
    "go.mod",
    "pyproject.toml",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    "setup.py",
    "deno.json",
    "deno.jsonc",
    "Gemfile",
    "composer.json",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Marker {
    Manifest,
    Repository,
    /// A `package.json` that only says how to load the files beside it.
    ModuleType,
}

pub(super) fn markers_in(files: &dyn Files, folder: &Path) -> Vec<&'static str> {
    let names = ["package.json"].iter().chain(MANIFESTS).chain(&[".git"]);
    names.copied().filter(|name| files.exists(&folder.join(name))).collect()
}

/// The root, and whether a marker shows it.
pub(super) fn root(
    files: &dyn Files,
    entry_point: Option<&Path>,
    cwd: Option<&Path>,
) -> Option<(PathBuf, bool)> {
    let real = |path: &Path| {
        path.is_absolute().then(|| files.canonical(path).unwrap_or_else(|_| paths::normalise(path)))
    };
    let cwd = cwd.and_then(real);
    let entry_point = entry_point.and_then(|entry| real(&cwd.clone().unwrap_or_default().join(entry)));
    // `node .` and `python app/` start at a folder.
    let entry_folder = entry_point.as_deref().and_then(|entry| {
        if files.exists(&entry.join(".")) && files.open(entry).is_err() {
            Some(entry)
        } else {
            entry.parent()
        }
    });
    let cwd = cwd.as_deref();

    let installation = entry_folder.and_then(|folder| installation_of(files, folder));
    let starts = match installation {
        Some(installation) => [cwd, Some(installation), entry_folder],
        None => [entry_folder, cwd, None],
    };
    if let Some(marked) = starts.into_iter().flatten().find_map(|start| marked_above(files, start)) {
        return Some((marked.to_owned(), true));
    }
    // A service manager leaves a process in `/` or a home, which says less than where its script is.
    let own_entry_folder =
        entry_folder.filter(|folder| installation.is_none() && !folders::is_system(folder));
    // So does any folder that the program does not lie in.
    let holds_entry = |cwd: &&Path| own_entry_folder.is_none_or(|folder| folder.starts_with(cwd));
    let unmarked = cwd
        .filter(|cwd| !folders::is_shared(cwd))
        .filter(holds_entry)
        .or(own_entry_folder)
        .or(cwd)
        .or(entry_folder)?;
    Some((unmarked.to_owned(), false))
}

/// The outermost folder of installed software that `folder` lies in.
fn installation_of<'a>(files: &dyn Files, folder: &'a Path) -> Option<&'a Path> {
    let is_installation = |folder: &&Path| {
        folders::holds_packages(folder)
            || folders::holds_commands(folder)
            || folders::is_tool_home(folder)
            || files.exists(&folder.join("pyvenv.cfg"))
    };
    folder.ancestors().filter(is_installation).last()
}

fn marked_above<'a>(files: &dyn Files, start: &'a Path) -> Option<&'a Path> {
    let mut weakly_marked = None;
    for folder in start.ancestors().take_while(|folder| !folders::is_tool_home(folder)) {
        let marker = marker_in(files, folder);
        if folders::is_shared(folder) {
            // Some images do keep their one application in `/` or in a home.
            let is_laid_out_here = folder == start
                || ["src", "dist", "build"].iter().any(|source| start.starts_with(folder.join(source)));
            if marker == Some(Marker::Manifest) && is_laid_out_here {
                return Some(folder);
            }
            break;
        }
        match marker {
            Some(Marker::Manifest | Marker::Repository) => return Some(folder),
            Some(Marker::ModuleType) if !is_build_output(folder) => weakly_marked = Some(folder),
            _ => {}
        }
    }
    weakly_marked
}

/// The folder above `root` whose manifest lists several modules as one project.
pub(super) fn workspace_above<'a>(files: &dyn Files, root: &'a Path) -> Option<&'a Path> {
    let lists_members = |folder: &&Path| {
        let says = |name: &str, mark: &str| {
            text::read_settings(files, &folder.join(name)).is_some_and(|it| it.contains(mark))
        };
        says("go.work", "use")
            || says("pnpm-workspace.yaml", "packages")
            || says("package.json", "\"workspaces\"")
            || says("Cargo.toml", "[workspace")
            || says("pyproject.toml", "[tool.uv.workspace]")
    };
    root.ancestors().skip(1).take_while(|folder| !folders::is_shared(folder)).find(lists_members)
}

fn is_build_output(folder: &Path) -> bool {
    BUILD_FOLDERS.iter().chain(&["cjs", "esm", ".next"]).any(|name| folder.ends_with(name))
}

pub(super) fn marker_in(files: &dyn Files, folder: &Path) -> Option<Marker> {
    let has = |name: &str| files.exists(&folder.join(name));
    let has_package = has("package.json");
    if (has_package && !only_sets_module_type(files, folder)) || MANIFESTS.iter().copied().any(has) {
        Some(Marker::Manifest)
    } else if has(".git") {
        Some(Marker::Repository)
    } else {
        has_package.then_some(Marker::ModuleType)
    }
}

fn only_sets_module_type(files: &dyn Files, folder: &Path) -> bool {
    text::read_settings(files, &folder.join("package.json"))
        .and_then(|json| serde_json::from_str::<serde_json::Map<_, _>>(&json).ok())
        .is_some_and(|package| {
            package.contains_key("type") && package.keys().all(|key| key == "type" || key == "sideEffects")
        })
}
