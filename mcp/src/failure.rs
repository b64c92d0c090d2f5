//! A call that gave no result, as its client is told.

use monitor_engine::{Error, ErrorKind};
use monitor_model::{mask, masked};
use serde_json::{Value, json};

/// Why a call gave no result.
#[derive(Debug)]
pub(crate) enum Failure {
    /// Nothing was done, by a rule. This is an ordinary result.
    Refused(String),
    /// Something went wrong.
    Error { code: &'static str, message: String, detail: Value },
    /// The Monitor Protocol's own error body.
    Protocol(Value),
}

impl Failure {
    pub(crate) fn new(code: &'static str, message: impl Into<String>, detail: Value) -> Self {
        Self::Error { code, message: message.into(), detail }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new("invalid_argument", message, json!({}))
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(
            "internal_error",
            format!("a fault in monitor itself: {cause}; please report it"),
            json!({}),
        )
    }

    pub(crate) fn message(&self) -> &str {
        match self {
            Self::Refused(message) | Self::Error { message, .. } => message,
            Self::Protocol(body) => body["error"].as_str().unwrap_or_default(),
        }
    }

    pub(crate) fn body(&self) -> Value {
        match self {
            Self::Protocol(body) => body.clone(),
            Self::Refused(reason) => json!({"refused": true, "reason": reason}),
            Self::Error { code, message, detail } => {
                json!({"error": code, "message": message, "detail": detail})
            }
        }
    }

    /// The two shapes of [`Self::body`].
    pub(crate) fn schemas() -> [Value; 2] {
        let text = json!({"type": "string"});
        [
            json!({"required": ["refused", "reason"], "properties": {"refused": {"const": true}, "reason": text}}),
            json!({
                "required": ["error", "message", "detail"],
                "properties": {"error": text, "message": text, "detail": {"type": "object"}},
            }),
        ]
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Refused => return Self::Refused(mask(&error.to_string()).into()),
            ErrorKind::BackendUnavailable => "backend_unavailable",
            ErrorKind::NotFound => "not_found",
            ErrorKind::InvalidArgument => "invalid_argument",
            _ => "upstream_error",
        };
        Self::new(code, mask(&error.to_string()), masked(error.detail()).unwrap_or_else(|_| json!({})))
    }
}
