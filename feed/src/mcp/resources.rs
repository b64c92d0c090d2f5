//! Each monitor's two resources. They are read without a token, so a private monitor has none.

use crate::protocol::Caller;
use crate::reply::NOT_FOUND;
use crate::store::Monitor;
use crate::{Error, Feed, Reply};

const PARTS: [(&str, &str); 2] = [
    ("definition", "What the monitor watches, its owner, types and limits"),
    ("state", "Whether the monitor is live, its counters and ages, and what is not known"),
];

/// An MCP resource, or a template for some.
#[derive(Debug, Clone, PartialEq)]
pub struct ResourceSpec {
    /// The URI. A template's holds `{id}`.
    pub uri: String,
    /// A short name.
    pub name: String,
    /// What it holds.
    pub description: &'static str,
    /// Always `application/json`.
    pub mime_type: &'static str,
}

/// `monitor://{id}/definition` and `monitor://{id}/state`.
pub fn resource_templates() -> Vec<ResourceSpec> {
    specs("{id}", "monitor").into()
}

fn specs(id: &str, name: &str) -> [ResourceSpec; 2] {
    PARTS.map(|(part, description)| ResourceSpec {
        uri: format!("monitor://{id}/{part}"),
        name: format!("{name} {part}"),
        description,
        mime_type: "application/json",
    })
}

fn is_listed(monitor: &Monitor) -> bool {
    monitor.definition.visibility != "private"
}

impl Feed {
    /// The resources of every monitor that is not private.
    pub fn resources(&self) -> Result<Vec<ResourceSpec>, Error> {
        let monitors = self.read(&Caller::default(), |request| request.tables.monitors())?;
        Ok(monitors.iter().filter(|it| is_listed(it)).flat_map(|it| specs(it.id(), it.id())).collect())
    }

    /// The Monitor or State at `uri`; 404 for any other URI, and for a private monitor.
    pub fn read_resource(&self, uri: &str) -> Reply {
        let (id, part) = uri.strip_prefix("monitor://").and_then(|it| it.split_once('/')).unwrap_or_default();
        let read = || {
            self.read(&Caller::default(), |request| {
                match (request.tables.monitor(id)?.filter(is_listed), part) {
                    (Some(monitor), "definition") => request.show_monitor(&monitor),
                    (Some(monitor), "state") => request.state_of(&monitor),
                    _ => Err(NOT_FOUND.because(format!("there is no resource {uri:?}")).into()),
                }
            })
        };
        self.sweep().and_then(|()| read()).map_or_else(Reply::from, Reply::ok)
    }
}
