//! What an operator knows a process by, beside its name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a process runs, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Deployment {
    /// The file name of its script or archive, or the name of its module or class.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// Its systemd service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The name of its container, or else the start of that container's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
}

impl Deployment {
    /// Whatever is known of these.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.script, &self.unit, &self.container].into_iter().filter_map(Option::as_deref)
    }

    /// Its container, or else its unit.
    pub fn place(&self) -> Option<&str> {
        self.container.as_deref().or(self.unit.as_deref())
    }

    /// A process's name with its script, such as `python3 worker.py`.
    pub fn program(&self, name: &str) -> String {
        match self.script.as_deref() {
            // The kernel names a process after a script that is run by itself, and cuts the name short.
            Some(script) if script.starts_with(name) => script.into(),
            Some(script) => format!("{name} {script}"),
            None => name.into(),
        }
    }
}
