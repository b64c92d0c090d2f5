//! The `codex` command: its arguments, and its JSON output. It cannot pause for a card, so it only gets tools that read.

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use monitor_model::Window;
use serde_json::{Value, json};

use super::child::Child;
use super::relay::Relay;
use super::{Event, POLL, briefing};
use crate::Ending;
use crate::assistant::Turn;

/// Its own ways to act, to read files and to reach other servers.
const FEATURES_OFF: &[&str] = &[
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "multi_agent",
    "plugins",
    "shell_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "view_image",
];
/// Not `monitor`, which the user may have configured with every tool.
const OWN_NAME: &str = "monitor_ask";
const LISTING_TIME: Duration = Duration::from_secs(30);

/// The MCP servers of the user's own configuration.
fn other_servers(program: &Path, relay: &Relay, run: &Window) -> io::Result<Vec<String>> {
    let (mut command, (sender, events)) = (Command::new(program), sync_channel(0));
    command.args(["mcp", "list", "--json"]);
    let mut child = Child::start(command, relay.folder(), "", sender)?;
    let window = run.dependant(LISTING_TIME);
    let polls = std::iter::from_fn(|| window.is_open().then(|| events.recv_timeout(POLL).ok()));
    match polls.flatten().next() {
        Some(Event::Said(Value::Array(servers))) => {
            Ok(servers.iter().filter_map(|it| Some(it["name"].as_str()?.into())).collect())
        }
        _ => Err(io::Error::other(format!("`codex mcp list` failed: {}", child.last_words()))),
    }
}

pub(super) fn command(turn: &Turn<'_>, relay: &Relay) -> io::Result<(Command, String)> {
    let ((server, arguments), (rules, question)) = (relay.server()?, briefing(turn));
    let (connection, program) =
        (&turn.conversation.connection, which::which_global("codex").map_err(io::Error::other)?);
    // A string or a list of them is the same in JSON as in TOML.
    let ours =
        format!("command={},args={},required=true,tool_timeout_sec=120", json!(server), json!(arguments));
    let others = other_servers(&program, relay, turn.run)?
        .into_iter()
        .map(|name| format!("mcp_servers.{name}.enabled=false"));
    let settings = others
        .chain([
            format!("mcp_servers.{OWN_NAME}={{{ours}}}"),
            r#"web_search="disabled""#.into(),
            r#"approval_policy="never""#.into(),
        ])
        .chain(FEATURES_OFF.iter().map(|feature| format!("features.{feature}=false")))
        .chain(connection.effort.iter().map(|effort| format!("model_reasoning_effort={}", json!(effort))));
    let mut command = Command::new(program);
    command
        .args(["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"])
        .args(settings.map(|setting| format!("--config={setting}")))
        .args(connection.model.iter().map(|model| format!("--model={model}")))
        .arg("-");
    Ok((command, format!("{rules}\n\nThe question:\n{question}")))
}

/// Takes in one line of output. Returns how the turn ends, if this ends it.
pub(super) fn read(line: &Value, turn: &mut Turn<'_>) -> Option<Result<(), Ending>> {
    let item = &line["item"];
    let deed = match (line["type"].as_str()?, item["type"].as_str()) {
        ("turn.completed", _) => {
            let counts = ["input_tokens", "output_tokens"].map(|name| line["usage"][name].as_u64());
            turn.answer.reported.tokens = counts.into_iter().flatten().reduce(u64::saturating_add);
            return Some(Ok(()));
        }
        ("turn.failed", _) => {
            let said = line["error"]["message"].as_str().unwrap_or("it failed");
            return Some(Err(Ending::Failed(format!("`codex` says: {said}"))));
        }
        ("error", _) => {
            turn.front.status(&crate::connection::without_keys(line["message"].as_str()?));
            return None;
        }
        ("item.completed", Some("agent_message")) => {
            turn.pause();
            turn.say(item["text"].as_str()?);
            return None;
        }
        (_, None | Some("agent_message" | "reasoning" | "todo_list" | "error")) => return None,
        (_, Some("mcp_tool_call")) if item["server"] == OWN_NAME => return None,
        (_, Some("mcp_tool_call")) => "call another server",
        (_, Some("command_execution")) => "run a command",
        (_, Some("file_change")) => "edit a file",
        (_, Some(_)) => "use a tool that is not monitor's",
    };
    Some(Err(Ending::Failed(format!("`codex` tried to {deed}, so the turn was ended"))))
}
