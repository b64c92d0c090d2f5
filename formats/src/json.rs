//! The top level of a JSON document, checked once and shared by the formats that are JSON.

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::DecodeError;

/// A whole, well-formed object whose values are not parsed yet. Checking them does not recurse.
pub(crate) struct Object<'a>(HashMap<String, &'a RawValue>);

impl<'a> Object<'a> {
    /// Whether `text` starts as an object does. A collapsed stack can start with `{closure}`.
    pub(crate) fn opens(text: &str) -> bool {
        let inside = text.trim_start().strip_prefix('{').map(str::trim_start);
        inside.is_some_and(|inside| inside.is_empty() || inside.starts_with('"'))
    }

    pub(crate) fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text).map(Self)
    }

    pub(crate) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0.get(key).map(|value| value.get())
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The value of `key`, or the default where it is absent or null.
    pub(crate) fn get<T: Deserialize<'a> + Default>(
        &self,
        key: &str,
        format: &'static str,
    ) -> Result<T, DecodeError> {
        serde_json::from_str::<Option<T>>(self.raw(key).unwrap_or("null"))
            .map(Option::unwrap_or_default)
            .map_err(|error| DecodeError::damaged(format, format_args!("{error} of `{key}`")))
    }
}
