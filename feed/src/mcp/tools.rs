//! The protocol's thirteen MCP tools.

use serde_json::{Map, Value, json};

use crate::params::Params;
use crate::protocol::{Caller, Method, Standing};
use crate::reply::{INVALID, NOT_FOUND};
use crate::vocabulary::{
    CAPABILITIES, DEFAULT_MAX_BODY, HORIZONS, MAX_LIMIT, ORIGINS, PROTOCOLS, RESET_POLICIES, SOURCE_KINDS,
    TIERS, VERIFICATIONS, VISIBILITIES, Words,
};
use crate::{Cancel, Feed, Reply};

/// Shorter than over HTTP, to stay within MCP clients' timeouts.
const MAX_WAIT_SECONDS: u32 = 25;
const ACTIONS: Words = &["update", "pause", "resume", "retire"];

/// An MCP tool.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    /// The name to give [`Feed::call_tool`].
    pub name: &'static str,
    /// One line.
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// Whether it changes a monitor, the log, a cursor or a lease.
    pub is_write: bool,
}

struct Tool {
    name: &'static str,
    method: &'static str,
    description: &'static str,
    /// Names, parted by spaces.
    required: &'static str,
    optional: &'static str,
}

const TOOLS: [Tool; 13] = [
    Tool {
        name: "monitor_discover",
        method: "monitors/discover",
        description: "Show the feed's protocol version, capabilities and limits.",
        required: "",
        optional: "",
    },
    Tool {
        name: "monitor_list",
        method: "monitors/list",
        description: "List the public monitors, and those that the bearer can see.",
        required: "",
        optional: "bearer",
    },
    Tool {
        name: "monitor_get",
        method: "monitors/get",
        description: "Show a monitor's definition and the head of its log.",
        required: "id",
        optional: "bearer",
    },
    Tool {
        name: "monitor_state",
        method: "monitors/state",
        description: "Show whether a monitor is live, its counters and ages, and what is not known.",
        required: "id",
        optional: "bearer",
    },
    Tool {
        name: "monitor_create",
        method: "monitors/create",
        description: "Create a monitor. Keep its owner token: it is shown once.",
        required: "name horizon capabilities",
        optional: "id description owner source filter default_grant visibility types cadence ttl_seconds \
                   retire_after_mute_seconds budget rules subscribe_token registration_token",
    },
    Tool {
        name: "monitor_configure",
        method: "monitors/update",
        description: "Update, pause, resume or retire a monitor, with its owner token.",
        required: "id bearer action",
        optional: "patch reason rule",
    },
    Tool {
        name: "monitor_publish",
        method: "monitors/publish",
        description: "Append an observation to a monitor's log, with its owner token.",
        required: "id bearer type",
        optional: "subject data tags time actor on_behalf_of origin tier verification source_ref rule \
                   wasDerivedFrom supersedes",
    },
    Tool {
        name: "monitor_subscribe",
        method: "feeds/subscribe",
        description: "Get a durable cursor on a monitor, and its token. Ask for `act` to claim subjects.",
        required: "monitor subscriber",
        optional: "bearer capabilities filter from protocol sink reset_policy retire_after_mute_seconds",
    },
    Tool {
        name: "monitor_pull",
        method: "feeds/pull",
        description: "Read observations from the cursor. They come again until `next` is acknowledged.",
        required: "subscription bearer",
        optional: "cursor wait limit filter",
    },
    Tool {
        name: "monitor_ack",
        method: "feeds/ack",
        description: "Move the cursor to a pull's `next`, once everything before it is handled.",
        required: "subscription bearer cursor",
        optional: "",
    },
    Tool {
        name: "lease_claim",
        method: "leases/claim",
        description: "Take a subject for a while, so that no other subscriber works on it.",
        required: "subscription bearer subject",
        optional: "lease_duration_seconds note",
    },
    Tool {
        name: "lease_complete",
        method: "leases/complete",
        description: "Report that the work on a claimed subject is done.",
        required: "subscription bearer subject",
        optional: "outcome evidence note",
    },
    Tool {
        name: "lease_release",
        method: "leases/release",
        description: "Give a claimed subject back unfinished, for another subscriber to take.",
        required: "subscription bearer subject",
        optional: "reason",
    },
];

/// The thirteen tools.
pub fn tools() -> Vec<ToolSpec> {
    let spec = |tool: &Tool| {
        let required: Vec<_> = tool.required.split_whitespace().collect();
        let fields = required.iter().copied().chain(tool.optional.split_whitespace());
        let properties: Map<_, _> = fields.map(|field| (field.to_owned(), schema(field))).collect();
        ToolSpec {
            name: tool.name,
            description: tool.description,
            input_schema: json!({"type": "object", "properties": properties, "required": required}),
            is_write: matches!(Method::named(tool.method), Some(Method::Write(_))),
        }
    };
    TOOLS.iter().map(spec).collect()
}

