//! Holds the crates to the table in docs/architecture.md of which may use which.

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

#[test]
fn each_crate_uses_only_those_that_it_may() {
    let output =
        Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let table = table();
    let is_shipped = |package: &&Value| package["name"] != "monitor-test-servers";
    for package in metadata["packages"].as_array().unwrap().iter().filter(is_shipped) {
        let folder = package["name"].as_str().unwrap().strip_prefix("monitor-").unwrap_or("src");
        let (_, allowed) = table
            .iter()
            .find(|(listed, _)| *listed == folder)
            .unwrap_or_else(|| panic!("{folder} is not in the table"));
        let shipped = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"].is_null());
        for used in shipped.filter_map(|dependency| dependency["name"].as_str()?.strip_prefix("monitor-")) {
            assert!(allowed.contains(&used), "{folder} may not use {used}");
        }
    }
}
