//! The tool reference in Markdown, made from the definitions.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::tool::{Effect, Tool};
use crate::{servers, toolsets};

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
    let reach = if tool.leaves_this_host { ", and can leave this host" } else { "" };
    let mut parts = vec![format!("### `{}`", tool.name), format!("*{effect}{reach}.* {}", tool.description)];
    let is_required = |name: &str| {
        tool.input
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|all| all.iter().any(|one| one == name))
    };
    let mut arguments: Vec<_> = tool.arguments().filter(|(name, _)| *name != "expected_runtime_id").collect();
    arguments.sort_by_key(|(name, _)| (!is_required(name), *name));
    let row = |(name, schema): (&String, &Value)| {
        let meaning =
            schema["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
        let required = if is_required(name) { ", required" } else { "" };
        format!("\n| `{name}` | {}{required} | {meaning} |", kind(schema))
    };
    let rows: String = arguments.into_iter().map(row).chain(servers::reference_row(tool)).collect();
    if !rows.is_empty() {
        parts.push(format!("| Argument | Type | Meaning |\n|---|---|---|{rows}"));
    }
    let (output, mut fields) = (Value::Object(tool.output.clone()), BTreeSet::new());
    collect_fields(&output["anyOf"][0], &output, &mut fields);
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

fn collect_fields(schema: &Value, root: &Value, fields: &mut BTreeSet<String>) {
    fields
        .extend(schema["properties"].as_object().into_iter().flatten().map(|(name, _)| format!("`{name}`")));
    let referred = schema["$ref"].as_str().and_then(|place| root.pointer(place.strip_prefix('#')?));
    for part in schema["anyOf"].as_array().into_iter().flatten().chain(referred) {
        collect_fields(part, root, fields);
    }
}
