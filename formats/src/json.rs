//! The top level of a JSON document, checked once and shared by the formats that are JSON.

use std::fmt;
use std::marker::PhantomData;

use foldhash::HashMap;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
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
        serde_json::from_str(text).map(|TopLevel(fields)| Self(fields))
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
        serde_json::from_str::<Option<T>>(fitting(self.raw(key).unwrap_or("null"))?)
            .map(Option::unwrap_or_default)
            .map_err(|error| DecodeError::damaged(format, format_args!("{error} of `{key}`")))
    }
}

/// `json`, unless its elements would take far more memory than its text.
pub(crate) fn fitting(json: &str) -> Result<&str, DecodeError> {
    let exceeds = |(mark, most): (u8, usize)| {
        json.len() > most && json.bytes().filter(|byte| *byte == mark).count() > most
    };
    let limits = [(b'{', 8_000_000), (b'[', 16_000_000), (b'"', 160_000_000), (b',', 100_000_000)];
    if limits.into_iter().any(exceeds) { Err(DecodeError::TooIntricate) } else { Ok(json) }
}

/// Hands over the elements of an array one at a time.
pub(crate) fn each_element<'a, T: Deserialize<'a>>(
    array: &'a str,
    each: impl FnMut(T),
) -> serde_json::Result<()> {
    struct Each<T, F>(F, PhantomData<T>);
    impl<'a, T: Deserialize<'a>, F: FnMut(T)> Visitor<'a> for Each<T, F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(element) = elements.next_element()? {
                self.0(element);
            }
            Ok(())
        }
    }
    serde_json::Deserializer::from_str(array).deserialize_seq(Each(each, PhantomData))
}

/// A number that some writers put in quotes.
pub(crate) fn lenient_number<'a, D: Deserializer<'a>>(deserializer: D) -> Result<f64, D::Error> {
    <&RawValue>::deserialize(deserializer)?.get().trim_matches('"').parse().map_err(serde::de::Error::custom)
}

/// The first fields of an object. No profile has more.
struct TopLevel<'a>(HashMap<String, &'a RawValue>);

impl<'a> Deserialize<'a> for TopLevel<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TopLevel(HashMap::default()))
    }
}

impl<'a> Visitor<'a> for TopLevel<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        const MOST_FIELDS: usize = 1000;
        while let Some((key, value)) = fields.next_entry()? {
            self.0.extend((self.0.len() < MOST_FIELDS).then_some((key, value)));
        }
        Ok(self)
    }
}
