//! An entry of the log, and its CloudEvents form.

use serde_json::{Value, json};

use crate::time::{self, Millis};

/// What many observations have in common. The store counts and indexes the log by it.
pub(crate) struct Kind {
    pub(crate) monitor: String,
    pub(crate) type_name: String,
    pub(crate) actor: String,
    pub(crate) tier: String,
    pub(crate) origin: String,
    pub(crate) verification: String,
    pub(crate) horizon: String,
}

impl Kind {
    pub(crate) fn source(&self) -> String {
        format!("monitor:{}", self.monitor)
    }
}

pub(crate) struct Observation {
    pub(crate) seq: u64,
    pub(crate) kind: Kind,
    pub(crate) subject: Option<String>,
    pub(crate) time: Millis,
    /// Compact JSON, with the tags and the provenance.
    pub(crate) data: String,
}

impl Observation {
    pub(crate) fn event(&self) -> serde_json::Result<Value> {
        let kind = &self.kind;
        let mut event = json!({
            "specversion": "1.0",
            "id": self.seq.to_string(),
            "source": kind.source(),
            "type": kind.type_name,
            "subject": self.subject,
            "time": time::format(self.time),
            "datacontenttype": "application/json",
            "sequence": format!("{:020}", self.seq),
            "tier": kind.tier,
            "origin": kind.origin,
            "verified": kind.verification,
            "horizon": kind.horizon,
            "actor": kind.actor,
        });
        event["data"] = serde_json::from_str(&self.data)?;
        Ok(event)
    }
}
