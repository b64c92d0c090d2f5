//! The kinds of argument that several tools take.

use std::borrow::Cow;
use std::time::Duration;

use monitor_model::parse_duration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// The arguments of a tool that has none.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

/// One process. 0 and negative numbers mean groups to the system, and are refused.
#[derive(Clone, Copy)]
pub(crate) struct Pid(pub(crate) u32);

/// How many to list. Any number is taken, and clamped by its user.
#[derive(Clone, Copy)]
pub(crate) struct Count(pub(crate) usize);

/// A number of seconds, or text such as `1m30s`.
#[derive(Clone, Copy)]
pub(crate) struct Seconds(pub(crate) Duration);

impl<'de> Deserialize<'de> for Pid {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let number = Value::deserialize(from)?.as_f64();
        let pid = number.filter(|pid| pid.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(pid));
        pid.map(|pid| Self(pid as u32))
            .ok_or_else(|| Error::custom("give a process's id, a whole number from 1"))
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let number = Value::deserialize(from)?.as_f64();
        number.map(|count| Self(count as usize)).ok_or_else(|| Error::custom("give a number"))
    }
}

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(from)?;
        let number = given
            .as_f64()
            .map(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
        let length = number.or_else(|| parse_duration(given.as_str()?).ok());
        length.map(Self).ok_or_else(|| Error::custom("give a number of seconds, or text such as 20s or 2m"))
    }
}

macro_rules! schema {
    ($kind:ident, $schema:tt) => {
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema!(Pid, {"type": "integer", "minimum": 1});
schema!(Count, {"type": "integer"});
schema!(Seconds, {"type": "number"});
