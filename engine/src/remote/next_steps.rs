//! A server's advice names its own pids. Followed here as it stands, it would reach another process.

use serde_json::Value;

/// The fields of a result that say what to do next.
const FIELDS: [&str; 4] = ["next", "next_action", "next_actions", "recovery"];
/// The commands and tools that take a pid or look at a machine.
const COMMANDS: [&str; 7] = ["analyze", "doctor", "investigate", "kill", "ports", "profile", "ps"];
const TOOLS: [&str; 4] =
    ["monitor_analyze", "monitor_investigate", "monitor_kill", "monitor_profile_capture"];

/// Adds the server to each command and tool call that a result suggests.
pub(super) fn name_server(result: &mut Value, server: &str) {
    visit(result, false, server);
}

/// `advice`, with the server added to each command in it.
pub(crate) fn with_server(advice: &str, server: &str) -> String {
    COMMANDS.iter().fold(advice.into(), |advice: String, command| {
        advice.replace(&format!("`monitor {command}"), &format!("`monitor --server {server} {command}"))
    })
}

fn visit(value: &mut Value, is_advice: bool, server: &str) {
    match value {
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| visit(value, FIELDS.contains(&name.as_str()), server))
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, is_advice, server)),
        Value::String(advice) if is_advice => {
            *advice = with_server(advice, server);
            for tool in TOOLS {
                *advice = advice.replace(tool, &format!("{tool} (server={server})"));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn advice_about_the_server_names_it_and_other_text_stays() {
        let mut result = json!({"name": "monitor_kill", "found": [{"next_actions": [
            "`monitor investigate 7` names the line", "monitor_analyze with pid=7", "`monitor issues` lists them"]}]});
        name_server(&mut result, "web");
        let expected = json!({"name": "monitor_kill", "found": [{"next_actions": [
            "`monitor --server web investigate 7` names the line", "monitor_analyze (server=web) with pid=7",
            "`monitor issues` lists them"]}]});
        assert_eq!(result, expected);
    }
}
