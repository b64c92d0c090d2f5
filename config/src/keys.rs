//! The one list of keys: how each is read and shown, and who may change it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use crate::values::{
    NO_PASSWORD, choice, duration, duration_text, flag, host, lifetime, lifetime_value, percent,
    percent_value, port, size, size_value, store, text, word,
};
use crate::{Address, Display, Server, Settings};

pub(crate) const SERVERS: &str = "servers";
/// The sections that a tool may change. None of them holds a destination, a path or a command.
const TOOL_SECTIONS: [&str; 4] = ["thresholds", "intervals", "retention", "display"];
const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);
const MONTH: Duration = Duration::from_secs(30 * 86_400);

/// A key's name, its reader, and its value with credentials hidden.
type Key<T> = (&'static str, fn(&mut T, &Value) -> Result<(), String>, fn(&T) -> Value);

macro_rules! key {
    ($name:literal, $($field:ident).+, $read:expr, $show:expr) => {
        (
            $name,
            |within, value| $read(value).map(|read| within.$($field).+ = read),
            |within| json!($show(within.$($field).+.to_owned())),
        )
    };
}

fn same<T>(value: T) -> T {
    value
}

fn shown(address: Option<Address>) -> Option<String> {
    address.map(|address| address.to_string())
}

#[rustfmt::skip]
const KEYS: &[Key<Settings>] = &[
    key!("thresholds.cpu", thresholds.cpu, percent, percent_value),
    key!("thresholds.memory", thresholds.memory, percent, percent_value),
    key!("thresholds.disk", thresholds.disk, percent, percent_value),
    key!("intervals.tick", intervals.tick, |v| duration(v, SECOND / 10..=HOUR), duration_text),
    key!("intervals.sick_for", intervals.sick_for, |v| duration(v, SECOND..=HOUR), duration_text),
    key!("intervals.alert_cooldown", intervals.alert_cooldown, cooldown, duration_text),
    key!("intervals.investigation_cooldown", intervals.investigation_cooldown, cooldown, duration_text),
    key!("retention.evidence", retention.evidence, lifetime, lifetime_value),
    key!("retention.alerts", retention.alerts, lifetime, lifetime_value),
    key!("retention.disk_cap", retention.disk_cap, size, size_value),
    key!("retention.metrics", retention.metrics, |v| duration(v, 60 * SECOND..=HOUR), duration_text),
    key!("webhook.url", webhook, |v| text(v).and_then(Address::webhook).map(Some), shown),
    key!("display.theme", display.theme, theme, same),
    key!("display.layout", display.layout, layout, same),
    key!("machine.accept_container", machine.accept_container, flag, same),
    key!("stores.issues", stores.issues, |v| store(v).map(Some), shown),
    key!("stores.evidence", stores.evidence, |v| store(v).map(Some), shown),
    key!("stores.metadata_credentials", stores.metadata_credentials, flag, same),
];

const SERVER_KEYS: &[Key<Server>] = &[
    key!("host", host, host, same),
    key!("user", user, |v| word(v).map(Some), same),
    key!("port", port, |v| port(v).map(Some), same),
    key!("key", key, |v| text(v).map(|path| Some(path.into())), path_text),
    key!("bin", bin, |v| text(v).map(String::from), same),
    key!("local", local, flag, same),
    key!("sudo", sudo, flag, same),
    key!("push", push, flag, same),
];

fn cooldown(value: &Value) -> Result<Duration, String> {
    duration(value, Duration::ZERO..=MONTH)
}

fn theme(value: &Value) -> Result<&'static str, String> {
    choice(value, Display::THEMES)
}

fn layout(value: &Value) -> Result<&'static str, String> {
    choice(value, Display::LAYOUTS)
}

fn path_text(path: Option<std::path::PathBuf>) -> Option<String> {
    path.map(|path| path.to_string_lossy().into_owned())
}

