//! Writing observations, with their provenance: a publisher's, and the protocol's own.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Request;
use crate::error::Outcome;
use crate::observation::{Kind, Observation};
use crate::reply::merged;
use crate::store::Monitor;
use crate::time::Millis;
use crate::vocabulary::{PROTOCOL_PREFIX, origin_of};

#[derive(Default, Serialize)]
pub(super) struct Provenance<'a> {
    pub(super) origin: &'a str,
    pub(super) tier: &'a str,
    pub(super) verification: &'a str,
    pub(super) actor: &'a str,
    pub(super) on_behalf_of: Option<&'a str>,
    pub(super) source_ref: Option<&'a str>,
    pub(super) rule: Option<&'a Value>,
    #[serde(rename = "wasDerivedFrom")]
    pub(super) derived_from: Vec<Value>,
    pub(super) supersedes: Option<Value>,
}

pub(super) struct Entry<'a> {
    pub(super) type_name: &'a str,
    pub(super) subject: Option<&'a str>,
    pub(super) time: Millis,
    pub(super) data: Map<String, Value>,
    pub(super) tags: Map<String, Value>,
    pub(super) provenance: Provenance<'a>,
}

pub(super) fn default_verification(origin: &str) -> &'static str {
    match origin {
        "human" => "reported",
        "agent" => "unverified",
        _ => "machine_verified",
    }
}

impl Request<'_> {
    pub(super) fn append(&self, monitor: &Monitor, entry: Entry) -> Outcome<Observation> {
        let Entry { type_name, subject, time, mut data, mut tags, mut provenance } = entry;
        provenance.source_ref = provenance.source_ref.or(subject);
        let attribution =
            json!({"attested": monitor.definition.attested, "wasAttributedTo": provenance.actor});
        tags.insert("monitor".to_owned(), monitor.id().into());
        data.insert("tags".to_owned(), tags.into());
        data.insert("provenance".to_owned(), merged(json!(provenance), attribution));
        let kind = Kind {
            monitor: monitor.id().to_owned(),
            type_name: type_name.to_owned(),
            actor: provenance.actor.to_owned(),
            tier: provenance.tier.to_owned(),
            origin: provenance.origin.to_owned(),
            verification: provenance.verification.to_owned(),
            horizon: monitor.definition.horizon.clone(),
        };
        self.tables.append(kind, subject, time, serde_json::to_string(&data)?)
    }

    /// Appends the protocol observation `event`, and returns its seq.
    pub(super) fn journal(
        &self,
        monitor: &Monitor,
        event: &str,
        actor: &str,
        subject: Option<&str>,
        payload: Value,
    ) -> Outcome<u64> {
        let origin = origin_of(actor).unwrap_or("agent");
        let verification = if origin == "human" { "human_verified" } else { default_verification(origin) };
        let entry = Entry {
            type_name: &format!("{PROTOCOL_PREFIX}{event}"),
            subject,
            time: self.now,
            data: Map::from_iter([("payload".to_owned(), payload)]),
            tags: Map::new(),
            provenance: Provenance { origin, tier: "measured", verification, actor, ..Provenance::default() },
        };
        Ok(self.append(monitor, entry)?.seq)
    }
}
