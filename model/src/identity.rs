//! What a target is.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The answer of the identify step. It never holds arguments or the environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProcessIdentity {
    /// The process that was investigated.
    pub pid: u32,
    /// Its runtime: `node`, `deno`, `bun`, `go`, `python`, `jvm`, `native` or `unknown`.
    pub runtime: String,
    /// The kernel's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its executable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exe: Option<String>,
    /// Its working folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Always true: its arguments are left out.
    pub argv_redacted: bool,
    /// The script or archive that it was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub main_script: Option<String>,
    /// Its systemd service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The name of its container, or else the start of that container's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// The root of its source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub codebase_root: Option<String>,
    /// The inspector that was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inspect_addr: Option<String>,
    /// The root markers in the codebase's root.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub markers: Vec<String>,
    /// The process that was asked for, when this is its descendant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrapper_pid: Option<u32>,
    /// How its runtime's heap grows.
    pub heap: HeapHabit,
}

/// How much of a process's growth can be garbage that has yet to be collected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HeapHabit {
    /// None: memory is freed as soon as it is not needed.
    #[default]
    Exact,
    /// Half: it collects when its heap has doubled.
    Doubling,
    /// Any amount, so that growth alone proves no leak.
    Elastic,
}
