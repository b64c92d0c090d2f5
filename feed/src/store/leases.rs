//! Stored leases. A lease outlives its holder, to count the attempts on its subject.

use serde::{Deserialize, Serialize};

use super::{Tables, record};
use crate::error::Outcome;
use crate::time::{self, Millis};

#[derive(Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) subject: String,
    /// The monitor of the last claim.
    pub(crate) monitor: String,
    /// A subscription's id.
    pub(crate) holder: Option<String>,
    pub(crate) seconds: u64,
    pub(crate) acquired: Millis,
    pub(crate) renewed: Millis,
    pub(crate) attempts: u64,
    pub(crate) is_dead: bool,
}

impl Lease {
    pub(crate) fn expires(&self) -> Millis {
        time::after(self.renewed, self.seconds as f64)
    }
}

impl Tables<'_> {
    pub(crate) fn lease(self, subject: &str) -> Outcome<Option<Lease>> {
        self.first("SELECT record FROM leases WHERE subject = ?", [subject], record)
    }

    pub(crate) fn leases(self) -> Outcome<Vec<Lease>> {
        self.all("SELECT record FROM leases", [], record)
    }

    pub(crate) fn lapsed_leases(self, now: Millis) -> Outcome<Vec<Lease>> {
        self.all("SELECT record FROM leases WHERE expires < ? ORDER BY expires", [now], record)
    }

    pub(crate) fn free_leases_of(self, subscription: &str) -> Outcome<()> {
        self.all("SELECT record FROM leases WHERE holder = ?", [subscription], record)?
            .into_iter()
            .try_for_each(|lease| self.save_lease(&Lease { holder: None, ..lease }))
    }

    pub(crate) fn save_lease(self, lease: &Lease) -> Outcome<()> {
        let expires = lease.holder.as_ref().map(|_| lease.expires());
        let row = (&lease.subject, &lease.holder, expires, serde_json::to_string(lease)?);
        self.run("REPLACE INTO leases VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub(crate) fn delete_lease(self, subject: &str) -> Outcome<()> {
        self.run("DELETE FROM leases WHERE subject = ?", [subject]).map(drop)
    }
}
