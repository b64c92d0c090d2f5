//! From the file's text to settings, and to the mistakes in it.

use std::path::Path;

use monitor_model::{clip, printable};
use serde_json::{Value, json};
use toml_edit::{Document, Item, TableLike};

use crate::keys::{Problem, SERVERS, is_section, nearest};
use crate::text::Text;
use crate::{Mistake, Settings};

pub(crate) const VERSION_KEY: &str = "version";
pub(crate) const VERSION: i64 = 1;
const KEY_LENGTH: usize = 120;

/// What a file says, leaving out the keys that are wrong.
pub(crate) struct Parsed {
    pub(crate) settings: Settings,
    /// The earliest of those.
    pub(crate) mistake: Option<Mistake>,
}

struct Reader {
    settings: Settings,

    /// The earliest wrong key, and its offset.
    wrong: Option<(usize, String, Problem)>,
}

/// Fails only if the text is not TOML, or is of another version: then nothing in it can be relied on.
pub(crate) fn parse(file: &Path, text: &Text) -> Result<Parsed, Mistake> {
    let content = text.content.as_str();
    let mistake = |offset: usize, key: Option<String>, problem: String| Mistake {
        file: file.into(),
        line: 1 + content.bytes().take(offset).filter(|byte| *byte == b'\n').count(),
        key: key.map(|key| printable(&clip(&key, KEY_LENGTH)).into_owned()),
        problem,
    };
    let document = Document::parse(content).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let problem = format!("is not valid TOML: {}", error.message().replace('\n', ", "));
        mistake(offset, key_at(content, offset), problem)
    })?;
    if let Some(version) = document.get(VERSION_KEY).filter(|version| version.as_integer() != Some(VERSION)) {
        let problem = match version.as_integer() {
            Some(newer) if newer > VERSION => {
                format!("is {newer}, and this monitor reads {VERSION}; upgrade it")
            }
            _ => format!("must be {VERSION}"),
        };
        return Err(mistake(version.span().map_or(0, |span| span.start), Some(VERSION_KEY.into()), problem));
    }
    let mut reader = Reader { settings: Settings::default(), wrong: None };
    reader.table(&[], document.as_table());
    let wrong = reader.wrong.map(|(offset, key, problem)| mistake(offset, Some(key), problem.to_string()));
    Ok(Parsed { settings: reader.settings, mistake: wrong })
}

impl Reader {
    fn table(&mut self, path: &[&str], table: &dyn TableLike) {
        for (name, item) in table.iter().filter(|(name, _)| !path.is_empty() || *name != VERSION_KEY) {
            let path = [path, &[name]].concat();
            let offset = table.key(name).and_then(|key| key.span()).map_or(0, |span| span.start);
            if let Err(problem) = self.item(&path, item)
                && self.wrong.as_ref().is_none_or(|(earliest, ..)| offset < *earliest)
            {
                self.wrong = Some((offset, path.join("."), problem));
            }
        }
    }

    fn item(&mut self, path: &[&str], item: &Item) -> Result<(), Problem> {
        let Some(table) = item.as_table_like() else {
            return self.settings.set(path, &plain(item)).map(drop);
        };
        match path {
            [SERVERS, name] => self.settings.server(name).map(drop)?,
            [section] if is_section(section) => {}
            // The keys of a misspelt section say better than its name what was meant.
            [section] => {
                let first = table.iter().next().map_or("", |(name, _)| name);
                return Err(Problem::Unknown { nearest: nearest(&format!("{section}.{first}")) });
            }
            _ => return self.settings.set(path, &Value::Null).map(drop),
        }
        self.table(path, table);
        Ok(())
    }
}

/// No key takes an array, a table or a date, so those become null, which every key refuses.
fn plain(item: &Item) -> Value {
    let number = || item.as_integer().map(Value::from).or(item.as_float().map(Value::from));
    json!(item.as_str().map(Value::from).or_else(number).or(item.as_bool().map(Value::from)))
}

/// The key on the line that holds `offset`, in a text that does not parse.
fn key_at(content: &str, offset: usize) -> Option<String> {
    let is_bare =
        |key: &&str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let start = content.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let (before, rest) = content.split_at(start);
    let key = Some(rest.lines().next()?.split_once('=')?.0.trim()).filter(is_bare)?;
    let header =
        before.lines().rev().find_map(|line| Some(line.trim().strip_prefix('[')?.split_once(']')?.0));
    Some(header.map_or(key.into(), |section| format!("{section}.{key}")))
}
