//! The commands that print once: `publish`, `ack`, `lease` and `tools`.

use std::io::Write;

use serde_json::{Value, json};

use super::Client;
use super::lines::write_line;
use crate::{Error, Reply, tools};

/// The flags of `publish`.
#[derive(Debug, Clone)]
pub struct Publication {
    /// The monitor's id.
    pub monitor: String,
    /// The observation's type.
    pub type_name: String,
    /// The work item that it is about.
    pub subject: Option<String>,
    /// `measured` by default.
    pub tier: String,
    /// `probe` by default.
    pub origin: String,
    /// An object.
    pub data: Value,
}

impl Publication {
    /// An observation with no subject and no data.
    pub fn new(monitor: impl Into<String>, type_name: impl Into<String>) -> Self {
        Self {
            monitor: monitor.into(),
            type_name: type_name.into(),
            subject: None,
            tier: "measured".to_owned(),
            origin: "probe".to_owned(),
            data: json!({}),
        }
    }
}

/// Publishes, and writes the reply as a line of JSON. The command fails if [`Reply::is_error`].
pub fn publish(client: &Client, publication: &Publication, out: &mut dyn Write) -> Result<Reply, Error> {
    let Publication { monitor, type_name, subject, tier, origin, data } = publication;
    let body = json!({"type": type_name, "subject": subject, "tier": tier, "origin": origin, "data": data});
    written(client.post(&["monitors", monitor, "observations"], &body)?, out)
}

/// Acknowledges everything before `cursor`, and writes the reply as [`publish`] does.
pub fn ack(client: &Client, subscription: &str, cursor: u64, out: &mut dyn Write) -> Result<Reply, Error> {
    written(client.post(&["subscriptions", subscription, "ack"], &json!({"cursor": cursor}))?, out)
}

/// Claims, renews, completes, releases or rejects, and writes the reply as [`publish`] does. Null fields of
/// `body` are left out.
pub fn lease(
    client: &Client,
    subscription: &str,
    action: &str,
    mut body: Value,
    out: &mut dyn Write,
) -> Result<Reply, Error> {
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null());
    }
    written(client.post(&["subscriptions", subscription, "leases", action], &body)?, out)
}

fn written(reply: Reply, out: &mut dyn Write) -> Result<Reply, Error> {
    write_line(out, &reply.body.to_string()).map(|()| reply)
}

/// Lists the MCP tools: a line for each, or one JSON object with their schemas.
pub fn write_tools(as_json: bool, out: &mut dyn Write) -> Result<(), Error> {
    let mut tools = tools().into_iter();
    if !as_json {
        return tools
            .try_for_each(|tool| write_line(out, &format!("{:<20} {}", tool.name, tool.description)));
    }
    let listed = tools
        .map(|it| json!({"name": it.name, "description": it.description, "inputSchema": it.input_schema}));
    write_line(out, &json!({"tools": listed.collect::<Vec<_>>()}).to_string())
}
