//! The reading of the clock that the stored deadlines go by.

use super::{Lease, Subscription, Tables, record};
use crate::clock::Reading;
use crate::error::Outcome;
use crate::time::Millis;

impl Tables<'_> {
    /// How far the clock was set since the deadlines were last written.
    pub(crate) fn clock_jump(self, now: &Reading) -> Outcome<Millis> {
        Ok(now.jump_since(&self.last_reading()?))
    }

    /// Moves the deadlines along with the clock, so that each has as long left as it had.
    pub(crate) fn follow_clock(self, now: &Reading) -> Outcome<()> {
        let last = self.last_reading()?;
        if now.is_like(&last) {
            return Ok(());
        }
        self.run("UPDATE clock SET wall = ?, uptime = ?, boot = ?", (now.wall, now.uptime, &now.boot))?;
        let jump = now.jump_since(&last);
        if jump == 0 {
            return Ok(());
        }
        let moved = |time: Millis| time.saturating_add(jump);
        for it in self.all::<Lease>("SELECT record FROM leases WHERE holder IS NOT NULL", [], record)? {
            self.save_lease(&Lease { acquired: moved(it.acquired), renewed: moved(it.renewed), ..it })?;
        }
        for it in self.all::<Subscription>(
            "SELECT record FROM subscriptions WHERE mute_after IS NOT NULL",
            [],
            record,
        )? {
            let (last_pull, mute_after) = (it.last_pull.map(moved), it.mute_after.map(moved));
            self.save_subscription(&Subscription {
                heard_until: moved(it.heard_until),
                last_pull,
                mute_after,
                ..it
            })?;
        }
        Ok(())
    }

    fn last_reading(self) -> Outcome<Reading> {
        let read =
            |row: &rusqlite::Row| Ok(Reading { wall: row.get(0)?, uptime: row.get(1)?, boot: row.get(2)? });
        Ok(self
            .first("SELECT wall, uptime, boot FROM clock", [], read)?
            .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }
}
