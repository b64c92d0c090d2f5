//! Filters: every key must match, and any value within a list may.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Reply;
use crate::observation::{Kind, Observation};
use crate::reply::INVALID_FILTER;
use crate::time::{self, Millis};
use crate::vocabulary::{HORIZONS, ORIGINS, TIERS, Words};

const LIST_KEYS: Words = &["types", "sources", "subjects", "actors", "tiers", "origins", "horizons"];
const OTHER_KEYS: Words = &["since", "until", "text", "limit", "#<tag>"];
const MAX_VALUES: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub(crate) struct Filter {
    written: Map<String, Value>,
    lists: BTreeMap<String, BTreeSet<String>>,
    since: Option<Millis>,
    until: Option<Millis>,
    lowercase_text: Option<String>,
}

/// What is wrong with a filter.
#[derive(Debug, thiserror::Error)]
#[error("{sentence}")]
pub(crate) struct Flaw {
    invalid: Vec<String>,
    sentence: String,
}

impl Flaw {
    fn new(invalid: &str, sentence: String) -> Self {
        Self { invalid: vec![invalid.to_owned()], sentence }
    }

    pub(crate) fn refusal(self, known_types: &BTreeSet<String>) -> Reply {
        let known_keys = [LIST_KEYS, OTHER_KEYS].concat();
        INVALID_FILTER
            .because(self.sentence)
            .with(json!({"invalid": self.invalid, "known_keys": known_keys, "known_types": known_types}))
    }
}

impl From<Filter> for Value {
    fn from(filter: Filter) -> Self {
        Self::Object(filter.written)
    }
}

impl TryFrom<Value> for Filter {
    type Error = Flaw;

    fn try_from(value: Value) -> Result<Self, Flaw> {
        let written = match value {
            Value::Null => Map::new(),
            Value::Object(written) => written,
            _ => return Err(Flaw::new("filter", "a filter must be an object".to_owned())),
        };
        let is_known = |key: &str| is_list_key(key) || (OTHER_KEYS.contains(&key) && !key.starts_with('#'));
        let invalid: Vec<_> = written.keys().filter(|key| !is_known(key)).cloned().collect();
        if !invalid.is_empty() {
            let sentence = format!("a filter has no key {}; see known_keys", invalid.join(", "));
            return Err(Flaw { invalid, sentence });
        }
        let mut filter = Self::default();
        for (key, value) in &written {
            filter.set(key, value)?;
        }
        if filter.lists.values().map(|list| list.len().max(1)).sum::<usize>() > MAX_VALUES {
            return Err(Flaw::new("filter", format!("a filter can list at most {MAX_VALUES} values")));
        }
        Ok(Self { written, ..filter })
    }
}

impl Filter {
    fn set(&mut self, key: &str, value: &Value) -> Result<(), Flaw> {
        let flaw = |expected: &str| Flaw::new(key, format!("{key} in a filter must be {expected}"));
        let time = || value.as_str().and_then(time::parse).ok_or_else(|| flaw("an RFC 3339 time"));
        match key {
            "since" => self.since = Some(time()?),
            "until" => self.until = Some(time()?),
            "text" => {
                self.lowercase_text = Some(value.as_str().ok_or_else(|| flaw("a string"))?.to_lowercase())
            }
            "limit" if value.as_u64() >= Some(1) => {}
            "limit" => return Err(flaw("a whole number, 1 or more")),
            _ => {
                let read = |item: &Value| scalar(item).filter(|_| item.is_string() || key.starts_with('#'));
                let list: Option<BTreeSet<_>> =
                    value.as_array().and_then(|list| list.iter().map(read).collect());
                let list = list.ok_or_else(|| flaw("a list of strings"))?;
                if let Some(known) = closed_list(key)
                    && let Some(unknown) = list.iter().find(|word| !known.contains(&word.as_str()))
                {
                    return Err(Flaw::new(unknown, format!("{key} in a filter takes: {}", known.join(", "))));
                }
                self.lists.insert(key.to_owned(), list);
            }
        }
        Ok(())
    }

