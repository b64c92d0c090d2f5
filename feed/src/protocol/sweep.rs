//! What time alone ends: lapsed leases and mute subscriptions.

use serde_json::json;

use super::Request;
use super::leases::holder;
use crate::error::Outcome;
use crate::store::Lease;

const ACTOR: &str = "system:sweep";

impl Request<'_> {
    pub(crate) fn is_sweep_due(&self) -> Outcome<bool> {
        Ok(self.tables.clock_jump(&self.clock)? != 0
            || !self.tables.lapsed_leases(self.now)?.is_empty()
            || !self.tables.mute_subscriptions(self.now)?.is_empty())
    }

    pub(crate) fn sweep(&self) -> Outcome<()> {
        for lease in self.tables.lapsed_leases(self.now)? {
            let payload = json!({
                "action": "expired",
                "subject": lease.subject,
                "subscription": lease.holder,
                "holder": holder(&lease),
            });
            self.journal(
                &self.tables.parent(&lease.monitor)?,
                "lease",
                ACTOR,
                Some(&lease.subject),
                payload,
            )?;
            self.tables.save_lease(&Lease { holder: None, ..lease })?;
        }
        for mut subscription in self.tables.mute_subscriptions(self.now)? {
            let monitor = self.tables.parent(&subscription.monitor)?;
            self.retire(&mut subscription, &monitor, ACTOR, "mute")?;
        }
        Ok(())
    }
}
