//! The tool reference in Markdown, made from the definitions.

use std::collections::BTreeSet;

use monitor_model::RunContext;
use serde_json::Value;

use crate::tool::{Effect, Tool};
use crate::{schema, servers, toolsets};

/// Every tool of every toolset, with its arguments and the fields of its result.
pub fn reference() -> String {
    let mut sections = Vec::new();
    for (name, toolset) in toolsets::all() {
        sections.push(name.map_or("## The default tools".into(), |name| format!("## `--toolset {name}`")));
        sections.extend(toolset.tools().iter().map(describe));
    }
    sections.join("\n\n") + "\n"
}

fn describe(tool: &Tool) -> String {
    let effect = match tool.effect {
        Effect::Reads => "Reads",
        Effect::Sets | Effect::Adds => "Writes",
        Effect::Destroys => "Destroys",
    };
    let reach = match (tool.leaves_this_host, servers::takes_one(tool)) {
        (true, _) => ", and can leave this host",
        (_, true) => "; takes `server`",
        _ => "",
    };
    let mut parts = vec![format!("### `{}`", tool.name), format!("*{effect}{reach}.* {}", tool.description)];
    let is_required = |name: &str| {
        tool.input
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|all| all.iter().any(|one| one == name))
    };
    // The manual says these once for all tools.
    let labels = if tool.arguments().any(|(name, _)| name == "git_sha") {
        schema::of_arguments::<RunContext>()
    } else {
        Default::default()
    };
    let is_common = |name: &str| {
        ["confirm", "expected_runtime_id"].contains(&name)
            || labels.get("properties").is_some_and(|it| it.get(name).is_some())
    };
    let mut arguments: Vec<_> = tool.arguments().filter(|(name, _)| !is_common(name)).collect();
    arguments.sort_by_key(|(name, _)| (!is_required(name), *name));
    let item = |(name, schema): (&String, &Value)| {
        let meaning = schema["description"].as_str().unwrap_or_default().replace('\n', " ");
        let required = if is_required(name) { ", required" } else { "" };
        format!("- `{name}` ({}{required}): {meaning}", kind(schema)).trim_end_matches([':', ' ']).to_owned()
    };
    parts.extend((!arguments.is_empty()).then(|| Vec::from_iter(arguments.into_iter().map(item)).join("\n")));
    let result = tool.output.get("anyOf").and_then(|shapes| shapes.get(0)?.as_object());
    let shapes = result.into_iter().flat_map(|result| schema::shapes(&tool.output, result));
    let fields = shapes.filter_map(|shape| shape.get("properties")?.as_object()).flatten();
    let fields = BTreeSet::from_iter(fields.map(|(name, _)| format!("`{name}`")));
    let bare = tool.bare_list.map(|list| format!(" Its text is `{list}` alone.")).unwrap_or_default();
    if !fields.is_empty() {
        parts.push(format!("Result: {}.{bare}", Vec::from_iter(fields).join(", ")));
    }
    parts.join("\n\n")
}

fn kind(schema: &Value) -> String {
    match (schema["enum"].as_array(), schema["type"].as_str()) {
        (Some(values), _) => values
            .iter()
            .filter_map(Value::as_str)
            .map(|value| format!("`{value}`"))
            .collect::<Vec<_>>()
            .join(", "),
        (None, Some("array")) => format!("list of {}", kind(&schema["items"])),
        (None, name) => name.unwrap_or("any").into(),
    }
}
