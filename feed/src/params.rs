//! Typed reads of a request's fields. A null counts as absent.

use serde_json::{Map, Number, Value, json};

use crate::Reply;
use crate::reply::INVALID;
use crate::vocabulary::{self, Words};

/// The largest integer that every JSON reader holds exactly.
const MAX_INTEGER: u64 = (1 << 53) - 1;
/// JSON readers stop at about 128 levels, and a reply wraps what was sent in several more.
const MAX_DEPTH: usize = 64;

pub(crate) struct Params(pub(crate) Map<String, Value>);

pub(crate) fn invalid(field: &str, expected: &str) -> Reply {
    INVALID.because(format!("{field} must be {expected}")).with(json!({"invalid": [field]}))
}

impl Params {
    pub(crate) fn new(params: Value) -> Result<Self, Reply> {
        match params {
            Value::Null => Ok(Self(Map::new())),
            _ if is_deeper(&params, MAX_DEPTH) => {
                Err(INVALID.because(format!("the body is nested more than {MAX_DEPTH} levels deep")))
            }
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(INVALID.because("the body must be a JSON object")),
        }
    }

    /// Removes the fields that can carry the caller's token, so that nothing later can store them.
    pub(crate) fn take_bearer(&mut self) -> Option<String> {
        let meta = self.0.remove("_meta").unwrap_or_default();
        let plain = self.0.remove("bearer").unwrap_or_default();
        meta["ai.mentu/bearer"].as_str().or(plain.as_str()).map(str::to_owned)
    }

    pub(crate) fn get(&self, field: &str) -> Option<&Value> {
        self.0.get(field).filter(|value| !value.is_null())
    }

    pub(crate) fn value(&self, field: &str) -> &Value {
        self.0.get(field).unwrap_or(&Value::Null)
    }

    fn typed<'a, T>(
        &'a self,
        field: &str,
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, Reply> {
        self.get(field).map(|value| read(value).ok_or_else(|| invalid(field, expected))).transpose()
    }

    pub(crate) fn text(&self, field: &str) -> Result<Option<&str>, Reply> {
        self.typed(field, "a string", Value::as_str)
    }

    pub(crate) fn required_text(&self, field: &str) -> Result<&str, Reply> {
        let text = self.value(field).as_str().filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| invalid(field, "a string that is not empty"))
    }

    pub(crate) fn flag(&self, field: &str) -> Result<bool, Reply> {
        Ok(self.typed(field, "true or false", Value::as_bool)? == Some(true))
    }

    pub(crate) fn object(&self, field: &str) -> Result<Option<&Map<String, Value>>, Reply> {
        self.typed(field, "an object", Value::as_object)
    }

    pub(crate) fn list(&self, field: &str) -> Result<Option<&Vec<Value>>, Reply> {
        self.typed(field, "a list", Value::as_array)
    }

    pub(crate) fn word(&self, field: &str, known: Words) -> Result<Option<&'static str>, Reply> {
        self.get(field).map(|value| vocabulary::word(field, value, known)).transpose()
    }

    pub(crate) fn words(&self, field: &str, known: Words) -> Result<Option<Vec<String>>, Reply> {
        let word = |value| vocabulary::word(field, value, known).map(str::to_owned);
        self.list(field)?.map(|list| list.iter().map(word).collect()).transpose()
    }

    pub(crate) fn seconds(&self, field: &str) -> Result<Option<Number>, Reply> {
        self.typed(field, "a number of seconds above 0", |value| {
            value.as_number().filter(|number| number.as_f64() > Some(0.0)).cloned()
        })
    }

    /// A number, also as a query string spells it.
    pub(crate) fn number(&self, field: &str) -> Result<Option<f64>, Reply> {
        self.typed(field, "a number", |value| {
            value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| !number.is_nan())
        })
    }

    pub(crate) fn seq(&self, field: &str) -> Result<Option<u64>, Reply> {
        self.get(field).map(|_| self.required_seq(field)).transpose()
    }

    pub(crate) fn required_seq(&self, field: &str) -> Result<u64, Reply> {
        whole_number(self.value(field)).ok_or_else(|| invalid(field, "a whole number, 0 or more"))
    }

    /// A list of `{source, id}`.
    pub(crate) fn references(&self, field: &str) -> Result<Vec<Value>, Reply> {
        let read = |list: &Value| list.as_array()?.iter().map(reference).collect();
        Ok(self.typed(field, "a list of {source, id}", read)?.unwrap_or_default())
    }

    pub(crate) fn reference(&self, field: &str) -> Result<Option<Value>, Reply> {
        self.typed(field, "{source, id}", reference)
    }
}

pub(crate) fn whole_number(value: &Value) -> Option<u64> {
    let number = match value {
        Value::String(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => digits.parse().ok()?,
        other => other.as_f64()?,
    };
    (number >= 0.0 && number.fract() == 0.0).then_some((number as u64).min(MAX_INTEGER))
}

fn reference(value: &Value) -> Option<Value> {
    let id = value["id"].as_str().map(str::to_owned).or_else(|| Some(value["id"].as_u64()?.to_string()))?;
    Some(json!({"source": value["source"].as_str()?, "id": id}))
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels == 0 || items.iter().any(|item| is_deeper(item, levels - 1)),
        Value::Object(fields) => levels == 0 || fields.values().any(|item| is_deeper(item, levels - 1)),
        _ => false,
    }
}