/// Why a key cannot take a value.
#[derive(Clone, Debug)]
pub(crate) enum Problem {
    Unknown { nearest: String },
    Invalid(String),
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unknown { nearest } => write!(f, "is not a setting; the nearest is {nearest}"),
            Self::Invalid(why) => f.write_str(why),
        }
    }
}

/// A dotted key as the tables that lead to it. A server's name may hold dots itself.
pub(crate) fn parts_of(key: &str) -> Vec<&str> {
    match key.split_once('.') {
        Some((SERVERS, rest)) => match rest.rsplit_once('.') {
            Some((name, field)) => vec![SERVERS, name.trim_matches('"'), field],
            None => vec![SERVERS, rest],
        },
        _ => key.split('.').collect(),
    }
}

pub(crate) fn is_section(name: &str) -> bool {
    name == SERVERS || KEYS.iter().any(|(key, ..)| key.split('.').next() == Some(name))
}

/// The keys that a tool may change.
pub fn writable_keys() -> Vec<&'static str> {
    let is_allowed =
        |key: &&str| key.split('.').next().is_some_and(|section| TOOL_SECTIONS.contains(&section));
    KEYS.iter().map(|(key, ..)| *key).filter(is_allowed).collect()
}

/// The valid key that is most like `key`. A right name in the wrong section counts as very like.
pub(crate) fn nearest(key: &str) -> String {
    let server = match parts_of(key)[..] {
        [SERVERS, name, _] => name,
        _ => "NAME",
    };
    let of_server = SERVER_KEYS.iter().map(|(field, ..)| format!("{SERVERS}.{server}.{field}"));
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let key: String = key.to_lowercase().chars().take(200).collect();
    let likeness =
        |known: &String| strsim::jaro_winkler(&key, known) + strsim::jaro_winkler(&last(&key), &last(known));
    let known = KEYS.iter().map(|(key, ..)| (*key).to_owned()).chain(of_server);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

impl Settings {
    /// Every key and its value, null where it has none. Credentials in URLs are hidden.
    pub fn values(&self) -> BTreeMap<String, Value> {
        let of_servers = self.servers.iter().flat_map(|(name, server)| {
            SERVER_KEYS
                .iter()
                .map(move |(field, _, show)| (format!("{SERVERS}.{name}.{field}"), show(server)))
        });
        KEYS.iter().map(|(key, _, show)| ((*key).into(), show(self))).chain(of_servers).collect()
    }

    /// The server of that name, added if it is new.
    pub(crate) fn server(&mut self, name: &str) -> Result<&mut Server, Problem> {
        let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
        if !(1..=255).contains(&name.len()) || name.starts_with('-') || !name.chars().all(is_plain) {
            return Err(Problem::Invalid("needs a server name of letters, digits and . _ -".into()));
        }
        Ok(self.servers.entry(name.into()).or_insert_with(|| Server::named(name)))
    }

    /// Sets one key, and returns the value as it is shown.
    pub(crate) fn set(&mut self, parts: &[&str], value: &Value) -> Result<Value, Problem> {
        fn apply<T>(
            keys: &[Key<T>],
            name: &str,
            within: &mut T,
            value: &Value,
        ) -> Option<Result<Value, String>> {
            let (_, read, show) = keys.iter().find(|(key, ..)| *key == name)?;
            Some(read(within, value).map(|()| show(within)))
        }
        let key = parts.join(".");
        let outcome = match parts {
            [SERVERS, _, "password" | "passphrase"] => Some(Err(NO_PASSWORD.into())),
            [SERVERS, name, field] => apply(SERVER_KEYS, field, self.server(name)?, value),
            [SERVERS] | [SERVERS, _] => Some(Err("must be a table, written [servers.NAME]".into())),
            [_, _] => apply(KEYS, &key, self, value),
            _ => None,
        };
        outcome.ok_or_else(|| Problem::Unknown { nearest: nearest(&key) })?.map_err(Problem::Invalid)
    }
}
