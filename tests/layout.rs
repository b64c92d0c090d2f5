//! How the crates are laid out: which may use which, as docs/architecture.md says, and what gets installed.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail the test by panicking")]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// `| `formats/` | Bytes to profiles | model |` gives `("formats", ["model"])`.
fn table() -> Vec<(&'static str, Vec<&'static str>)> {
    let rows = include_str!("../docs/architecture.md")
        .lines()
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    rows.filter_map(|cells| match cells[..] {
        ["", folder, _, uses, ""] => {
            Some((folder.strip_prefix('`')?.strip_suffix("/`")?, uses.split(", ").collect()))
        }
        _ => None,
    })
    .collect()
}

fn packages(manifest: &Path) -> Vec<Value> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

#[test]
fn each_crate_uses_only_those_that_it_may() {
    let table = table();
    let is_shipped = |package: &&Value| package["name"] != "monitor-test-support";
    for package in packages("Cargo.toml".as_ref()).iter().filter(is_shipped) {
        let folder = package["name"].as_str().unwrap().strip_prefix("monitor-").unwrap_or("src");
        let (_, allowed) = table
            .iter()
            .find(|(listed, _)| *listed == folder)
            .unwrap_or_else(|| panic!("{folder} is not in the table"));
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"].is_null() && dependency["target"] != "cfg(fuzzing)");
        for used in shipped.filter_map(|dependency| dependency["name"].as_str()?.strip_prefix("monitor-")) {
            assert!(allowed.contains(&used), "{folder} may not use {used}");
        }
    }
}

/// The manifests that `cargo install --git` finds: those outside hidden folders and build output.
fn visible_manifests(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .flat_map(|entry| match entry.file_name().to_string_lossy().as_ref() {
            "Cargo.toml" => vec![entry.path()],
            name if name.starts_with('.') || ["target", "node_modules"].contains(&name) => Vec::new(),
            _ => visible_manifests(&entry.path()),
        })
        .collect()
}

#[test]
fn installing_from_git_finds_one_package_with_a_program() {
    let has_program = |package: &Value| {
        package["targets"].as_array().unwrap().iter().any(|target| target["kind"][0] == "bin")
    };
    let with_programs: BTreeSet<String> = visible_manifests(Path::new(env!("CARGO_MANIFEST_DIR")))
        .iter()
        .flat_map(|manifest| packages(manifest))
        .filter(has_program)
        .map(|package| package["name"].as_str().unwrap().into())
        .collect();
    assert_eq!(with_programs, ["monitor".into()].into());
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let pages =
        std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    for page in pages.chain(["README.md", "CHANGELOG.md"].map(PathBuf::from)) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_it = |line: &str| {
                line.starts_with('#')
                    && line.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-") == anchor
            };
            let has_anchor = || std::fs::read_to_string(&target).unwrap().lines().any(is_it);
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{page:?} links to {link}");
        }
    }
}