fn schema(field: &str) -> Value {
    let of = |kind: &str, description: &str| json!({"type": kind, "description": description});
    let word = |known: Words| json!({"type": "string", "enum": known});
    let list = |items: Value| json!({"type": "array", "items": items});
    let text = json!({"type": "string"});
    let reference =
        json!({"type": "object", "properties": {"source": text, "id": text}, "required": ["source", "id"]});
    let seq_or = |pattern: &str, description: &str| {
        let forms = json!([{"type": "integer", "minimum": 0}, {"type": "string", "pattern": pattern}]);
        json!({"anyOf": forms, "description": description})
    };
    match field {
        "id" | "monitor" => of("string", "The monitor's id"),
        "bearer" => of("string", "The token that monitor_create or monitor_subscribe gave"),
        "subscription" => of("string", "The subscription's id"),
        "subscriber" => {
            of("string", "Your name. Subscribing again under it, with its token, keeps the cursor")
        }
        "subject" => of("string", "The work item, such as an issue's id"),
        "type" => of("string", "Lower-case words joined by dots, such as build.failed"),
        "owner" | "actor" | "on_behalf_of" => of("string", "prefix:name, such as agent:triage"),
        "time" => of("string", "RFC 3339"),
        "action" => word(ACTIONS),
        "horizon" => word(HORIZONS),
        "visibility" => word(VISIBILITIES),
        "origin" => word(ORIGINS),
        "tier" => word(TIERS),
        "verification" => word(VERIFICATIONS),
        "protocol" => word(PROTOCOLS),
        "reset_policy" => word(RESET_POLICIES),
        "capabilities" | "default_grant" => list(word(CAPABILITIES)),
        "types" => list(text),
        "rules" => list(of("object", "{id, when, then}")),
        "evidence" | "wasDerivedFrom" => list(reference),
        "supersedes" => reference,
        "source" => json!({"type": "object", "properties": {"kind": word(SOURCE_KINDS), "ref": text}}),
        "filter" => of(
            "object",
            "Lists: types (a trailing * is a prefix), sources, subjects, actors, tiers, origins, horizons, #tag. \
             Strings: since, until, text",
        ),
        "patch" => of("object", "For update: the monitor's fields to change"),
        "data" | "tags" | "cadence" | "budget" | "sink" => json!({"type": "object"}),
        "subscribe_token" => of("boolean", "Mint a token that subscribing will need"),
        "cursor" => seq_or("^[0-9]+$", "The next seq to deliver. In a pull, it replays from there"),
        "from" => {
            seq_or("^([0-9]+|head)$", "The first seq, or head for only what is new; the whole log if absent")
        }
        "wait" => {
            json!({"type": "number", "minimum": 0, "maximum": MAX_WAIT_SECONDS, "description": "Seconds"})
        }
        "limit" => json!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT}),
        "ttl_seconds" | "retire_after_mute_seconds" | "lease_duration_seconds" => {
            json!({"type": "integer", "minimum": 1})
        }
        _ => text,
    }
}

impl Feed {
    /// Calls one of [`tools`]. The reply's body is the tool's result, and [`Reply::is_error`] its `isError`.
    ///
    /// The caller counts as a user of this machine: it can subscribe to [`crate::ISSUES`] without a token.
    pub fn call_tool(&self, name: &str, arguments: Value, cancel: &Cancel) -> Reply {
        let caller = Caller { bearer: None, standing: Standing::Local };
        match method_and_params(name, arguments) {
            Ok((method, params)) => self.call_as(caller, &method, params.0.into(), cancel),
            Err(refusal) => refusal,
        }
    }
}

fn method_and_params(name: &str, arguments: Value) -> Result<(String, Params), Reply> {
    let unknown = || NOT_FOUND.because(format!("there is no tool {name:?}"));
    let tool = TOOLS.iter().find(|tool| tool.name == name).ok_or_else(unknown)?;
    if arguments.to_string().len() > DEFAULT_MAX_BODY {
        return Err(Reply::too_large(DEFAULT_MAX_BODY));
    }
    let mut params = Params::new(arguments)?;
    // A missing token is the method's to refuse, as on the other transports.
    let is_missing = |field: &&str| *field != "bearer" && params.get(field).is_none();
    let missing: Vec<_> = tool.required.split_whitespace().filter(is_missing).collect();
    if !missing.is_empty() {
        return Err(INVALID
            .because(format!("{name} needs {}", missing.join(", ")))
            .with(json!({"invalid": missing})));
    }
    match name {
        "monitor_configure" => {
            let action = crate::vocabulary::word("action", params.value("action"), ACTIONS)?;
            return Ok((format!("monitors/{action}"), params));
        }
        "monitor_pull" if params.number("wait")? > Some(MAX_WAIT_SECONDS.into()) => {
            params.0.insert("wait".to_owned(), MAX_WAIT_SECONDS.into());
        }
        _ => {}
    }
    Ok((tool.method.to_owned(), params))
}
