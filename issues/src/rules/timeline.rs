//! What came before what, among hosts whose clocks disagree or jump.
//!
//! Only the store's clock counts: the server's for PostgreSQL, this machine's for SQLite. A host merely says how
//! long ago something happened. And since the store's clock can be set back too, order is kept in [`Moment`]s.

use jiff::{SignedDuration, Timestamp};

/// A step back hides how much time has passed. Up to this much is taken to have, which is enough for an
/// investigation that began after the step to count as later than all before it.
const SLACK: SignedDuration = SignedDuration::from_mins(1);

/// Microseconds since 1970 by a store's clock, plus all that the clock has been set back.
pub(crate) type Moment = i64;

/// What a store remembers of its clock, in microseconds.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    pub(crate) last_read: i64,
    pub(crate) made_up: i64,
}

/// A reading of the store's clock.
pub(crate) struct Now {
    time: Timestamp,
    /// How far the store's clock is ahead of the host's.
    skew: SignedDuration,
    pub(crate) clock: Clock,
}

/// A host's time in the store's terms.
#[derive(Clone, Copy)]
pub(crate) struct Dated {
    pub(crate) at: Timestamp,
    pub(crate) moment: Moment,
    /// It was dated in the future, so nobody knows how long ago it was. It is filed under the present.
    pub(crate) is_doubtful: bool,
}

impl Now {
    /// The store's clock showed `time` between two readings of the host's.
    pub(crate) fn new(time: Timestamp, [before, after]: [Timestamp; 2], clock: Clock) -> Self {
        let agrees = (before..=after).contains(&time);
        let skew = if agrees { SignedDuration::ZERO } else { time.duration_since(before) };
        let last_read = time.as_microsecond();
        let step_back = clock.last_read.saturating_sub(last_read).max(0);
        let made_up = clock.made_up.saturating_add(step_back).saturating_add(step_back.min(micros(SLACK)));
        Self { time, skew, clock: Clock { last_read, made_up } }
    }

    pub(crate) fn date(&self, host_time: Timestamp) -> Dated {
        let claimed = host_time.saturating_add(self.skew).unwrap_or(host_time);
        let at = claimed.min(self.time);
        let moment = at.as_microsecond().saturating_add(self.clock.made_up);
        Dated { at, moment, is_doubtful: claimed.duration_since(at) > SLACK }
    }

    /// What to add to the moments of `other`, a store that the same host reads, to make them this one's.
    pub(crate) fn lead_over(&self, other: &Self) -> i64 {
        micros(self.skew - other.skew).saturating_add(self.clock.made_up.saturating_sub(other.clock.made_up))
    }
}

/// Any two timestamps are less than 2^60 microseconds apart.
fn micros(length: SignedDuration) -> i64 {
    length.as_micros() as i64
}