    pub(crate) fn list(&self, key: &str) -> Option<&BTreeSet<String>> {
        self.lists.get(key)
    }

    pub(crate) fn check_types(&self, known: &BTreeSet<String>) -> Result<(), Flaw> {
        let is_unknown = |pattern: &&String| !known.iter().any(|name| type_matches(pattern, name));
        let invalid: Vec<_> = self.list("types").into_iter().flatten().filter(is_unknown).cloned().collect();
        if invalid.is_empty() {
            return Ok(());
        }
        let sentence = format!("the monitor has no type {}; see known_types", invalid.join(", "));
        Err(Flaw { invalid, sentence })
    }

    /// Keeps only the listed values that `stored` has too, so that an inline filter cannot widen it.
    pub(crate) fn narrow_to(&mut self, stored: &Self) -> Result<(), Reply> {
        for (key, list) in &mut self.lists {
            let Some(allowed) = stored.list(key) else { continue };
            list.retain(|value| allowed.contains(value));
            if list.is_empty() {
                let sentence =
                    format!("an inline filter only narrows, and its {key} are not the subscription's");
                return Err(INVALID_FILTER
                    .because(sentence)
                    .with(json!({"key": key, "stored": stored.written.get(key)})));
            }
        }
        Ok(())
    }

    /// Whether some kinds may fail [`Filter::passes_kind`].
    pub(crate) fn selects_kinds(&self) -> bool {
        self.lists.keys().any(|key| key != "subjects" && !key.starts_with('#'))
    }

    /// Whether an observation's kind is all that it takes to judge it.
    pub(crate) fn is_decided_by_kind(&self) -> bool {
        self.lists.keys().all(|key| key != "subjects" && !key.starts_with('#'))
            && (self.since, self.until, &self.lowercase_text) == (None, None, &None)
    }

    pub(crate) fn passes_kind(&self, kind: &Kind) -> bool {
        self.lists.iter().all(|(key, list)| match key.as_str() {
            "types" => list.iter().any(|pattern| type_matches(pattern, &kind.type_name)),
            "sources" => list.contains(&kind.source()),
            "actors" => list.contains(&kind.actor),
            "tiers" => list.contains(&kind.tier),
            "origins" => list.contains(&kind.origin),
            "horizons" => list.contains(&kind.horizon),
            _ => true,
        })
    }

    pub(crate) fn passes(&self, observation: &Observation) -> bool {
        let Observation { kind, subject, time, data, .. } = observation;
        self.passes_kind(kind)
            && self.list("subjects").is_none_or(|list| subject.as_ref().is_some_and(|it| list.contains(it)))
            && self.since.is_none_or(|since| since <= *time)
            && self.until.is_none_or(|until| *time <= until)
            && self.lowercase_text.as_ref().is_none_or(|text| {
                subject.iter().chain([data]).any(|searched| searched.to_lowercase().contains(text))
            })
            && self.passes_tags(data)
    }

    fn passes_tags(&self, data: &str) -> bool {
        #[derive(Deserialize)]
        struct Tagged {
            tags: Value,
        }
        let mut tags = None;
        self.lists.iter().filter_map(|(key, list)| Some((key.strip_prefix('#')?, list))).all(
            |(name, list)| {
                let tags = tags.get_or_insert_with(|| {
                    serde_json::from_str(data).map_or(Value::Null, |it: Tagged| it.tags)
                });
                let tag = &tags[name];
                let values = tag.as_array().map_or(std::slice::from_ref(tag), Vec::as_slice);
                values.iter().filter_map(scalar).any(|value| list.contains(&value))
            },
        )
    }
}

/// One of the fixed list keys, or `^#[A-Za-z_][\w-]*$`.
pub(crate) fn is_list_key(key: &str) -> bool {
    LIST_KEYS.contains(&key)
        || key.strip_prefix('#').is_some_and(|name| {
            name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        })
}

fn closed_list(key: &str) -> Option<Words> {
    match key {
        "tiers" => Some(TIERS),
        "origins" => Some(ORIGINS),
        "horizons" => Some(HORIZONS),
        _ => None,
    }
}

fn type_matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
