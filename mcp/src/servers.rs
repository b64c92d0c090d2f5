//! The `server` argument, which the `machines` toolset adds to every tool that asks about a machine.

use monitor_engine::Engine;
use serde_json::{Value, json};

use crate::failure::Failure;
use crate::tool::Tool;
use crate::{Object, Options};

const ARGUMENT: &str = "server";
const TOOLSET: &str = "machines";

/// The tools whose whole result comes from `Call::perform` or `Call::investigate`. Any other would answer for
/// this machine, so it refuses the argument.
const TOOLS: &[&str] = &[
    "monitor_snapshot",
    "monitor_processes",
    "monitor_doctor",
    "monitor_analyze",
    "monitor_kill",
    "monitor_profile_capture",
    "monitor_investigate",
    "system_summary",
    "processes_top",
    "processes_search",
    "process_info",
    "process_kill",
    "process_alerts",
    "alerts_status",
    "system_status",
    "processes",
    "open_ports",
    "alerts",
    "alerts_history",
];

fn are_offered(options: &Options) -> bool {
    options.toolsets.iter().any(|name| name == TOOLSET)
}

pub(crate) fn takes_one(tool: &Tool) -> bool {
    TOOLS.contains(&tool.name)
}

/// The tool, with the argument if it takes one.
pub(crate) fn offer(tool: Tool, options: &Options) -> Tool {
    if !are_offered(options) || !takes_one(&tool) {
        return tool;
    }
    let description = "Run on this server of monitor's settings, over SSH, and not on this machine. A pid is that \
        server's own.";
    tool.with_argument(ARGUMENT, json!({"type": "string", "description": description})).leaving_this_host()
}

/// Takes the argument out, and returns the engine for the server that it names.
pub(crate) fn chosen(
    engine: &Engine,
    options: &Options,
    tool: &Tool,
    arguments: &mut Object,
) -> Result<Option<Engine>, Failure> {
    let Some(server) = arguments.remove(ARGUMENT) else { return Ok(None) };
    if !takes_one(tool) {
        return Err(Failure::invalid(format!("{} works on this machine only; leave out server", tool.name)));
    }
    if !are_offered(options) {
        return Err(Failure::invalid(format!(
            "server needs `monitor mcp serve --toolset {TOOLSET}`; nothing was run"
        )));
    }
    match server {
        // Some clients send this for an argument that they leave out. It is too little to act on.
        Value::String(name) if name.is_empty() && !tool.requires_confirmation() => Ok(None),
        Value::String(name) => Ok(Some(engine.on_server(&name)?)),
        _ => Err(Failure::invalid("server: give the name of a server in monitor's settings")),
    }
}
