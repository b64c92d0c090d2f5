//! The protocol's closed lists, limits and name shapes.

use serde_json::{Value, json};

use crate::Reply;
use crate::reply::UNKNOWN_VOCABULARY;

/// The wire version.
pub const PROTOCOL_VERSION: &str = "0.1";
/// The name of the protocol's MCP capability, whose value is `{"version": PROTOCOL_VERSION}`.
pub const EXTENSION: &str = "ai.mentu/monitors";

pub(crate) const MAX_LIMIT: usize = 200;
pub(crate) const DEFAULT_LIMIT: usize = 50;
pub(crate) const MAX_WAIT_SECONDS: u32 = 50;
pub(crate) const MAX_LAG: usize = 1000;
pub(crate) const DELIVERY_COUNT_LIMIT: u64 = 5;
pub(crate) const DEFAULT_MUTE_SECONDS: u64 = 604_800;
pub(crate) const DEFAULT_MAX_BODY: usize = 1 << 20;

pub(crate) type Words = &'static [&'static str];

pub(crate) const HORIZONS: Words = &["event", "minute", "hour", "day", "week", "month"];
pub(crate) const CAPABILITIES: Words = &["observe", "react", "act"];
pub(crate) const VISIBILITIES: Words = &["private", "shared", "public"];
pub(crate) const TIERS: Words = &["src", "measured", "derived", "unverified", "falsified"];
pub(crate) const ORIGINS: Words = &["human", "agent", "webhook", "probe", "system"];
pub(crate) const VERIFICATIONS: Words =
    &["human_verified", "machine_verified", "certified", "reported", "unverified"];
pub(crate) const SOURCE_KINDS: Words = &["shell", "ws", "http", "file", "feed", "cir", "formula", "log"];
pub(crate) const PROTOCOLS: Words = &["pull", "http", "mcp"];
pub(crate) const RESET_POLICIES: Words = &["earliest", "latest", "none"];

pub(crate) const PROTOCOL_PREFIX: &str = "ai.mentu.monitor.";
pub(crate) const PROTOCOL_EVENTS: Words = &[
    "configured",
    "subscribed",
    "subscription_retired",
    "lease",
    "rejected",
    "state",
    "bookmark",
    "contradiction",
    "contradiction_resolved",
];

pub(crate) fn word(field: &str, value: &Value, known: Words) -> Result<&'static str, Reply> {
    known.iter().copied().find(|word| value == word).ok_or_else(|| {
        UNKNOWN_VOCABULARY
            .because(format!("{field} must be one of: {}", known.join(", ")))
            .with(json!({"invalid": [field], "known": {field: known}}))
    })
}

/// `^[a-z0-9]+(\.[a-z0-9_-]+)+$`
pub(crate) fn observation_type<'a>(field: &str, value: &'a Value) -> Result<&'a str, Reply> {
    let is_part = |part: &str, also: &str| {
        !part.is_empty() && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9') || also.contains(c))
    };
    let is_type = |text: &&str| {
        text.split_once('.').is_some_and(|(first, rest)| {
            is_part(first, "") && rest.split('.').all(|part| is_part(part, "_-"))
        })
    };
    value.as_str().filter(is_type).ok_or_else(|| {
        UNKNOWN_VOCABULARY
            .because(format!("{field} takes lower-case words joined by dots, such as build.failed"))
            .with(json!({"invalid": [field]}))
    })
}

/// `^[\w.-]{2,64}$`
pub(crate) fn is_monitor_id(id: &str) -> bool {
    (2..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

/// The origin that an actor's prefix names, if the prefix is a known one.
pub(crate) fn origin_of(actor: &str) -> Option<&'static str> {
    match actor.split_once(':')?.0 {
        "user" => Some("human"),
        "hook" => Some("webhook"),
        prefix => ORIGINS.iter().copied().find(|origin| *origin == prefix),
    }
}
