//! Which companion tools are installed, for `monitor doctor`.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use monitor_model::Window;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tools::{Environment, Tool, excerpt};

/// Each companion's name, and its binary's.
const COMPANIONS: [(&str, &str); 9] = [
    ("cairntrace", "cairn"),
    ("codemap", "codemap"),
    ("fcheap", "fcheap"),
    ("glyphrun", "glyph"),
    ("tinyvault", "tvault"),
    ("tmux", "tmux"),
    ("vecgrep", "vecgrep"),
    ("veclite", "veclite"),
    ("vidtrace", "vidtrace"),
];
const VERSION_LIMIT: Duration = Duration::from_secs(2);

/// Whether a companion is installed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CompanionStatus {
    /// Whether it was found on `PATH`.
    pub available: bool,
    /// The first line of its `--version`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Where it was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Why it is not available, or has no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// Every companion by name. They are asked at once, for two seconds at most.
pub fn survey() -> BTreeMap<&'static str, CompanionStatus> {
    survey_in(&Environment::default())
}

/// [`survey`] in another environment.
pub fn survey_in(environment: &Environment) -> BTreeMap<&'static str, CompanionStatus> {
    let mut statuses = COMPANIONS.map(|(name, _)| (name, CompanionStatus::default()));
    thread::scope(|scope| {
        for ((_, status), (_, binary)) in statuses.iter_mut().zip(COMPANIONS) {
            match environment.find(binary) {
                Some(tool) => drop(scope.spawn(move || {
                    *status = probe(&tool, if binary == "tmux" { "-V" } else { "--version" })
                })),
                None => status.note = Some(format!("{binary} not on PATH")),
            }
        }
    });
    statuses.into()
}

fn probe(tool: &Tool, version_flag: &str) -> CompanionStatus {
    let version = match tool.run(&[version_flag], &Window::of(VERSION_LIMIT)) {
        Ok(output) if output.status.success() => {
            let said = String::from_utf8_lossy(&output.stdout);
            said.trim_start().lines().next().map(excerpt).ok_or_else(|| "printed nothing".to_owned())
        }
        Ok(output) => Err(format!("failed with {}", output.status)),
        Err(error) => Err(error.to_string()),
    };
    CompanionStatus {
        available: true,
        path: Some(tool.path().to_string_lossy().into_owned()),
        note: version.as_ref().err().map(|why| format!("`{version_flag}` {why}")),
        version: version.ok(),
    }
}
