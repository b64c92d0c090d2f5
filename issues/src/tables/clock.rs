//! The table `clock`.

use jiff::Timestamp;

use super::{Dialect, Tables};
use crate::failure::Failure;
use crate::rules::timeline::{Clock, Now};

impl Tables<'_> {
    /// Reads the store's clock beside `host_clock`.
    pub(crate) fn now(&self, host_clock: fn() -> Timestamp) -> Result<Now, Failure> {
        let on_server = self.0.dialect() == Dialect::Postgres;
        let server_time =
            if on_server { "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)" } else { "0" };
        let before = host_clock();
        let row = self.row(&format!("SELECT last_read, made_up, {server_time} FROM clock"), &[])?;
        let after = host_clock();
        let time =
            if on_server { Timestamp::from_microsecond(row.integer(2)?).unwrap_or(before) } else { before };
        Ok(Now::new(time, [before, after], Clock { last_read: row.integer(0)?, made_up: row.integer(1)? }))
    }

    /// Reads the clock, and saves the reading so that the next writer can tell a step back.
    pub(crate) fn advance(&self, host_clock: fn() -> Timestamp) -> Result<Now, Failure> {
        let now = self.now(host_clock)?;
        let Clock { last_read, made_up } = now.clock;
        self.execute("UPDATE clock SET last_read = ?1, made_up = ?2", &[last_read.into(), made_up.into()])?;
        Ok(now)
    }
}
