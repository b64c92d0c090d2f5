//! Answers, and the protocol's closed list of refusals.

use serde_json::{Value, json};

/// The answer to a call, the same on every transport.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The REST body. A refusal is `{code, error, done, …}`.
    pub body: Value,
}

impl Reply {
    /// Whether the call was refused or failed.
    pub fn is_error(&self) -> bool {
        self.status >= 400
    }

    /// The sentence that explains a refusal.
    pub fn message(&self) -> &str {
        self.body["error"].as_str().unwrap_or_default()
    }

    /// The JSON-RPC number of a refusal.
    pub(crate) fn rpc_code(&self) -> i32 {
        CODES.iter().find(|code| self.body["code"] == code.name).map_or(-32603, |code| code.number)
    }

    pub(crate) fn ok(body: Value) -> Self {
        Self { status: 200, body }
    }

    pub(crate) fn created(body: Value) -> Self {
        Self { status: 201, body }
    }

    /// The server's own failure. The protocol has no code for one, so the status tells it from a pause.
    pub(crate) fn outage(cause: String) -> Self {
        Self { status: 503, ..UNAVAILABLE.because(cause) }
    }

    pub(crate) fn too_large(limit_bytes: usize) -> Self {
        TOO_LARGE
            .because(format!("the body is over {limit_bytes} bytes; send a reference to large data instead"))
            .with(json!({"limit_bytes": limit_bytes}))
    }

    #[must_use]
    pub(crate) fn with(mut self, extras: Value) -> Self {
        self.body = merged(self.body, extras);
        self
    }
}

/// The fields of both objects; the second wins.
pub(crate) fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

pub(crate) struct Code {
    pub(crate) name: &'static str,
    status: u16,
    number: i32,
}

impl Code {
    pub(crate) fn because(&self, sentence: impl Into<String>) -> Reply {
        Reply { status: self.status, body: json!({"code": self.name, "error": sentence.into(), "done": []}) }
    }
}

macro_rules! codes {
    ($($name:ident $status:literal $number:literal,)*) => {
        $(pub(crate) const $name: Code = Code { name: stringify!($name), status: $status, number: $number };)*
        const CODES: &[Code] = &[$($name),*];
    };
}

codes! {
    INVALID_FILTER 400 -32000,
    UNKNOWN_VOCABULARY 400 -32001,
    TIER_NOT_ASSERTABLE 400 -32002,
    INVALID 400 -32003,
    CAPABILITY_MISSING 403 -32004,
    UNAUTHORIZED 401 -32005,
    NOT_FOUND 404 -32006,
    DUPLICATE 409 -32007,
    CURSOR_BACKWARDS 409 -32008,
    CURSOR_EXPIRED 410 -32009,
    LEASE_HELD 409 -32010,
    LEASE_LOST 409 -32011,
    PROVENANCE_CEILING 403 -32014,
    ORIGIN_REFUSED 403 -32015,
    TOO_LARGE 413 -32016,
    UNAVAILABLE 409 -32017,
    DEAD_LETTERED 409 -32018,
}
