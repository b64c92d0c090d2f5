//! A conversation, as it is stored.

use jiff::Timestamp;
use monitor_mcp::Object;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Connection;

/// Questions and their answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// Its id.
    pub id: String,
    /// The start of its first question.
    pub title: String,
    /// When it was last added to.
    pub updated: Timestamp,
    /// What its first message was sent to, and every later one is.
    pub connection: Connection,
    /// Oldest first.
    pub messages: Vec<Message>,
}

/// A question or an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// A question.
    User {
        /// Its words.
        text: String,
    },
    /// An answer.
    Assistant(Answer),
}

/// What became of a question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The model's words.
    pub text: String,
    /// The calls that it asked for, in order.
    pub calls: Vec<Call>,
    /// Each file and line in the text that no tool returned.
    pub ungrounded: Vec<String>,
    /// How the turn ended.
    pub ending: Ending,
    /// What the other side said of itself.
    pub reported: Reported,
}

/// One call of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Object,
    /// What came of it.
    pub outcome: Outcome,
    /// What the model was told.
    pub result: Value,
}

/// What came of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran.
    Done,
    /// The user did not allow it, and nothing was done.
    Denied,
    /// One of monitor's own rules refused it.
    Refused,
    /// It gave an error.
    Failed,
}

/// How a turn ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "why", rename_all = "snake_case")]
pub enum Ending {
    /// It still runs, or monitor was killed.
    #[default]
    Unfinished,
    /// The model finished.
    Answered,
    /// The user stopped it.
    Stopped,
    /// It reached one of its limits.
    Ceiling(String),
    /// The connection failed.
    Failed(String),
}

/// What a provider or a command reported, which may differ from what was requested.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reported {
    /// The model that answered.
    pub model: Option<String>,
    /// The tokens in and out.
    pub tokens: Option<u64>,
    /// What it cost, in US dollars. Only `claude` says.
    pub cost_usd: Option<f64>,
}

impl Message {
    /// Its words.
    pub fn text(&self) -> &str {
        match self {
            Self::User { text } | Self::Assistant(Answer { text, .. }) => text,
        }
    }
}

impl Conversation {
    /// The calls of all its answers.
    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.messages.iter().flat_map(|message| match message {
            Message::Assistant(answer) => &answer.calls[..],
            Message::User { .. } => &[],
        })
    }
}
