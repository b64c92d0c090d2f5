//! Why a request failed, and whether the providers' rules are to send it again.

use std::time::Duration;

use genai::Error;
use monitor_model::clip;
use serde_json::Value;

use crate::connection::without_keys;

/// The kinds of error that a stream can end in, and that pass by themselves.
const PASSING: [&str; 5] =
    ["overloaded_error", "rate_limit_error", "api_error", "server_error", "timeout_error"];

pub(super) struct Failure {
    pub(super) what: String,
    pub(super) may_pass: bool,
    /// How long the server wants to be left alone.
    pub(super) wait: Option<Duration>,
}

impl Failure {
    pub(super) fn lasting(what: impl Into<String>) -> Self {
        Self { what: clip(&without_keys(&what.into()), 500).into(), may_pass: false, wait: None }
    }

    pub(super) fn passing(what: impl Into<String>) -> Self {
        Self { may_pass: true, ..Self::lasting(what) }
    }
}

/// Both APIs have `{"error": {"type": …, "message": …}}`.
fn parts(body: &Value) -> (&str, &str) {
    let error = body.get("error").unwrap_or(body);
    (
        error["type"].as_str().unwrap_or_default(),
        error["message"].as_str().or(error.as_str()).unwrap_or_default(),
    )
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::HttpError { status, body, headers, .. } => {
                let parsed = serde_json::from_str(&body).unwrap_or(Value::String(body));
                let ((kind, said), status) = (parts(&parsed), status.as_u16());
                let (what, passes) = match status {
                    401 | 403 => ("the key was refused", false),
                    429 if kind == "insufficient_quota" => ("the account's quota is used up", false),
                    429 => ("the provider's rate limit was reached", true),
                    503 | 529 => ("the provider is overloaded", true),
                    408 | 409 | 500.. => ("the provider failed", true),
                    300..=399 => ("the address redirects, which is not followed", false),
                    _ => ("the request was refused", false),
                };
                let header = |name| headers.get(name)?.to_str().ok();
                let number = |name| header(name)?.parse::<f64>().ok();
                let seconds = number("retry-after-ms").map(|ms| ms / 1e3).or(number("retry-after"));
                Self {
                    may_pass: header("x-should-retry").and_then(|said| said.parse().ok()).unwrap_or(passes),
                    wait: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
                    ..Self::lasting(format!("{what} ({status}: {said})"))
                }
            }
            Error::ChatResponse { body, .. } => {
                let (kind, said) = parts(&body);
                Self {
                    may_pass: PASSING.contains(&kind),
                    ..Self::lasting(format!("the stream ended in an error ({kind}: {said})"))
                }
            }
            Error::WebStream { error, .. } => match error.downcast::<Error>() {
                Ok(inner) => Self::from(*inner),
                Err(error) => {
                    let causes =
                        std::iter::successors(Some(&*error as &dyn std::error::Error), |it| it.source());
                    Self::passing(format!(
                        "the connection failed ({})",
                        causes.last().map(ToString::to_string).unwrap_or_default()
                    ))
                }
            },
            Error::StreamParse { serde_error, .. } => {
                Self::passing(format!("the stream broke ({serde_error})"))
            }
            other => Self::lasting(other.to_string()),
        }
    }
}
