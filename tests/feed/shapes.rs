//! The fields that each of the protocol's objects must have.

use monitor_feed::Reply;
use serde_json::Value;

/// `field:type`, where `?` allows null, and a type with `|` lists the allowed strings.
const MONITOR: &str = "id:string name:string description:string? owner:string source.kind:string filter:object
    horizon:event|minute|hour|day|week|month capabilities:array default_grant:array types:array cadence:object
    visibility:private|shared|public ttl_seconds:count? retire_after_mute_seconds:count? budget:object? rules:array
    version:count attested:bool created:time updated:time active:bool head:count limits.max_limit:count
    limits.default_limit:count limits.max_wait_seconds:count limits.retention_floor:count limits.auth_required:bool";
const OBSERVATION: &str = "specversion:1.0| id:string source:string type:string subject:string? time:time
    datacontenttype:application/json| sequence:string tier:src|measured|derived|unverified|falsified
    origin:human|agent|webhook|probe|system verified:human_verified|machine_verified|certified|reported|unverified
    horizon:string actor:string data.tags.monitor:string data.provenance.origin:string data.provenance.tier:string
    data.provenance.verification:string data.provenance.actor:string data.provenance.on_behalf_of:string?
    data.provenance.attested:bool data.provenance.source_ref:string? data.provenance.rule:string?
    data.provenance.wasDerivedFrom:array data.provenance.wasAttributedTo:string data.provenance.supersedes:object?";
const SUBSCRIPTION: &str =
    "id:string monitor:string subscriber:string filter:object capabilities:array cursor:count
    reset_policy:earliest|latest|none protocol:pull|http|mcp sink:object? retire_after_mute_seconds:count?
    created:time last_pull:time? active:bool lag:count";
const LEASE: &str =
    "subject:string holder:string? lease_duration_seconds:count acquire_time:time renew_time:time
    lease_transitions:count attempts:count delivery_count_limit:count";
const STATE: &str =
    "monitor:string as_of:time as_of_seq:count head:count retention_floor:count covers_until:time?
    computed_from.seq_from:count computed_from.seq_to:count ttl_ms:count supersedes:object? live.value:bool
    live.reason:paused|retired? last:object? counters.observations:count counters.delivered:count
    counters.acted:count counters.subscriptions_active:count counters.rejected:count
    ages.since_last_observation_s:count? ages.since_last_pull_s:count? ages.since_last_source_contact_s:count?
    contradictions_open:count confidence.value:count? confidence.computed_by:string
    confidence.inputs.present:array confidence.inputs.missing:array confidence.gaps:array";
const PAGE: &str =
    "subscription:string monitor:string cursor:count head:count lag:count retention_floor:count
    next:count redelivered:count observations:array";
const ERROR: &str = "code:string error:string done:array";

/// Returns the names of the shapes that it found.
pub(crate) fn check(reply: &Reply) -> Vec<&'static str> {
    let mut found = Vec::new();
    if reply.is_error() {
        fits(&reply.body, ERROR);
        found.push("error");
    }
    walk(&reply.body, &mut found);
    found
}

fn walk(value: &Value, found: &mut Vec<&'static str>) {
    let shapes = [
        ("default_grant", "monitor", MONITOR),
        ("specversion", "observation", OBSERVATION),
        ("reset_policy", "subscription", SUBSCRIPTION),
        ("acquire_time", "lease", LEASE),
        ("as_of", "state", STATE),
        ("next", "page", PAGE),
    ];
    for (_, name, shape) in shapes.iter().filter(|(mark, ..)| value.get(mark).is_some()) {
        fits(value, shape);
        found.push(name);
    }
    match value {
        Value::Array(items) => items.iter().for_each(|item| walk(item, found)),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "known").for_each(|(_, it)| walk(it, found))
        }
        _ => {}
    }
}

fn fits(object: &Value, shape: &str) {
    for (path, kind) in shape.split_whitespace().map(|field| field.split_once(':').unwrap()) {
        let value = object.pointer(&format!("/{}", path.replace('.', "/")));
        let value = value.unwrap_or_else(|| panic!("{path} is missing from {object}"));
        let text = value.as_str().unwrap_or_default();
        let fits = match kind.trim_end_matches('?') {
            _ if value.is_null() => kind.ends_with('?'),
            "string" => value.is_string(),
            "count" => value.is_u64(),
            "bool" => value.is_boolean(),
            "array" => value.is_array(),
            "object" => value.is_object(),
            "time" => text.replace(|c: char| c.is_ascii_digit(), "0") == "0000-00-00T00:00:00.000Z",
            words => !text.is_empty() && words.split('|').any(|word| word == text),
        };
        assert!(fits, "{path} is not {kind} in {object}");
    }
}
