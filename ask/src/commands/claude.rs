//! The `claude` command: its arguments, its permission tool, and its `stream-json` output.

use std::io;
use std::process::Command;

use monitor_mcp::{Listed, Object};
use serde_json::{Value, json};

use super::briefing;
use super::relay::Relay;
use crate::Ending;
use crate::assistant::Turn;

/// `claude` calls this before any tool that is not allowed by name, and keeps it from the model.
pub(super) const PERMISSION_TOOL: &str = "approve";
const SERVER: &str = "monitor";
const MOST_DOLLARS: &str = "0.75";
/// A card waits for as long as the user does.
const DAY_MS: &str = "86400000";

fn full_name(tool: &str) -> String {
    format!("mcp__{SERVER}__{tool}")
}

pub(super) fn permission_tool() -> Listed {
    let properties = json!({"tool_name": {"type": "string"}, "input": {"type": "object"}, "tool_use_id": {"type": "string"}});
    let input = Object::from_iter([("type".into(), "object".into()), ("properties".into(), properties)]);
    Listed {
        name: PERMISSION_TOOL,
        description: "Asks the user whether a call may be made.",
        input,
        writes: false,
    }
}

pub(super) fn command(turn: &Turn<'_>, relay: &Relay) -> io::Result<(Command, String)> {
    let ((program, arguments), (rules, question)) = (relay.server()?, briefing(turn));
    // In a prompt, `@path` would have it read that file, and an earlier answer may repeat any process's name.
    let rules_file = relay.folder().join("rules");
    std::fs::write(&rules_file, rules)?;
    let servers = json!({"mcpServers": {SERVER: {"command": program, "args": arguments}}});
    let reads = turn.toolbox.tools().into_iter().filter(|tool| !tool.writes).map(|tool| full_name(tool.name));
    let (connection, mut command) = (
        &turn.conversation.connection,
        Command::new(which::which_global("claude").map_err(io::Error::other)?),
    );
    command
        .args(["--print", "--output-format", "stream-json", "--verbose", "--include-partial-messages"])
        .args(["--no-session-persistence", "--disable-slash-commands", "--max-budget-usd", MOST_DOLLARS])
        .args(["--tools", "", "--strict-mcp-config", "--mcp-config", &servers.to_string()])
        .args([
            "--allowedTools",
            &Vec::from_iter(reads).join(","),
            "--permission-prompt-tool",
            &full_name(PERMISSION_TOOL),
        ])
        .args(["--setting-sources", "user", "--system-prompt-file"])
        .arg(rules_file)
        .args(connection.model.iter().map(|model| format!("--model={model}")))
        .args(connection.effort.iter().map(|effort| format!("--effort={effort}")))
        .envs([
            ("MCP_TOOL_TIMEOUT", DAY_MS),
            ("ENABLE_TOOL_SEARCH", "false"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ]);
    Ok((command, question.into()))
}

/// Answers a call of the permission tool.
pub(super) fn permit(asked: &Object, granted: &mut Vec<(String, Object)>, turn: &mut Turn<'_>) -> Value {
    let denial =
        json!({"behavior": "deny", "message": "The user did not allow this call, and nothing was done."});
    let tool =
        asked.get("tool_name").and_then(Value::as_str).and_then(|name| name.strip_prefix(&full_name("")));
    let Some((tool, input)) = tool.zip(asked.get("input").and_then(Value::as_object)) else { return denial };
    let arguments = turn.toolbox.exact(tool, input.clone());
    if !turn.approve(tool, &arguments) {
        turn.call(tool, arguments, false);
        return denial;
    }
    granted.push((tool.into(), arguments));
    json!({"behavior": "allow", "updatedInput": input})
}

/// Takes in one line of output. Returns how the turn ends, if this ends it.
pub(super) fn read(line: &Value, turn: &mut Turn<'_>) -> Option<Result<(), Ending>> {
    let event = &line["event"];
    match (line["type"].as_str()?, event["type"].as_str().or(line["subtype"].as_str()).unwrap_or_default()) {
        ("stream_event", "message_start") => {
            turn.answer.reported.model = event["message"]["model"].as_str().map(String::from);
            turn.pause();
        }
        ("stream_event", "content_block_delta") => turn.say(event["delta"]["text"].as_str()?),
        ("system", "api_retry") => {
            turn.front.status(&format!("The provider failed ({}); claude asks again", line["error"]))
        }
        ("result", subtype) => {
            let counts =
                ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
            turn.answer.reported.tokens =
                counts.iter().filter_map(|name| line["usage"][name].as_u64()).reduce(u64::saturating_add);
            turn.answer.reported.cost_usd = line["total_cost_usd"].as_f64();
            let result = line["result"].as_str().or(line["errors"][0].as_str()).unwrap_or(subtype);
            return Some(match subtype {
                "error_max_budget_usd" => Err(Ending::Ceiling(format!(
                    "it reached the ceiling of ${MOST_DOLLARS}; ask again to go on"
                ))),
                "success" if line["is_error"] != true => {
                    // A reply that it had to fetch again does not stream.
                    if !turn.answer.text.trim_end().ends_with(result.trim()) {
                        turn.pause();
                        turn.say(result);
                    }
                    Ok(())
                }
                _ => Err(Ending::Failed(format!("`claude` says: {result}"))),
            });
        }
        _ => {}
    }
    None
}
