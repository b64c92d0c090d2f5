//! Stored monitors.

use rusqlite::Row;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::{Tables, record};
use crate::error::Outcome;
use crate::filter::Filter;
use crate::time::Millis;
use crate::token::TokenHash;

/// A monitor as the protocol shows it, less what changes by itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct Definition {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) owner: String,
    pub(crate) source: Value,
    pub(crate) filter: Filter,
    pub(crate) horizon: String,
    pub(crate) capabilities: Vec<String>,
    pub(crate) default_grant: Vec<String>,
    pub(crate) visibility: String,
    pub(crate) types: Vec<String>,
    pub(crate) cadence: Value,
    pub(crate) ttl_seconds: Option<Number>,
    pub(crate) retire_after_mute_seconds: Option<Number>,
    pub(crate) budget: Value,
    pub(crate) rules: Vec<Value>,
    pub(crate) version: u64,
    pub(crate) attested: bool,
    pub(crate) created: String,
    pub(crate) updated: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Live,
    Paused,
    Retired,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) acted: u64,
    pub(crate) rejected: u64,
    /// The `time` of the last accepted publish.
    pub(crate) covers_until: Option<Millis>,
    /// When that publish arrived.
    pub(crate) last_contact: Option<Millis>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Monitor {
    pub(crate) definition: Definition,
    pub(crate) status: Status,
    pub(crate) owner_token: TokenHash,
    pub(crate) subscribe_token: Option<TokenHash>,
    pub(crate) activity: Activity,
    /// The log keeps this and the next up to date; saving a monitor leaves them alone.
    #[serde(skip)]
    pub(crate) head: u64,
    #[serde(skip)]
    pub(crate) dropped_through: u64,
}

impl Monitor {
    pub(crate) fn id(&self) -> &str {
        &self.definition.id
    }
}

fn monitor(row: &Row) -> rusqlite::Result<Monitor> {
    Ok(Monitor { head: row.get(1)?, dropped_through: row.get(2)?, ..record(row)? })
}

impl Tables<'_> {
    pub(crate) fn monitor(self, id: &str) -> Outcome<Option<Monitor>> {
        self.first("SELECT record, head, dropped_through FROM monitors WHERE id = ?", [id], monitor)
    }

    /// The monitor of a subscription or a lease. Monitors are never deleted, so a missing one is damage.
    pub(crate) fn parent(self, id: &str) -> Outcome<Monitor> {
        Ok(self.monitor(id)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub(crate) fn monitors(self) -> Outcome<Vec<Monitor>> {
        self.all("SELECT record, head, dropped_through FROM monitors ORDER BY rowid", [], monitor)
    }

    pub(crate) fn monitor_count(self) -> Outcome<u64> {
        self.value("SELECT count(*) FROM monitors", [])
    }

    pub(crate) fn save_monitor(self, monitor: &Monitor) -> Outcome<()> {
        let sql = "INSERT INTO monitors (id, record) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
        self.run(sql, (monitor.id(), serde_json::to_string(monitor)?)).map(drop)
    }
}
