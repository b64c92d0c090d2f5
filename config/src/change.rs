//! Changing settings: all of a request or none of it, with the user's comments left in place.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::address::is_secret_name;
use crate::file::text_of;
use crate::keys::{Problem, SERVERS, parts_of, writable_keys};
use crate::parse::{VERSION, VERSION_KEY, parse};
use crate::replace::Held;
use crate::text::{MAX_BYTES, Text};
use crate::{Refusal, Settings, SettingsError, SettingsFile};

/// Who asks for a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editor {
    /// A person, who may change any key.
    User,
    /// A program acting for one, which may change only [`writable_keys`].
    Tool,
}

/// What a request changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Changed {
    /// The keys whose values differ now. Credentials in URLs are hidden.
    pub changed: BTreeMap<String, Change>,
    /// A mistake that the file had before, and still has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remaining_mistake: Option<String>,
}

/// One key's change.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Change {
    /// Its value before, null if it had none.
    pub from: Value,
    /// Its value now.
    pub to: Value,
}

impl SettingsFile {
    /// Sets each key to its value. Text is read as the key's type, and null takes the key out of the file.
    /// A mistake in another key is no obstacle, so that a broken file can be mended one key at a time.
    pub fn change(&self, changes: &[(&str, Value)], editor: Editor) -> Result<Changed, SettingsError> {
        check_rights(changes, editor)?;
        let path = self.path()?;
        let unwritten = |cause| SettingsError::Write { file: path.into(), cause };
        let held = Held::lock(path).map_err(unwritten)?;
        let text = text_of(path, false)?;
        let before = parse(path, &text)?.settings;
        let mut document =
            editable(&text.content).map_err(|error| unwritten(std::io::Error::other(error)))?;
        for (key, value) in changes {
            apply(&mut document, key, value)?;
        }
        let edited = Text { content: document.to_string(), ..text };
        let after = parse(path, &edited)?;
        let content = if edited.had_crlf { edited.content.replace('\n', "\r\n") } else { edited.content };
        if content.len() as u64 > MAX_BYTES {
            return Err(unwritten(std::io::ErrorKind::FileTooLarge.into()));
        }
        held.replace(content.as_bytes()).map_err(unwritten)?;
        Ok(Changed {
            changed: differences(&before, &after.settings),
            remaining_mistake: after.mistake.map(|mistake| mistake.to_string()),
        })
    }
}

fn check_rights(changes: &[(&str, Value)], editor: Editor) -> Result<(), Refusal> {
    let those = |is_refused: &dyn Fn(&str) -> bool| {
        let keys =
            changes.iter().map(|(key, _)| *key).filter(|key| editor == Editor::Tool && is_refused(key));
        Some(keys.map(String::from).collect::<Vec<_>>()).filter(|keys| !keys.is_empty())
    };
    if changes.is_empty() {
        return Err(Refusal::Empty);
    }
    if let Some(refused_keys) = those(&is_secret_name) {
        return Err(Refusal::SecretName { refused_keys });
    }
    let writable_keys = writable_keys();
    match those(&|key| !writable_keys.contains(&key)) {
        Some(refused_keys) => Err(Refusal::NotWritable { refused_keys, writable_keys }),
        None => Ok(()),
    }
}

/// The document, with its version stated.
fn editable(content: &str) -> Result<DocumentMut, String> {
    let parsed = |text: &str| text.parse::<DocumentMut>().map_err(|error| error.message().to_owned());
    let document = parsed(content)?;
    if document.contains_key(VERSION_KEY) {
        return Ok(document);
    }
    let gap = if content.is_empty() { "" } else { "\n" };
    parsed(&format!("{VERSION_KEY} = {VERSION}\n{gap}{content}"))
}

fn apply(document: &mut DocumentMut, key: &str, value: &Value) -> Result<(), Refusal> {
    let parts = parts_of(key);
    let checked = Settings::default().set(&parts, value);
    let refusal = |problem| match problem {
        Problem::Unknown { nearest } => Refusal::UnknownKey { key: key.into(), nearest },
        Problem::Invalid(problem) => Refusal::InvalidValue { key: key.into(), problem },
    };
    if value.is_null() {
        let whole_server =
            key.split_once('.').map(|(section, name)| [section, name]).filter(|[s, _]| *s == SERVERS);
        let mut take = |parts: &[&str]| remove(document.as_table_mut(), parts).is_some();
        let was_there = take(&parts) || whole_server.is_some_and(|parts| take(&parts));
        return match checked {
            Err(unknown @ Problem::Unknown { .. }) if !was_there => Err(refusal(unknown)),
            _ => Ok(()),
        };
    }
    // What is shown of a text may have parts hidden, so a text is stored as it was given.
    let stored: toml_edit::Value = match checked.map_err(refusal)? {
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => {
            number.as_i64().map_or(number.as_f64().unwrap_or_default().into(), Into::into)
        }
        shown => value.as_str().or(shown.as_str()).unwrap_or_default().trim().into(),
    };
    insert(document.as_table_mut(), &parts, stored).ok_or_else(|| {
        refusal(Problem::Invalid("lies under a key that is no table; remove that one first".into()))
    })
}

fn remove(table: &mut dyn TableLike, parts: &[&str]) -> Option<Item> {
    match parts.split_first()? {
        (name, []) => table.remove(name),
        (name, rest) => remove(table.get_mut(name)?.as_table_like_mut()?, rest),
    }
}

fn insert(table: &mut dyn TableLike, parts: &[&str], mut value: toml_edit::Value) -> Option<()> {
    let (name, rest) = parts.split_first()?;
    if !rest.is_empty() {
        if !table.contains_key(name) {
            let mut section = Table::new();
            section.set_implicit(true);
            table.insert(name, Item::Table(section));
        }
        return insert(table.get_mut(name)?.as_table_like_mut()?, rest, value);
    }
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(name, Item::Value(value))),
    }
    Some(())
}

fn differences(before: &Settings, after: &Settings) -> BTreeMap<String, Change> {
    let (from, to) = (before.values(), after.values());
    // Two URLs that differ only in what is hidden look alike.
    let hidden = [
        ("webhook.url", before.webhook != after.webhook),
        ("stores.issues", before.stores.issues != after.stores.issues),
        ("stores.evidence", before.stores.evidence != after.stores.evidence),
    ];
    let change = |key: &String| {
        let [from, to] = [&from, &to].map(|values| values.get(key).cloned().unwrap_or_default());
        (from != to || hidden.contains(&(key, true))).then(|| (key.clone(), Change { from, to }))
    };
    from.keys().chain(to.keys()).filter_map(change).collect()
}
