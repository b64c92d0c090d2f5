//! The whole store for its administrator, without the token hashes.

use serde_json::{Value, json};

use super::Request;
use super::leases::show_lease;
use crate::error::Outcome;

const PAGE_BYTES: usize = 1 << 20;

impl Request<'_> {
    /// Everything but the log, which may not fit in memory.
    pub(crate) fn snapshot_without_log(&self) -> Outcome<Value> {
        let (mut monitors, mut subscriptions) = (Vec::new(), Vec::new());
        for monitor in self.tables.monitors()? {
            monitors.push(self.show_monitor(&monitor)?);
            for subscription in self.tables.subscriptions_of(monitor.id())? {
                subscriptions.push(self.show_subscription(&subscription, &monitor)?);
            }
        }
        Ok(json!({
            "head": self.tables.head()?,
            "retention_floor": self.tables.floor()?,
            "monitors": monitors,
            "subscriptions": subscriptions,
            "leases": self.tables.leases()?.iter().map(show_lease).collect::<Vec<_>>(),
        }))
    }

    /// Some observations after `seq` and up to `head`, joined by commas, and the seq of the last.
    pub(crate) fn snapshot_page(&self, mut seq: u64, head: u64) -> Outcome<(String, u64)> {
        let mut page = String::new();
        while page.len() < PAGE_BYTES
            && let Some(found) = self.tables.observation_from(seq + 1)?.filter(|found| found.seq <= head)
        {
            page += if page.is_empty() { "" } else { "," };
            page += &found.event()?.to_string();
            seq = found.seq;
        }
        Ok((page, seq))
    }
}
